package client

import (
	"testing"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// ackUnplaced returns the event that its Ack should become.
func (c *call) ackUnplaced(id uint64, n uint32) Event {
	c.send(&pb.Ack{RequestId: id, Applied: true, Unplaced: &pb.Unplaced{
		Reason: pb.Unplaced_INDEX_BUILDING, Txids: [][]byte{raw(n)}, Count: 1, RecentBlocks: 144,
	}})
	return &Unplaced{Txids: []Hash{hash(n)}, Count: 1, Reason: UnplacedIndexBuilding, RecentBlocks: 144}
}

func TestAnUnplacedAlarmIsReportedAndKept(t *testing.T) {
	w, add := startWatch(t, WatchOptions{}), &pb.AddTransactions{Txids: [][]byte{raw(1)}, MinDepths: []uint32{6}}
	check(t, w.Add(DepthAlarm{Txid: hash(1), Depth: 6}))
	expect(w.events, w.ackUnplaced(w.expect(add), 1), &Synced{})
	w.reconnect(add)
}

func TestFindMinedReportsWhatIsUnplaced(t *testing.T) {
	a := startAssured(t, AssureOptions{FindMined: true}, Transaction{Txid: hash(1)})
	a.apply(&pb.AddTransactions{Txids: [][]byte{raw(1)}})
	id := a.expect(&pb.Assure{FindMined: true})
	a.send(&pb.CursorAccepted{})
	unplaced := a.ackUnplaced(id, 1)
	a.sendAt(at(head), &pb.Rewound{})
	a.checkpoint(head)
	a.batch(head, true, unplaced, &Rewound{Height: head})
}
