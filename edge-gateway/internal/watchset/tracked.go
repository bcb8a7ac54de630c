package watchset

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// tracked is a transaction's watches. It has at least one.
type tracked struct {
	lifecycle bool
	autoClose uint32
	alarms    members[uint32] // depths
}

func (t *tracked) waitsForDepth() bool { return t.autoClose > 0 || len(t.alarms) > 0 }

// due reports whether any of the watches is deep enough, for a transaction at that height.
func (t *tracked) due(height, tip uint32) bool {
	for depth := range t.alarms {
		if reaches(depth, height, tip) {
			return true
		}
	}
	return reaches(t.autoClose, height, tip)
}

func reaches(depth, height, tip uint32) bool {
	return depth > 0 && height <= tip && depth-1 <= tip-height
}

// shared counts the watches that both have.
func (t *tracked) shared(other *tracked) (n uint64) {
	if t.lifecycle && other.lifecycle {
		n++
	}
	for depth := range t.alarms {
		if other.alarms.has(depth) {
			n++
		}
	}
	return n
}

// HasLifecycle reports whether a transaction's lifecycle is watched.
func (s *Set) HasLifecycle(txid chainhash.Hash) bool {
	t := s.txs[txid]
	return t != nil && t.lifecycle
}

func (s *Set) hasAlarm(a Alarm) bool {
	t := s.txs[a.Txid]
	return t != nil && t.alarms.has(a.Depth)
}

func (s *Set) addTxs(items Items, d *Delta) {
	track := func(txid chainhash.Hash) *tracked {
		if s.txs[txid] == nil {
			s.txs[txid] = &tracked{alarms: members[uint32]{}}
			d.Added = append(d.Added, record.TxFingerprint(txid))
		}
		return s.txs[txid]
	}
	for _, l := range items.Lifecycles {
		t := track(l.Txid)
		if !t.lifecycle {
			s.lifecycles++
		}
		t.lifecycle, t.autoClose = true, l.AutoClose
	}
	for _, a := range items.Alarms {
		if track(a.Txid).alarms.add(a.Depth) {
			s.alarms++
		}
	}
}

func (s *Set) removeTxs(items Items, d *Delta) {
	release := func(txid chainhash.Hash) {
		if t := s.txs[txid]; !t.lifecycle && len(t.alarms) == 0 {
			delete(s.txs, txid)
			delete(s.confirmed, txid)
			delete(s.sought, txid)
			forgive(&s.arrears, txid)
			d.Removed = append(d.Removed, record.TxFingerprint(txid))
		}
	}
	for _, l := range items.Lifecycles {
		if t := s.txs[l.Txid]; t != nil && t.lifecycle {
			t.lifecycle, t.autoClose = false, 0
			s.lifecycles--
			delete(s.owed, l.Txid)
			release(l.Txid)
		}
	}
	for _, a := range items.Alarms {
		if t := s.txs[a.Txid]; t != nil && t.alarms.remove(a.Depth) {
			s.alarms--
			release(a.Txid)
		}
	}
}

// Place notes the block that holds a transaction, if the transaction is watched.
func (s *Set) Place(txid chainhash.Hash, block chain.BlockRef) {
	if s.txs[txid] != nil {
		s.confirmed[txid] = block
		delete(s.sought, txid)
	}
}

// Confirm is Place for a block that has just been matched, so that nothing is owed.
func (s *Set) Confirm(txid chainhash.Hash, block chain.BlockRef) {
	s.Place(txid, block)
	delete(s.owed, txid)
}

// Seek marks watched transactions as ones to look for again.
func (s *Set) Seek(txids []chainhash.Hash) {
	for _, txid := range txids {
		s.sought.add(txid)
	}
}

// Seeks reports whether any transaction is sought.
func (s *Set) Seeks() bool { return len(s.sought) > 0 }

// TakeSought returns the sought transactions, and unmarks them.
func (s *Set) TakeSought() []chainhash.Hash {
	defer clear(s.sought)
	return slices.Collect(s.sought.all())
}

