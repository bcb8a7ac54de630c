package client

import (
	"context"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// ackUnplaced returns the event that its Ack should become.
func (c *call) ackUnplaced(id uint64, n uint32) Event {
	c.send(&pb.Ack{RequestId: id, Applied: true, Unplaced: &pb.Unplaced{
		Reason: pb.Unplaced_INDEX_BUILDING, Txids: [][]byte{raw(n)}, Count: 1, RecentBlocks: 144,
	}})
	return &Unplaced{Txids: []Hash{hash(n)}, Count: 1, Reason: UnplacedIndexBuilding, RecentBlocks: 144}
}

func TestUnplacedAlarmsAreReportedAndKept(t *testing.T) {
	w := startWatch(t, WatchOptions{})
	check(t, w.Add(DepthAlarm{Txid: hash(1), Depth: 1}, DepthAlarm{Txid: hash(2), Depth: 2}))
	var adds []proto.Message
	for n := uint32(1); n <= 2; n++ {
		adds = append(adds, &pb.AddTransactions{Txids: [][]byte{raw(n)}, MinDepths: []uint32{n}})
		w.ackUnplaced(w.expect(adds[n-1]), n)
	}
	got := *w.events.next().(*Synced).Unplaced
	same(t, bare(&got)[0], Event(&Unplaced{Txids: []Hash{hash(1), hash(2)}, Count: 2, Reason: UnplacedIndexBuilding, RecentBlocks: 144}))
	w.add(script(1), addScript(1)) // whose Synced has none
	w.reconnect(append([]proto.Message{addScript(1)}, adds...)...)
}

func TestAReloadReportsWhatIsUnplaced(t *testing.T) {
	w := startWatch(t, WatchOptions{Load: func(context.Context) ([]Item, error) { return nil, nil }})
	check(t, w.Reload())
	want := w.ackUnplaced(take(t, w.controls).RequestId, 1)
	got := *w.events.next().(*Reloaded).Unplaced
	same(t, bare(&got)[0], want)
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
