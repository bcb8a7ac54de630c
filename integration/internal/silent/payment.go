package silent

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const feePerInput = 1000

// Recipient is one output of a payment.
type Recipient struct {
	Address Address
	Amount  uint64
}

// Gets returns an output that pays the address.
func (a Address) Gets(amount uint64) Recipient { return Recipient{a, amount} }

// Payment is a signed transaction, and what its sender knows that receivers should learn.
type Payment struct {
	*regtest.Tx
	// Entry is whole, with the outputs.
	Entry *pb.TweakEntry
	// Matches has each recipient's unconfirmed match, in the order given.
	Matches []*pb.SilentPaymentMatched
}

// Pay spends the coins. Output 0 is change that is not taproot, and the recipients follow last
// first, so that neither vout nor the order of outputs gives k away.
func Pay(coins []Coin, recipients ...Recipient) *Payment {
	var (
		msg    = wire.NewMsgTx(2)
		fee    = int64(feePerInput * len(coins))
		change = regtest.NewAddress().Output(-fee)
		sum    btcec.ModNScalar
	)
	for _, c := range coins {
		msg.AddTxIn(wire.NewTxIn(&c.OutPoint, nil, nil))
		change.Value += c.Output.Value
		sum.Add(c.secret())
	}
	secret := inputHash(msg, public(&sum)).Mul(&sum)
	p := &Payment{Tx: &regtest.Tx{Msg: msg, Fee: fee}, Entry: &pb.TweakEntry{Tweak: public(secret)}}

	paid := map[string]uint32{} // outputs so far, by scan key
	for i, r := range recipients {
		k := paid[string(r.Address.Scan)]
		paid[string(r.Address.Scan)]++
		out := &pb.TaprootOutput{Vout: uint32(len(recipients) - i), OutputPubkey: r.Address.outputKey(secret, k), Value: r.Amount}
		p.Entry.TaprootOutputs = slices.Insert(p.Entry.TaprootOutputs, 0, out)
		p.Entry.MaxValue = max(p.Entry.MaxValue, r.Amount)
		p.Matches = append(p.Matches, match(p.Entry, out, r.Address, k))
		change.Value -= int64(r.Amount)
	}
	msg.AddTxOut(change)
	for _, out := range p.Entry.TaprootOutputs {
		msg.AddTxOut(wire.NewTxOut(int64(out.Value), taproot(out.OutputPubkey)))
	}
	sign(msg, coins)

	id := p.ID()
	p.Entry.Txid = id[:]
	for _, m := range p.Matches {
		m.Txid = id[:]
	}
	return p
}

// Join adds a last input and a last output to a draft, by which the coin pays the address.
// The draft's Inputs stay as they were, so its Rival does not spend the coin.
func Join(tx *regtest.Tx, coin Coin, to Address) {
	tx.Msg.AddTxIn(wire.NewTxIn(&coin.OutPoint, nil, nil))
	secret := inputHash(tx.Msg, public(coin.secret())).Mul(coin.secret())
	tx.Msg.AddTxOut(wire.NewTxOut(coin.Output.Value-feePerInput, taproot(to.outputKey(secret, 0))))
	tx.Fee += feePerInput
	sign(tx.Msg, []Coin{coin}, tx.Inputs...)
}

// inputHash takes the sum of the inputs' public keys.
func inputHash(msg *wire.MsgTx, sum []byte) *btcec.ModNScalar {
	var outpoints [][]byte
	for _, in := range msg.TxIn {
		outpoints = append(outpoints, binary.LittleEndian.AppendUint32(in.PreviousOutPoint.Hash[:], in.PreviousOutPoint.Index))
	}
	return hash("Inputs", slices.MinFunc(outpoints, bytes.Compare), sum)
}

// outputKey is the x-only key that a sender derives.
func (a Address) outputKey(secret *btcec.ModNScalar, k uint32) []byte {
	return add(a.Spend, public(hash("SharedSecret", multiply(secret, a.Scan), be32(k))))[1:]
}
