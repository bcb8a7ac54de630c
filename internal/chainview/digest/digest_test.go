package digest

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/vectortest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

func someHash(t *rapid.T) chainhash.Hash {
	return chainhash.HashH([]byte{rapid.ByteMax(40).Draw(t, "hash")})
}

func someOutpoint(t *rapid.T) wire.OutPoint {
	return wire.OutPoint{Hash: someHash(t), Index: rapid.SampledFrom([]uint32{0, 1, 1 << 31}).Draw(t, "index")}
}

func someCoin(t *rapid.T) record.Coin {
	script := []byte{rapid.Byte().Draw(t, "script")}
	return record.Coin{ScriptHash: chain.HashScript(script), Amount: rapid.Uint64().Draw(t, "amount"), Script: script}
}

func someTx(t *rapid.T) record.Tx {
	return record.Tx{
		ID: someHash(t), Outpoints: []wire.OutPoint{someOutpoint(t)}, Prevouts: []record.Coin{someCoin(t)},
		Outputs: rapid.SliceOfN(rapid.Custom(someCoin), 1, 3).Draw(t, "outputs"),
	}
}

func someKey(t *rapid.T) record.Fingerprint {
	script := record.ScriptFingerprint(someCoin(t).ScriptHash)
	return rapid.SampledFrom([]record.Fingerprint{
		script, script.Prefix(rapid.Uint8Range(1, record.MaxPrefixBits).Draw(t, "bits")),
		record.TxFingerprint(someHash(t)), record.OutpointFingerprint(someOutpoint(t)),
	}).Draw(t, "key")
}

func has(tx *record.Tx, keys []record.Fingerprint) bool {
	for _, own := range tx.AppendFingerprints(nil) {
		for _, key := range keys {
			if bits := key.PrefixBits(); own == key || (bits > 0 && own.IsScript() && own.Prefix(bits) == key) {
				return true
			}
		}
	}
	return false
}

func TestADigestGivesBackEveryTransactionThatHasAKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		txs, keys := rapid.SliceOfN(rapid.Custom(someTx), 0, 20).Draw(t, "txs"), rapid.SliceOfN(rapid.Custom(someKey), 0, 8).Draw(t, "keys")
		block := NewBlock(txs)
		found, err := block.Find(NewQuery(slices.Values(keys)))
		filter := Filter(keys)
		found = slices.DeleteFunc(found, func(tx record.Tx) bool { return !filter(&tx) })
		want := slices.DeleteFunc(txs, func(tx record.Tx) bool { return !has(&tx, keys) })
		if err != nil || !slices.EqualFunc(found, want, func(a, b record.Tx) bool { return reflect.DeepEqual(a, b) }) {
			t.Fatalf("found %v, want %v: %v", found, want, err)
		}
	})
}

func TestTheSmallerSideIsLookedUp(t *testing.T) {
	txs, keys := make([]record.Tx, 100), make([]record.Fingerprint, 101)
	for i := range keys {
		txid := chainhash.HashH([]byte{byte(i)})
		if keys[i] = record.TxFingerprint(txid); i < len(txs) {
			txs[i].ID = txid
		}
	}
	index := NewIndex(len(txs), func(i int) *record.Tx { return &txs[i] })
	if got := index.Find(NewQuery(slices.Values(keys[99:]))); !slices.Equal(got, []uint32{99}) {
		t.Errorf("two keys find %v", got)
	}
	if got := index.Find(NewQuery(slices.Values(slices.Repeat(keys[100:], 101)))); len(got) != len(txs) {
		t.Errorf("more keys than the block has find %d transactions, rather than leave all to the set", len(got))
	}
}

func BenchmarkMainnetBlock(b *testing.B) {
	txs := vectortest.MainnetTxs(b)
	var block *Block
	b.Run("digest", func(b *testing.B) {
		for b.Loop() {
			block = NewBlock(txs)
		}
		b.ReportMetric(float64(block.Size()), "bytes")
	})
	var wallet []record.Fingerprint
	for i := range 200 {
		wallet = append(wallet, record.ScriptFingerprint(chain.HashScript([]byte{byte(i), 1})))
	}
	for name, q := range map[string]Query{"wallet": NewQuery(slices.Values(wallet)), "all": All} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := block.Find(q); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
