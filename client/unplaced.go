package client

import pb "github.com/satcast/satcast/proto/satd/events/v1"

// maxUnplaced is how many txids an Unplaced names.
const maxUnplaced = 10_000

// Unplaced says that the server cannot tell whether some watched transactions are confirmed: they are
// not in its mempool, and it could not search the whole chain. They are still watched, and the server
// looks again when it can look further. It may come again on each connection.
//
// A [Watch] has it in [Synced] and [Reloaded], for a [DepthAlarm] or a [Transaction] with CloseAt.
// With [AssureOptions.FindMined] it is an event of a [Batch].
type Unplaced struct {
	envelope
	Txids  []Hash // the first 10,000 of Count
	Count  uint32
	Reason UnplacedReason
	// RecentBlocks is how many of the chain's last blocks the server searches without an index.
	RecentBlocks uint32
}

// UnplacedReason says why a search was incomplete. It is the protocol's name in lower case, and more may be added.
type UnplacedReason string

// The reasons for an [Unplaced].
const (
	UnplacedNoIndex       UnplacedReason = "no_index"       // the node has no transaction index
	UnplacedIndexBuilding UnplacedReason = "index_building" // it is still building one
	UnplacedSearching     UnplacedReason = "searching"      // the recent blocks or the mempool could not all be read yet
)

// unplaced returns nil unless the message is an Ack that has one.
func (d *decoder) unplaced(msg *pb.NodeEvent) *Unplaced {
	m := msg.GetAck().GetUnplaced()
	if m == nil {
		return nil
	}
	return &Unplaced{envelope{msg}, each(m.Txids, d.hash), m.Count, UnplacedReason(enumName(m.Reason, "")), m.RecentBlocks}
}

// after adds the transactions of an earlier one, which may be nil.
func (u *Unplaced) after(earlier *Unplaced) *Unplaced {
	if earlier != nil {
		u.Txids, u.Count = append(earlier.Txids, u.Txids...), earlier.Count+u.Count
		u.Txids = u.Txids[:min(len(u.Txids), maxUnplaced)]
	}
	return u
}
