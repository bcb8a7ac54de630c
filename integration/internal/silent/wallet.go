// Package silent sends and receives silent payments (BIP 352) for tests. It is written on btcec
// and shares no code with the server. Nothing in it takes constant time.
package silent

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// must is for calls that fail only on a malformed key or script.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func hash(tag string, parts ...[]byte) *btcec.ModNScalar {
	var s btcec.ModNScalar
	s.SetByteSlice(chainhash.TaggedHash([]byte("BIP0352/"+tag), parts...)[:])
	return &s
}

func be32(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }

// Points are passed around compressed.

func public(s *btcec.ModNScalar) []byte {
	return btcec.PrivKeyFromScalar(s).PubKey().SerializeCompressed()
}

func multiply(s *btcec.ModNScalar, point []byte) []byte {
	var product btcec.JacobianPoint
	p := must(btcec.ParseJacobian(point))
	btcec.ScalarMultNonConst(s, &p, &product)
	return btcec.JacobianToByteSlice(product)
}

func add(a, b []byte) []byte {
	var sum btcec.JacobianPoint
	p, q := must(btcec.ParseJacobian(a)), must(btcec.ParseJacobian(b))
	btcec.AddNonConst(&p, &q, &sum)
	return btcec.JacobianToByteSlice(sum)
}

// Label tells a wallet's addresses apart. The zero value is the plain address.
type Label struct {
	Set    bool
	Number uint32
}

// Address is what a sender knows of a wallet. Label is there only for tests to expect.
type Address struct {
	Scan, Spend []byte
	Label       Label
}

// Wallet receives silent payments.
type Wallet struct {
	scan, spend *btcec.PrivateKey
	labels      []uint32
}

// NewWallet returns a new wallet that looks for these labels.
func NewWallet(labels ...uint32) *Wallet {
	return &Wallet{must(btcec.NewPrivateKey()), must(btcec.NewPrivateKey()), labels}
}

// Target returns what the wallet tells a gateway that is to scan for it.
func (w *Wallet) Target() *pb.SilentPaymentTarget {
	return &pb.SilentPaymentTarget{ScanSecret: w.scan.Serialize(), SpendPubkey: public(&w.spend.Key), Labels: w.labels}
}

// Plain returns the address without a label.
func (w *Wallet) Plain() Address { return w.address(Label{}) }

// Labelled returns the address with a label, which the wallet need not look for.
func (w *Wallet) Labelled(number uint32) Address { return w.address(Label{true, number}) }

func (w *Wallet) address(l Label) Address {
	return Address{public(&w.scan.Key), public(w.spendKey(l)), l}
}

func (w *Wallet) spendKey(l Label) *btcec.ModNScalar {
	key := w.spend.Key
	if l.Set {
		key.Add(hash("Label", w.scan.Serialize(), be32(l.Number)))
	}
	return &key
}

func (w *Wallet) outputKey(tweak []byte, k uint32, l Label) *btcec.ModNScalar {
	return w.spendKey(l).Add(hash("SharedSecret", multiply(&w.scan.Key, tweak), be32(k)))
}

// Scan does a light client's work on an entry that has its txid and outputs. The matches are in
// the order of k, and unconfirmed.
func (w *Wallet) Scan(entry *pb.TweakEntry) (matches []*pb.SilentPaymentMatched) {
	labels := []Label{{}}
	for _, number := range w.labels {
		labels = append(labels, Label{true, number})
	}
	for k := uint32(0); int(k) == len(matches); k++ {
		for _, l := range labels {
			key := public(w.outputKey(entry.Tweak, k, l))[1:]
			i := slices.IndexFunc(entry.TaprootOutputs, func(o *pb.TaprootOutput) bool { return bytes.Equal(o.OutputPubkey, key) })
			if i >= 0 {
				matches = append(matches, match(entry, entry.TaprootOutputs[i], w.address(l), k))
				break
			}
		}
	}
	return matches
}

// Find does a full node's work on a transaction, but knows only what Join makes of a P2WPKH coin.
func (w *Wallet) Find(msg *wire.MsgTx) []*pb.SilentPaymentMatched {
	witness, vout := msg.TxIn[len(msg.TxIn)-1].Witness, len(msg.TxOut)-1
	if len(witness) != 2 {
		return nil
	}
	id, key, out := msg.TxHash(), witness[1], msg.TxOut[vout]
	return w.Scan(&pb.TweakEntry{
		Txid: id[:], Tweak: multiply(inputHash(msg, key), key),
		TaprootOutputs: []*pb.TaprootOutput{{Vout: uint32(vout), OutputPubkey: out.PkScript[2:], Value: uint64(out.Value)}},
	})
}

func match(entry *pb.TweakEntry, out *pb.TaprootOutput, to Address, k uint32) *pb.SilentPaymentMatched {
	return &pb.SilentPaymentMatched{
		ScanPubkey: to.Scan, Txid: entry.Txid, Vout: out.Vout, OutputPubkey: out.OutputPubkey, Amount: out.Value,
		Tweak: entry.Tweak, K: k, HasLabel: to.Label.Set, Label: to.Label.Number,
	}
}

// Claim derives a coin's key from nothing but a match and the wallet's secrets.
func (w *Wallet) Claim(m *pb.SilentPaymentMatched) Coin {
	return Coin{
		OutPoint: wire.OutPoint{Hash: chainhash.Hash(m.Txid), Index: m.Vout},
		Output:   wire.NewTxOut(int64(m.Amount), taproot(m.OutputPubkey)),
		key:      btcec.PrivKeyFromScalar(w.outputKey(m.Tweak, m.K, Label{m.HasLabel, m.Label})),
	}
}
