package bip352

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/internal/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s are\n%v, want\n%v", what, got, want)
	}
}

// Expected values are computed with btcec, which shares no code with the kernel.

func private(b []byte) *btcec.PrivateKey {
	key, _ := btcec.PrivKeyFromBytes(b)
	return key
}

func named(name ...any) *btcec.PrivateKey { return private(chainhash.HashB(fmt.Append(nil, name...))) }

func hashed(tag string, parts ...[]byte) *btcec.ModNScalar {
	return &private(chainhash.TaggedHash([]byte("BIP0352/"+tag), parts...)[:]).Key
}

func public(s *btcec.ModNScalar) []byte {
	return btcec.PrivKeyFromScalar(s).PubKey().SerializeCompressed()
}

func taproot(key [32]byte) []byte { return append([]byte{0x51, 32}, key[:]...) }

type wallet struct {
	scan, spend *btcec.PrivateKey
	shared      map[Tweak][]byte // saves a multiplication for each further K
}

func walletOf(scan, spend *btcec.PrivateKey) wallet { return wallet{scan, spend, map[Tweak][]byte{}} }

func newWallet(name string) wallet { return walletOf(named(name, "scan"), named(name, "spend")) }

func (w wallet) key(t testing.TB, pool *Pool, labels ...uint32) *ScanKey {
	return must(pool.NewScanKey(t.Context(), w.scan.Serialize(), public(&w.spend.Key), labels))
}

// offset is what a match's K and label add to the spend key.
func (w wallet) offset(tweak Tweak, m Match) *btcec.ModNScalar {
	if w.shared[tweak] == nil {
		var point, shared btcec.JacobianPoint
		must(btcec.ParsePubKey(tweak[:])).AsJacobian(&point)
		btcec.ScalarMultNonConst(&w.scan.Key, &point, &shared)
		w.shared[tweak] = btcec.JacobianToByteSlice(shared)
	}
	offset := hashed("SharedSecret", w.shared[tweak], binary.BigEndian.AppendUint32(nil, m.K))
	if m.HasLabel {
		offset.Add(hashed("Label", w.scan.Serialize(), binary.BigEndian.AppendUint32(nil, m.Label)))
	}
	return offset
}

// pay adds to a target the output that fits a match's K and label, and returns the whole match.
func (w wallet) pay(target *Target, m Match) Match {
	vout := len(target.Outputs)
	m.Output = Output{uint32(vout), [32]byte(public(w.offset(target.Tweak, m).Add(&w.spend.Key))[1:]), uint64(1000 + vout)}
	target.Outputs = append(target.Outputs, m.Output)
	return m
}

func newTarget(name ...any) Target { return Target{Tweak: Tweak(public(&named(name...).Key))} }

type input struct {
	wire.TxIn
	spent []byte
}

func p2wpkh(key *btcec.PrivateKey) input {
	pubkey := public(&key.Key)
	return input{
		wire.TxIn{PreviousOutPoint: wire.OutPoint{Hash: chainhash.HashH(pubkey)}, Witness: wire.TxWitness{{0x30}, pubkey}},
		append([]byte{0, 20}, address.Hash160(pubkey)...),
	}
}

// newTx pays 1000 satoshis to the first script, 1001 to the second, and so on.
func newTx(inputs []input, scripts ...[]byte) record.Tx {
	msg := wire.NewMsgTx(2)
	var spent [][]byte
	for _, in := range inputs {
		msg.AddTxIn(&in.TxIn)
		spent = append(spent, in.spent)
	}
	for i, script := range scripts {
		msg.AddTxOut(wire.NewTxOut(int64(1000+i), script))
	}
	return recordOf(msg, spent)
}

func recordOf(msg *wire.MsgTx, spent [][]byte) record.Tx {
	var raw bytes.Buffer
	must(0, msg.Serialize(&raw))
	tx := record.Tx{ID: msg.TxHash(), Raw: raw.Bytes()}
	for i, script := range spent {
		tx.Outpoints = append(tx.Outpoints, msg.TxIn[i].PreviousOutPoint)
		tx.Prevouts = append(tx.Prevouts, record.Coin{Script: script})
	}
	for _, out := range msg.TxOut {
		tx.Outputs = append(tx.Outputs, record.Coin{Amount: uint64(out.Value), Script: out.PkScript})
	}
	return tx
}

// tweakOf is the tweak of a transaction whose keys add up to sum.
func tweakOf(tx record.Tx, sum *btcec.ModNScalar) Tweak {
	var outpoints [][]byte
	for _, o := range tx.Outpoints {
		outpoints = append(outpoints, binary.LittleEndian.AppendUint32(o.Hash[:], o.Index))
	}
	return Tweak(public(hashed("Inputs", slices.MinFunc(outpoints, bytes.Compare), public(sum)).Mul(sum)))
}

// eligible returns n transactions and their entries.
func eligible(n int) (txs []record.Tx, entries []Entry) {
	for i := range n {
		key := named(i)
		tx := newTx([]input{p2wpkh(key)}, taproot([32]byte{}))
		txs, entries = append(txs, tx), append(entries, Entry{tx.ID, tweakOf(tx, &key.Key), 1000})
	}
	return txs, entries
}
