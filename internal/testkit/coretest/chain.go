package coretest

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

type block struct {
	chain.BlockRef
	msg     *wire.MsgBlock
	parent  *block
	undo    [][]*wire.TxOut // nil until it has been connected
	invalid bool
	// reachable is for longest alone.
	reachable bool
}

// headerOnly reports whether the block itself has yet to come.
func (b *block) headerOnly() bool { return len(b.msg.Transactions) == 0 }

// failed reports whether the block or an ancestor has been invalidated.
func (b *block) failed() bool { return b != nil && (b.invalid || b.parent.failed()) }

type entry struct {
	id   chainhash.Hash
	msg  *wire.MsgTx
	fee  int64
	time int64
}

// state is a chain and a mempool. It checks no rule but that inputs exist, and the longest chain wins.
type state struct {
	blocks   map[chainhash.Hash]*block
	arrivals []*block
	active   []*block
	coins    map[wire.OutPoint]*wire.TxOut
	pool     map[chainhash.Hash]*entry
	spenders map[wire.OutPoint]*entry
	sequence uint64 // the next
	mockTime int64
	announce func(hash chainhash.Hash, label byte, sequence uint64)
}

func newState() state {
	msg := chaincfg.RegressionNetParams.GenesisBlock
	genesis := &block{BlockRef: chain.BlockRef{Hash: msg.BlockHash()}, msg: msg}
	return state{
		blocks: map[chainhash.Hash]*block{genesis.Hash: genesis}, arrivals: []*block{genesis}, active: []*block{genesis},
		coins: map[wire.OutPoint]*wire.TxOut{}, pool: map[chainhash.Hash]*entry{}, spenders: map[wire.OutPoint]*entry{}, sequence: 1,
	}
}

func (s *state) tip() *block { return s.active[len(s.active)-1] }

func (s *state) isActive(b *block) bool {
	return int(b.Height) < len(s.active) && s.active[b.Height] == b
}

// submit takes a block, or a header if it has no transactions.
func (s *state) submit(msg *wire.MsgBlock) error {
	if s.blocks[msg.Header.PrevBlock] == nil {
		return errors.New("prev-blk-not-found")
	}
	s.store(msg)
	s.activate()
	return nil
}

func (s *state) store(msg *wire.MsgBlock) *block {
	hash, parent := msg.BlockHash(), s.blocks[msg.Header.PrevBlock]
	if b := s.blocks[hash]; b == nil {
		s.blocks[hash] = &block{BlockRef: chain.BlockRef{Hash: hash, Height: parent.Height + 1}, msg: msg, parent: parent}
		s.arrivals = append(s.arrivals, s.blocks[hash])
	} else if b.headerOnly() {
		b.msg = msg
	}
	return s.blocks[hash]
}

// longest returns the end of the longest valid chain of usable blocks, and of equals the first seen.
func (s *state) longest(usable func(*block) bool) *block {
	best := s.arrivals[0]
	for _, b := range s.arrivals {
		if b.reachable = (b.parent == nil || b.parent.reachable) && !b.invalid && usable(b); b.reachable && b.Height > best.Height {
			best = b
		}
	}
	return best
}

func (s *state) bestHeader() *block { return s.longest(func(*block) bool { return true }) }

// activate moves to the best chain whose blocks it has.
func (s *state) activate() {
	best := s.longest(func(b *block) bool { return !b.headerOnly() })
	var branch []*block
	for ; !s.isActive(best); best = best.parent {
		branch = append(branch, best)
	}
	var unconfirmed []*wire.MsgTx
	for s.tip() != best {
		unconfirmed = slices.Concat(s.disconnect(), unconfirmed)
	}
	confirmed := map[chainhash.Hash]bool{}
	for _, b := range slices.Backward(branch) {
		s.connect(b, confirmed)
	}
	for _, tx := range unconfirmed {
		if id := tx.TxHash(); !confirmed[id] && s.accept(tx) != nil {
			s.evictSpendersOf(id, tx)
		}
	}
	for _, b := range slices.Backward(branch) {
		s.announce(b.Hash, 'C', 0)
	}
}

