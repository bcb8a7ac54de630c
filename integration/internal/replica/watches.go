package replica

import (
	"bytes"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// prefixBytes is long enough that no other script of a test falls under a prefix.
const prefixBytes = 4

// Watches is a watch-set. Nothing in it may have matched before the client's first cursor.
type Watches struct {
	Name string
	// These are watched by scripthash, by address and by prefix.
	Scripts, Addresses, Prefixes []regtest.Address
	// Descriptor has one branch, and Derived is the scripts of its window from index 0.
	Descriptor string
	Derived    [][]byte
	Outpoints  []wire.OutPoint
	Txids      []chainhash.Hash
	Wallet     *silent.Wallet
}

// Kinds returns a set for each kind of watch, since in the whole set one kind can cover for another.
func (w *Watches) Kinds() []*Watches {
	return []*Watches{
		{Name: "scripts", Scripts: w.Scripts},
		{Name: "addresses", Addresses: w.Addresses},
		{Name: "a descriptor", Descriptor: w.Descriptor, Derived: w.Derived},
		{Name: "outpoints", Outpoints: w.Outpoints},
		{Name: "txids", Txids: w.Txids},
		{Name: "prefixes", Prefixes: w.Prefixes},
		{Name: "a scan key", Wallet: w.Wallet},
	}
}

// Adds returns the controls that register the set.
func (w *Watches) Adds() []proto.Message {
	scripts, outpoints, txids, prefixes := new(pb.AddScripts), new(pb.AddOutpoints), new(pb.AddTransactions), new(pb.AddScriptPrefixes)
	for _, a := range w.Scripts {
		scripts.Scripthashes = append(scripts.Scripthashes, scripthash(a.Script()))
	}
	for _, a := range w.Addresses {
		scripts.Addresses = append(scripts.Addresses, a.String())
	}
	for _, out := range w.Outpoints {
		outpoints.Outpoints = append(outpoints.Outpoints, &pb.Outpoint{Txid: out.Hash[:], Vout: out.Index})
	}
	for _, id := range w.Txids {
		txids.Txids = append(txids.Txids, id[:])
	}
	for _, a := range w.Prefixes {
		prefixes.Prefixes = append(prefixes.Prefixes, prefix(a))
	}
	descriptor := &pb.AddDescriptor{Descriptor_: w.Descriptor, GapLimit: uint32(len(w.Derived))}
	adds := []proto.Message{scripts, descriptor, outpoints, txids, prefixes}
	if w.Wallet != nil {
		adds = append(adds, &pb.AddSilentPayments{Targets: []*pb.SilentPaymentTarget{w.Wallet.Target()}})
	}
	return slices.DeleteFunc(adds, func(m proto.Message) bool { return proto.Size(m) == 0 })
}

func scripthash(script []byte) []byte {
	sum := chain.HashScript(script)
	return sum[:]
}

func prefix(a regtest.Address) *pb.ScriptPrefix {
	return &pb.ScriptPrefix{Prefix: scripthash(a.Script())[:prefixBytes], Bits: 8 * prefixBytes}
}

// matches returns what a transaction holds for the set.
func (w *Watches) matches(tx *transaction) (matches []match) {
	bodies := slices.Concat(w.scriptMatches(tx, tx.TxOut, true), w.scriptMatches(tx, tx.prevouts, false), w.prefixMatches(tx))
	for vin, in := range tx.TxIn {
		if out := in.PreviousOutPoint; slices.Contains(w.Outpoints, out) {
			bodies = append(bodies, &pb.OutpointSpent{
				OutpointTxid: out.Hash[:], OutpointVout: out.Index, SpendingTxid: tx.id[:], SpendingVin: uint32(vin),
			})
		}
	}
	if slices.Contains(w.Txids, tx.id) {
		bodies = append(bodies, &pb.TxidMatched{Txid: tx.id[:]})
	}
	if w.Wallet != nil {
		for _, m := range w.Wallet.Find(tx.MsgTx) {
			bodies = append(bodies, m)
		}
	}
	for _, body := range bodies {
		m, _, _ := matchOf(probe.Event(body))
		matches = append(matches, m)
	}
	return matches
}

func (w *Watches) scriptMatches(tx *transaction, coins []*wire.TxOut, paid bool) (bodies []proto.Message) {
	scripts := slices.Clone(w.Derived)
	for _, a := range slices.Concat(w.Scripts, w.Addresses) {
		scripts = append(scripts, a.Script())
	}
	for i, coin := range coins {
		place := slices.IndexFunc(scripts, func(script []byte) bool { return bytes.Equal(script, coin.PkScript) })
		if place < 0 {
			continue
		}
		m := &pb.ScriptMatched{
			Scripthash: scripthash(coin.PkScript), Txid: tx.id[:], IsOutput: paid, Index: uint32(i), Amount: uint64(coin.Value),
			Coinbase: blockchain.IsCoinBaseTx(tx.MsgTx),
		}
		if !m.Coinbase {
			m.Fee = new(total(tx.prevouts) - total(tx.TxOut))
		}
		if !paid {
			spent := tx.TxIn[i].PreviousOutPoint
			m.SpentTxid, m.SpentVout = spent.Hash[:], spent.Index
		}
		if place < len(w.Derived) {
			m.DescriptorMatches = []*pb.DescriptorMatch{{Descriptor_: w.Descriptor, DerivationIndex: uint32(place)}}
		}
		bodies = append(bodies, m)
	}
	return bodies
}

func total(coins []*wire.TxOut) (sum uint64) {
	for _, coin := range coins {
		sum += uint64(coin.Value)
	}
	return sum
}

// prefixMatches has at most two for each prefix: one for the outputs, and one for the prevouts.
func (w *Watches) prefixMatches(tx *transaction) (bodies []proto.Message) {
	for _, a := range w.Prefixes {
		script := a.Script()
		owned := func(coin *wire.TxOut) bool { return bytes.Equal(coin.PkScript, script) }
		if slices.ContainsFunc(tx.TxOut, owned) {
			bodies = append(bodies, &pb.PrefixMatched{Prefix: prefix(a), RawTx: tx.bytes()})
		}
		var spent []*pb.SpentPrevout
		for vin, coin := range tx.prevouts {
			if out := tx.TxIn[vin].PreviousOutPoint; owned(coin) {
				spent = append(spent, &pb.SpentPrevout{OutpointTxid: out.Hash[:], OutpointVout: out.Index, Amount: uint64(coin.Value)})
			}
		}
		if spent != nil {
			bodies = append(bodies, &pb.PrefixMatched{Prefix: prefix(a), RawTx: tx.bytes(), MatchedPrevouts: spent})
		}
	}
	return bodies
}
