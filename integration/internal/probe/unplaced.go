package probe

import pb "github.com/satcast/satcast/proto/satd/events/v1"

// unplaced reads that key of an Ack, which most lack.
func (o object) unplaced() *pb.Unplaced {
	if !o.has("unplaced") {
		return nil
	}
	o = o.child("unplaced")
	m := &pb.Unplaced{Reason: enum[pb.Unplaced_Reason](o, "reason", "", pb.Unplaced_Reason_value), Count: o.u32("count"), RecentBlocks: o.u32("recent_blocks")}
	for _, txid := range o.hexes("txids") {
		m.Txids = append(m.Txids, reversed(txid))
	}
	return m
}
