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
		msg       = wire.NewMsgTx(2)
		fee       = int64(feePerInput * len(coins))
		change    = regtest.NewAddress().Output(-fee)
		sum       btcec.ModNScalar
		outpoints [][]byte
	)
	for _, c := range coins {
		msg.AddTxIn(wire.NewTxIn(&c.OutPoint, nil, nil))
		change.Value += c.Output.Value
		sum.Add(c.secret())
		outpoints = append(outpoints, binary.LittleEndian.AppendUint32(c.OutPoint.Hash[:], c.OutPoint.Index))
	}
	secret := hash("Inputs", slices.MinFunc(outpoints, bytes.Compare), public(&sum)).Mul(&sum)
	p := &Payment{Tx: &regtest.Tx{Msg: msg, Fee: fee}, Entry: &pb.TweakEntry{Tweak: public(secret)}}

	paid := map[string]uint32{} // outputs so far, by scan key
	for i, r := range recipients {
		k := paid[string(r.Address.Scan)]
		paid[string(r.Address.Scan)]++
		key := add(r.Address.Spend, public(hash("SharedSecret", multiply(secret, r.Address.Scan), be32(k))))
		out := &pb.TaprootOutput{Vout: uint32(len(recipients) - i), OutputPubkey: key[1:], Value: r.Amount}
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