func (s *state) connect(b *block, confirmed map[chainhash.Hash]bool) {
	b.undo = make([][]*wire.TxOut, len(b.msg.Transactions))
	for i, tx := range b.msg.Transactions {
		id := tx.TxHash()
		if confirmed[id] = true; s.pool[id] != nil {
			s.remove(s.pool[id])
		}
		for _, in := range tx.TxIn {
			if out := in.PreviousOutPoint; i > 0 {
				b.undo[i] = append(b.undo[i], s.coins[out])
				delete(s.coins, out)
				s.evict(s.spenders[out])
			}
		}
		for n, out := range tx.TxOut {
			s.coins[wire.OutPoint{Hash: id, Index: uint32(n)}] = out
		}
	}
	s.active = append(s.active, b)
}

func (s *state) disconnect() []*wire.MsgTx {
	b := s.tip()
	for i, tx := range slices.Backward(b.msg.Transactions) {
		id := tx.TxHash()
		for n := range tx.TxOut {
			delete(s.coins, wire.OutPoint{Hash: id, Index: uint32(n)})
		}
		for j, coin := range b.undo[i] {
			s.coins[tx.TxIn[j].PreviousOutPoint] = coin
		}
	}
	s.active = s.active[:b.Height]
	s.announce(b.Hash, 'D', 0)
	return b.msg.Transactions
}

// output finds an output in the mempool or unspent in the chain.
func (s *state) output(out wire.OutPoint) *wire.TxOut {
	if parent := s.pool[out.Hash]; parent != nil && int(out.Index) < len(parent.msg.TxOut) {
		return parent.msg.TxOut[out.Index]
	}
	return s.coins[out]
}

// accept lets a transaction replace any other, whatever it pays.
func (s *state) accept(msg *wire.MsgTx) error {
	e := &entry{id: msg.TxHash(), msg: msg, time: s.mockTime}
	if s.pool[e.id] != nil {
		return nil
	}
	if e.time == 0 {
		e.time = time.Now().Unix()
	}
	for _, in := range msg.TxIn {
		prevout := s.output(in.PreviousOutPoint)
		if prevout == nil {
			return errors.New("bad-txns-inputs-missingorspent")
		}
		e.fee += prevout.Value
	}
	for _, out := range msg.TxOut {
		e.fee -= out.Value
	}
	for _, in := range msg.TxIn {
		s.evict(s.spenders[in.PreviousOutPoint])
		s.spenders[in.PreviousOutPoint] = e
	}
	s.pool[e.id] = e
	s.announce(e.id, 'A', s.sequence)
	s.sequence++
	return nil
}

func (s *state) remove(e *entry) {
	delete(s.pool, e.id)
	for _, in := range e.msg.TxIn {
		delete(s.spenders, in.PreviousOutPoint)
	}
	s.sequence++
}

// evict removes an entry, unless it is nil, with its descendants.
func (s *state) evict(e *entry) {
	if e != nil {
		s.announce(e.id, 'R', s.sequence)
		s.remove(e)
		s.evictSpendersOf(e.id, e.msg)
	}
}

func (s *state) evictSpendersOf(id chainhash.Hash, msg *wire.MsgTx) {
	for n := range msg.TxOut {
		s.evict(s.spenders[wire.OutPoint{Hash: id, Index: uint32(n)}])
	}
}

// txids lists the mempool in an order that says nothing of parents and children.
func (s *state) txids() []chainhash.Hash {
	ids := slices.AppendSeq([]chainhash.Hash{}, maps.Keys(s.pool))
	slices.SortFunc(ids, func(a, b chainhash.Hash) int { return bytes.Compare(a[:], b[:]) })
	return ids
}

func (s *state) parents(e *entry) []chainhash.Hash {
	ids := []chainhash.Hash{}
	for _, in := range e.msg.TxIn {
		if id := in.PreviousOutPoint.Hash; s.pool[id] != nil && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// template lists the mempool with parents first.
func (s *state) template() (txs []*wire.MsgTx) {
	placed := map[chainhash.Hash]bool{}
	var place func([]chainhash.Hash)
	place = func(ids []chainhash.Hash) {
		for _, id := range ids {
			if !placed[id] {
				placed[id] = true
				place(s.parents(s.pool[id]))
				txs = append(txs, s.pool[id].msg)
			}
		}
	}
	place(s.txids())
	return txs
}
