package client

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func (c *call) resumesFrom(height uint32) {
	c.t.Helper()
	same(c.t, cursorOf(c.request.FromCursor), *at(height))
}

func TestSubscriptionResumesFromItsStartAndThenFromItsLastCursor(t *testing.T) {
	g := startGateway(t)
	events := read(t, g.client(t).Subscribe(SubscribeOptions{}).Events)
	c := g.accept(t)
	same(t, c.request.FromCursor == nil, true)
	c.end <- nil

	c = g.accept(t)
	c.resumesFrom(head)
	c.block(head + 1)
	c.end <- nil
	g.accept(t).resumesFrom(head + 1)
	expect(events, connected(head+1))
}

func TestCategoriesThatTheSDKAsksForItselfAreHidden(t *testing.T) {
	g := startGateway(t)
	s := g.client(t).Subscribe(SubscribeOptions{Categories: CategoryMempool})
	events := read(t, s.Events)
	c := g.accept(t)
	same(t, Categories(c.request.Categories), CategoryMempool|CategoryChain|CategoryHeartbeat)
	c.send(&pb.Heartbeat{})
	c.block(head + 1)
	check(t, c.SendMsg(&pb.NodeEvent{}))
	expect(events, &Unknown{})
	cursor, _ := s.Cursor()
	same(t, cursor, *at(head + 1))
}

func TestLag(t *testing.T) {
	lagged := &pb.Lagged{DroppedCount: 3, ResumeCursor: at(head - 1).message()}
	t.Run("is repaired", func(t *testing.T) {
		g := startGateway(t)
		events := read(t, g.client(t).Subscribe(SubscribeOptions{}).Events)
		c := g.accept(t)
		c.send(lagged)
		c.block(head + 5)
		c = g.accept(t)
		c.resumesFrom(head - 1)
		c.block(head)
		expect(events, connected(head))
	})
	t.Run("is reported on request", func(t *testing.T) {
		g := startGateway(t)
		events := read(t, g.client(t).Subscribe(SubscribeOptions{ReportLag: true}).Events)
		g.accept(t).send(lagged)
		expect(events, &Lagged{Dropped: 3, From: *at(head - 1)})
	})
}

func TestBlocksThatAReplayLeavesOutAreAGap(t *testing.T) {
	g := startGateway(t)
	events := read(t, g.client(t).Subscribe(SubscribeOptions{From: at(5)}).Events)
	c := g.accept(t)
	c.block(7)
	c.block(8)
	c.block(3)
	expect(events, &Gap{From: 6, To: 6}, connected(7), connected(8), connected(3))
}

func TestCursorIsStoredOnlyOnceItsEventIsDealtWith(t *testing.T) {
	g, file := startGateway(t), CursorFile(filepath.Join(t.TempDir(), "cursor"))
	check(t, file.Save(t.Context(), *at(5)))
	stored := func() uint32 {
		c, err := file.Load(t.Context())
		check(t, err)
		return c.Height
	}
	s := g.client(t).Subscribe(SubscribeOptions{From: at(2), Store: file})
	check(t, s.Commit(t.Context()))
	go func() {
		c := <-g.calls
		c.greet(t)
		c.block(c.request.FromCursor.Height + 1)
		c.block(c.request.FromCursor.Height + 2)
	}()
	var during []uint32
	for _, err := range s.Events(t.Context()) {
		check(t, err)
		if during = append(during, stored()); len(during) == 2 {
			break
		}
	}
	same(t, append(during, stored()), []uint32{5, 6, 6})
	check(t, s.Commit(t.Context()))
	same(t, stored(), uint32(7))
	same(t, read(t, s.Events).failure(), errReused)
}

// remoteStore fails as a store behind gRPC would.
type remoteStore struct{}

var errRemote = status.Error(codes.Unavailable, "the database is down")

func (remoteStore) Load(context.Context) (*Cursor, error) { return nil, nil }
func (remoteStore) Save(context.Context, Cursor) error    { return errRemote }

func TestAFailingStoreEndsTheStream(t *testing.T) {
	g := startGateway(t)
	events := read(t, g.client(t).Subscribe(SubscribeOptions{Store: remoteStore{}}).Events)
	g.accept(t).send(&pb.Heartbeat{})
	same(t, errors.Is(events.failure(), errRemote), true)

	damaged := filepath.Join(t.TempDir(), "cursor")
	check(t, os.WriteFile(damaged, nil, 0o600))
	events = read(t, g.client(t).Subscribe(SubscribeOptions{Store: CursorFile(damaged)}).Events)
	same(t, errors.Is(events.failure(), errCursorText), true)
}
