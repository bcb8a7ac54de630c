package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// A copy of another publisher's journal is kept run by run, apart from this one's entries. A run's reorgs and its end
// are enough to say which block a cursor of that run names, so no order between runs is needed, and none is made up.

// safeDepth is how far below a cursor the chain is taken to be certain, if the copy may lack a reorg.
const safeDepth = 6

var (
	// peerReorgBucket maps a big-endian Position to a JournalEntry.
	peerReorgBucket = []byte("peer-reorgs")
	// peerEndBucket maps a big-endian Instance to a JournalEntry, of which only the previous end and tip are set.
	peerEndBucket = []byte("peer-ends")
)

func runKey(run record.Instance) []byte { return binary.BigEndian.AppendUint64(nil, uint64(run)) }

func positionKeyOf(p record.Position) []byte {
	return binary.BigEndian.AppendUint64(runKey(p.Instance), uint64(p.Seq))
}

// Copied is a part of a peer's journal.
type Copied struct {
	Reorgs []record.JournalEntry
	// Ends say how far runs have got. The copy must have all of their reorgs up to there.
	Ends []record.Point
	// Chain lists blocks from the height From upwards.
	From  uint32
	Chain []chainhash.Hash
}

// Copy stores it durably. Repeating is harmless.
func (j *Journal) Copy(c Copied) error {
	return j.db.Update(func(tx *bolt.Tx) error {
		err := rememberChain(tx, c.From, c.Chain)
		for _, e := range c.Reorgs {
			stale := []chainhash.Hash{e.Reorg.Fork.Hash}
			for _, block := range slices.Backward(e.Reorg.Disconnected) {
				stale = append(stale, block.Hash)
			}
			err = errors.Join(err, rememberChain(tx, e.Reorg.Fork.Height, stale),
				put(tx.Bucket(peerReorgBucket), positionKeyOf(e.Position), record.EncodeJournalEntry(e)))
		}
		for _, end := range c.Ends {
			// A peer that was restored from a backup may have forgotten how far it got.
			if known, unknown := j.peerEnd(tx, end.Instance); unknown != nil || known.Seq <= end.Seq {
				err = errors.Join(err, put(tx.Bucket(peerEndBucket), runKey(end.Instance), record.EncodeJournalEntry(record.JournalEntry{Previous: &end})))
			}
		}
		return err
	})
}

// CopyEnd notes, in memory only, that a run has gone on without a change of tip.
func (j *Journal) CopyEnd(end record.Point) { j.peerEnds.Store(end.Instance, end) }

func (j *Journal) peerEnd(tx *bolt.Tx, run record.Instance) (record.Point, error) {
	e, err := decodeEntry(tx.Bucket(peerEndBucket).Get(runKey(run)))
	if err != nil || e.Previous == nil {
		return record.Point{}, errors.Join(err, source.ErrNotFound)
	}
	if noted, ok := j.peerEnds.Load(run); ok && noted.(record.Point).Seq > e.Previous.Seq && noted.(record.Point).Tip == e.Previous.Tip {
		return noted.(record.Point), nil
	}
	return *e.Previous, nil
}

func decodeEntry(data []byte) (record.JournalEntry, error) {
	var m clusterv1.JournalEntry
	if err := proto.Unmarshal(data, &m); err != nil {
		return record.JournalEntry{}, err
	}
	return record.DecodeJournalEntry(&m)
}

// PeerBlock finds the block that was at a height when a peer was at a position, or gives source.ErrNotFound. If the
// copy ends before that, it finds one at a safe depth instead. It returns that block's height, and the block itself
// or, if its parents are not remembered that far down, one above it.
func (j *Journal) PeerBlock(at record.Position, height uint32) (_ uint32, block chain.BlockRef, _ error) {
	err := j.db.View(func(tx *bolt.Tx) error {
		end, err := j.peerEnd(tx, at.Instance)
		if err != nil {
			return err
		}
		if block, err = tipBefore(tx, at, height, end.Tip); err != nil {
			return err
		}
		// A replayed cursor's seq is older than its block, so the height counts too.
		if at.Seq > end.Seq || block.Height < height {
			height = max(min(height, block.Height), safeDepth) - safeDepth
			if block, err = tipBefore(tx, at, height, block); err != nil {
				return err
			}
		}
		for parents := tx.Bucket(parentBucket); block.Height > height; block.Height-- {
			parent := parents.Get(blockKey(block))
			if parent == nil {
				break
			}
			copy(block.Hash[:], parent)
		}
		return nil
	})
	return height, block, err
}

// PeerReorgs returns the reorgs of every run that has been copied.
func (j *Journal) PeerReorgs() (*clusterv1.JournalReply, error) {
	all := &clusterv1.JournalReply{}
	return all, j.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(peerReorgBucket).ForEach(func(_, data []byte) error {
			entry := &clusterv1.JournalEntry{}
			all.Entries = append(all.Entries, entry)
			return proto.Unmarshal(data, entry)
		})
	})
}

// tipBefore returns the old tip of the first reorg after a position that went below a height, or else the run's last tip.
func tipBefore(tx *bolt.Tx, at record.Position, height uint32, last chain.BlockRef) (chain.BlockRef, error) {
	c, from := tx.Bucket(peerReorgBucket).Cursor(), record.Position{Instance: at.Instance, Seq: at.Seq + 1}
	for key, data := c.Seek(positionKeyOf(from)); bytes.HasPrefix(key, runKey(at.Instance)); key, data = c.Next() {
		e, err := decodeEntry(data)
		if err != nil {
			return last, err
		}
		if e.Reorg.Fork.Height < height {
			return e.Reorg.Disconnected[0], nil
		}
	}
	return last, nil
}
