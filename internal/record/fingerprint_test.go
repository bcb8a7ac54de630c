package record

import (
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
)

func TestFingerprintsKeepPartitionAndKind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hash := anyHash.Draw(t, "hash")
		if rapid.Bool().Draw(t, "zero") {
			clear(hash[:])
		}
		bits := rapid.Uint8Range(8, MaxPrefixBits).Draw(t, "bits")
		script := ScriptFingerprint(chain.ScriptHash(hash))
		prefix := script.Prefix(bits)
		all := []Fingerprint{script, prefix, TxFingerprint(hash), OutpointFingerprint(wire.OutPoint{Hash: hash, Index: rapid.Uint32().Draw(t, "vout")})}
		for i, f := range all {
			wantBits := map[Fingerprint]uint8{prefix: bits}[f]
			if f == 0 || f.Partition() != hash[0] || f.IsScript() != (i == 0) || f.PrefixBits() != wantBits || slices.Index(all, f) != i {
				t.Fatalf("fingerprint %d of %x", i, all)
			}
		}
	})
}

func TestPrefixDependsOnExactlyItsBits(t *testing.T) {
	hash := chain.HashScript(nil)
	for bits := uint8(1); bits <= MaxPrefixBits; bits++ {
		for flipped := range uint8(64) {
			other := hash
			other[flipped/8] ^= 0x80 >> (flipped % 8)
			if same := ScriptFingerprint(hash).Prefix(bits) == ScriptFingerprint(other).Prefix(bits); same != (flipped >= bits) {
				t.Fatalf("%d-bit prefix, bit %d flipped: same is %v", bits, flipped, same)
			}
		}
	}
}

func TestEveryKeyOfATransactionHasItsFingerprint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tx := anyTx.Draw(t, "tx")
		want := []Fingerprint{TxFingerprint(tx.ID)}
		for _, o := range tx.Outpoints {
			want = append(want, OutpointFingerprint(o))
		}
		for _, c := range slices.Concat(tx.Prevouts, tx.Outputs) {
			want = append(want, ScriptFingerprint(c.ScriptHash))
		}
		got := tx.AppendFingerprints(nil)
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}