// Owe notes that a confirmed match is due for those of txids that have a lifecycle watch.
func (s *Set) Owe(txids []chainhash.Hash) {
	for _, txid := range txids {
		if s.HasLifecycle(txid) {
			s.owed.add(txid)
		}
	}
}

// Mined is a transaction and its block.
type Mined struct {
	Txid  chainhash.Hash
	Block chain.BlockRef
}

// TakeOwed returns the owed transactions whose block is known, oldest first. Only the sought stay owed.
func (s *Set) TakeOwed() (mined []Mined) {
	for txid := range s.owed {
		if block, placed := s.confirmed[txid]; placed {
			mined = append(mined, Mined{txid, block})
		}
		if !s.sought.has(txid) {
			delete(s.owed, txid)
		}
	}
	slices.SortFunc(mined, func(a, b Mined) int { return s.inChainOrder(a.Txid, b.Txid) })
	return mined
}

// inChainOrder compares placed transactions by height, and then by txid.
func (s *Set) inChainOrder(a, b chainhash.Hash) int {
	return cmp.Or(cmp.Compare(s.confirmed[a].Height, s.confirmed[b].Height), bytes.Compare(a[:], b[:]))
}

// Disconnect forgets what was confirmed in a block.
func (s *Set) Disconnect(block chain.BlockRef) {
	maps.DeleteFunc(s.confirmed, func(_ chainhash.Hash, in chain.BlockRef) bool { return in == block })
}

// FollowsChain reports whether any watch depends on blocks that do not mention it. The next search
// for a sought transaction does: it is made under the tip.
func (s *Set) FollowsChain() bool { return len(s.confirmed) > 0 || s.Seeks() }

// Blocks lists the blocks in which watched transactions are confirmed.
func (s *Set) Blocks() []chain.BlockRef {
	blocks := members[chain.BlockRef]{}
	for _, block := range s.confirmed {
		blocks.add(block)
	}
	return slices.Collect(maps.Keys(blocks))
}

// Txids lists the watched transactions.
func (s *Set) Txids() []chainhash.Hash { return slices.Collect(maps.Keys(s.txs)) }

// Unplaced returns those of txids that wait for a depth or are owed, and whose block is not known.
func (s *Set) Unplaced(txids []chainhash.Hash) []chainhash.Hash {
	unplaced, _ := split(txids, itself, func(txid chainhash.Hash) bool {
		_, placed := s.confirmed[txid]
		return placed || s.txs[txid] == nil || !s.txs[txid].waitsForDepth() && !s.owed.has(txid)
	}, func() {})
	return unplaced
}

// Burial is an alarm, or a lifecycle's auto-close, whose transaction has reached its depth.
type Burial struct {
	Txid chainhash.Hash
	// Depth is what was asked for, and Height that of the transaction's block.
	Depth, Height uint32
	Closes        bool
}

// Buried finds the alarms and auto-closing lifecycles that are deep enough under a tip. It returns
// them as items for the caller to remove, and as burials: by block and txid, the auto-close last.
func (s *Set) Buried(tip uint32) (done Items, burials []Burial) {
	var txids []chainhash.Hash
	for txid, block := range s.confirmed {
		if s.txs[txid].due(block.Height, tip) {
			txids = append(txids, txid)
		}
	}
	slices.SortFunc(txids, s.inChainOrder)
	for _, txid := range txids {
		t, height := s.txs[txid], s.confirmed[txid].Height
		for _, depth := range slices.Sorted(maps.Keys(t.alarms)) {
			if reaches(depth, height, tip) {
				done.Alarms = append(done.Alarms, Alarm{txid, depth})
				burials = append(burials, Burial{Txid: txid, Depth: depth, Height: height})
			}
		}
		if reaches(t.autoClose, height, tip) {
			done.Lifecycles = append(done.Lifecycles, Lifecycle{Txid: txid})
			burials = append(burials, Burial{Txid: txid, Depth: t.autoClose, Height: height, Closes: true})
		}
	}
	return done, burials
}
