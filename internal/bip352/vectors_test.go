package bip352

import (
	"bytes"
	"encoding/hex"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/vectortest"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type receivingVector struct {
	Given struct {
		Vin []struct {
			Txid                   chainhash.Hash
			Vout                   uint32
			ScriptSig, Txinwitness hexBytes
			Prevout                struct{ ScriptPubKey struct{ Hex hexBytes } }
		}
		Outputs []hexBytes
		Keys    struct {
			Scan  hexBytes `json:"scan_priv_key"`
			Spend hexBytes `json:"spend_priv_key"`
		} `json:"key_material"`
		Labels []uint32
	}
	Expected struct {
		Tweak   hexBytes
		Outputs []struct {
			Key    hexBytes `json:"pub_key"`
			Offset hexBytes `json:"priv_key_tweak"`
		}
		Count int `json:"n_outputs"`
	}
}

func (v *receivingVector) tx() record.Tx {
	var inputs []input
	for _, vin := range v.Given.Vin {
		in := input{spent: vin.Prevout.ScriptPubKey.Hex}
		in.PreviousOutPoint, in.SignatureScript = wire.OutPoint{Hash: vin.Txid, Index: vin.Vout}, vin.ScriptSig
		if r := bytes.NewReader(vin.Txinwitness); r.Len() > 0 {
			for range must(wire.ReadVarInt(r, 0)) {
				in.Witness = append(in.Witness, must(wire.ReadVarBytes(r, 0, 1<<20, "item")))
			}
		}
		inputs = append(inputs, in)
	}
	var scripts [][]byte
	for _, key := range v.Given.Outputs {
		scripts = append(scripts, taproot([32]byte(key)))
	}
	return newTx(inputs, scripts...)
}

func (v *receivingVector) check(t *testing.T) {
	pool, tx := NewPool(), v.tx()
	entries := must(pool.Entries(t.Context(), []record.Tx{tx}))
	if len(v.Expected.Tweak) == 0 {
		equal(t, "entries", entries, nil)
		return
	}
	if len(entries) != 1 || entries[0].Tweak != Tweak(v.Expected.Tweak) {
		t.Fatalf("entries are %x, want the tweak %x", entries, v.Expected.Tweak)
	}
	w := walletOf(private(v.Given.Keys.Scan), private(v.Given.Keys.Spend))
	matches := must(pool.Scan(t.Context(), []Target{{entries[0].Tweak, Outputs(&tx)}}, []*ScanKey{w.key(t, pool, v.Given.Labels...)}))
	if want := max(v.Expected.Count, len(v.Expected.Outputs)); len(matches) != want {
		t.Fatalf("found %d outputs, want %d", len(matches), want)
	}
	for _, want := range v.Expected.Outputs {
		if !slices.ContainsFunc(matches, func(m Match) bool {
			return m.Key == 0 && m.Output.Key == [32]byte(want.Key) && w.offset(entries[0].Tweak, m).Bytes() == [32]byte(want.Offset)
		}) {
			t.Errorf("no match has the key %x and a K and label that give %x", want.Key, want.Offset)
		}
	}
}

func TestReceivingVectors(t *testing.T) {
	var groups []struct {
		Comment   string
		Receiving []receivingVector
	}
	vectortest.ReadJSON(t, "bip352/send_and_receive_test_vectors.json", &groups)
	cases := 0
	for _, group := range groups {
		for _, v := range group.Receiving {
			t.Run(group.Comment, v.check)
			cases++
		}
	}
	if cases != 29 {
		t.Errorf("ran %d cases, want 29", cases)
	}
}

func TestMainnetBlockGivesItsTweaks(t *testing.T) {
	var expected struct {
		Tweaks []struct {
			Txid     chainhash.Hash
			Tweak    hexBytes
			MaxValue uint64 `json:"max_value"`
		}
	}
	vectortest.ReadJSON(t, "mainnet/866342.expected.json", &expected)
	entries := must(newPool(3, generationSize).Entries(t.Context(), vectortest.MainnetTxs(t)))
	if len(entries) != 2241 || len(expected.Tweaks) != 2241 {
		t.Fatalf("got %d entries and expected %d, want 2241", len(entries), len(expected.Tweaks))
	}
	for i, e := range expected.Tweaks {
		if want := (Entry{e.Txid, Tweak(e.Tweak), e.MaxValue}); entries[i] != want {
			t.Fatalf("entry %d is %x, want %x", i, entries[i], want)
		}
	}
}

func BenchmarkMainnetBlock(b *testing.B) {
	txs, pool := vectortest.MainnetTxs(b), newPool(1, generationSize)
	b.Run("computed", func(b *testing.B) {
		for b.Loop() {
			must(pool.EntriesOnce(b.Context(), txs))
		}
	})
	b.Run("remembered", func(b *testing.B) {
		must(pool.Entries(b.Context(), txs))
		for b.Loop() {
			must(pool.Entries(b.Context(), txs))
		}
	})
}
