// Package replica keeps a replica by the four rules of assured delivery, and checks it against the
// node. It shares no matching code with the server.
package replica

import (
	"maps"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Replica is what an assured client has stored. The zero value is empty.
type Replica struct {
	// Cursor and Live are those of the last Checkpoint.
	Cursor *pb.Cursor
	Live   bool

	confirmed, unconfirmed entries
	// pending is applied at the next Checkpoint, unless its stream ends first.
	pending []*pb.NodeEvent
}

// Replay returns the replica of a client that has read these events.
func Replay(events []*pb.NodeEvent) *Replica {
	l := new(Replica)
	for _, e := range events {
		l.Read(e)
	}
	return l
}

// Read takes the next event of any of the client's streams, and reports whether it was a Checkpoint.
func (l *Replica) Read(e *pb.NodeEvent) bool {
	switch {
	case e.GetSetCursorResult().GetAccepted() != nil:
		l.pending = nil // That is from a stream that ended, or from before this one was assured.
	case e.GetCheckpoint() != nil:
		l.commit()
		l.Cursor, l.Live = e.Cursor, e.GetCheckpoint().Live
		return true
	default:
		l.pending = append(l.pending, e)
	}
	return false
}

func (l *Replica) commit() {
	if l.confirmed == nil {
		l.confirmed, l.unconfirmed = entries{}, entries{}
	}
	for _, e := range l.pending {
		switch m, confirmed, isMatch := matchOf(e); {
		case e.GetRewound() != nil:
			maps.DeleteFunc(l.confirmed, func(x entry, _ bool) bool { return x.block.Height > e.Cursor.GetHeight() })
			clear(l.unconfirmed)
		case isMatch && confirmed:
			l.confirmed[entry{m, blockOf(e.Cursor)}] = true
			delete(l.unconfirmed, entry{match: m})
		case isMatch:
			l.unconfirmed[entry{match: m}] = true
		case e.GetMatchRetracted() != nil:
			maps.DeleteFunc(l.unconfirmed, func(x entry, _ bool) bool { return x.tx == hash(e.GetMatchRetracted().Txid) })
		}
	}
	l.pending = nil
}

// Awaits reports whether the replica has an unconfirmed match of a transaction.
func (l *Replica) Awaits(tx chainhash.Hash) bool {
	for x := range l.unconfirmed {
		if x.tx == tx {
			return true
		}
	}
	return false
}

func blockOf(c *pb.Cursor) chain.BlockRef {
	return chain.BlockRef{Hash: hash(c.GetBlockHash()), Height: c.GetHeight()}
}

func hash(b []byte) (h chainhash.Hash) {
	copy(h[:], b)
	return h
}
