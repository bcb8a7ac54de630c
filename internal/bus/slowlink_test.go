package bus_test

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const megabit = 1_000_000 / 8

// far is the other end of a link from a hub.
type far struct {
	hub  *bustest.Bus
	log  *bustest.Log
	link *proxy
	conn *bus.Conn
	// relay is nil if conn crosses the link itself.
	relay *bus.Server
}

func startFar(t *testing.T, relayed bool) far {
	f := far{hub: startHub(t, 64*megabyte)}
	f.log = f.hub.StartLog(t)
	if !relayed {
		f.conn, f.link = dialThroughProxy(t, f.hub)
		return f
	}
	f.link = startProxy(t, f.hub.Server.LeafAddr())
	relay := startRelayOf(t, f.link.addr, bus.ServerConfig{Dir: t.TempDir(), LogBytes: 64 * megabyte}, func(int) {})
	f.conn, f.relay = relay.Conn, relay.Server
	return f
}

func forBothKindsOfLink(t *testing.T, test func(t *testing.T, relayed bool)) {
	t.Parallel()
	for name, relayed := range map[string]bool{"a role's": false, "a relay's": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, relayed)
		})
	}
}

func (p *proxy) wantUnbroken(t *testing.T) {
	t.Helper()
	if n := p.connections.Load(); n != 1 {
		t.Fatalf("the link was made %d times", n)
	}
}

func TestTheLogPassesThreeGatewaysBlockReads(t *testing.T) {
	t.Parallel()
	const gateways, reads = 3, 4
	f, block := startFar(t, true), bigTx(5*megabyte).Raw
	serve(t, f.hub, func(context.Context, uint32) ([]byte, error) { return block, nil })
	reader := follow(t, f.conn)
	reader.wantBegin(t, f.log.End)
	reader.wantRecords(t, f.log.Append())

	f.link.bytesPerSecond.Store(100 * megabit)
	var calls sync.WaitGroup
	defer calls.Wait()
	for range gateways {
		conn := dial(t, f.relay.Addr(), "")
		for range reads {
			calls.Go(func() {
				if got, err := ask(t, conn, 0); err != nil || !bytes.Equal(got, block) {
					t.Errorf("got %d bytes of a block: %v", len(got), err)
				}
			})
		}
	}
	total := int64(gateways * reads * len(block))
	bustest.Await(t, "the link to fill", func() bool { return f.link.carried.Load() > total/5 })
	written := f.log.Append()
	before := f.link.carried.Load()
	reader.wantRecords(t, written)
	ahead := f.link.carried.Load() - before
	if t.Logf("%d of the replies' %d bytes went ahead of a record", ahead, total); ahead > total/4 {
		t.Error("the log waits behind history")
	}
	calls.Wait()
	f.link.wantUnbroken(t)
}

func TestALinkThatCarriesDataIsAlive(t *testing.T) {
	forBothKindsOfLink(t, func(t *testing.T, relayed bool) {
		f := startFar(t, relayed)
		reader := follow(t, f.conn)
		reader.wantBegin(t, f.log.End)
		reader.wantRecords(t, f.log.Append())

		f.link.bytesPerSecond.Store(3 * megabit) // the pings wait over five seconds
		var records []*record.Record
		for i := range 12 {
			records = append(records, f.log.Next(bigTx(200<<10+i)))
		}
		f.log.Write(records...)
		reader.wantRecords(t, records...)
		f.link.wantUnbroken(t)
	})
}

func TestAnIdleLinkStaysAndASilentOneGoes(t *testing.T) {
	forBothKindsOfLink(t, func(t *testing.T, relayed bool) {
		const patientPings = 7
		hub := startHub(t, megabyte)
		var link *proxy
		if relayed {
			link = startProxy(t, hub.Server.LeafAddr())
			startRelayOf(t, link.addr, bus.ServerConfig{Dir: t.TempDir(), LogBytes: megabyte}, func(int) {})
		} else {
			_, link = dialThroughProxy(t, hub)
		}
		bustest.Await(t, "pings", func() bool { return link.pings.Load() > patientPings })
		link.wantUnbroken(t)

		link.silent.Store(true)
		link.pings.Store(0)
		bustest.Await(t, "a new link", func() bool { return link.connections.Load() > 1 })
		if pings := link.pings.Load(); pings > patientPings {
			t.Errorf("%d pings went unanswered first", pings)
		}
	})
}

func TestLeasesDoNotRunWhileMessagesAreHeldUp(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	conn, link := dialThroughProxy(t, b)
	listener, err := bus.Announcements.Listen(conn)
	bustest.Check(t, err)
	heard, judged := make(chan awake.Time, 1), make(chan awake.Time, 1000)
	bustest.Go(t, func(ctx context.Context) {
		listener.RunLeases(ctx, func(_ *clusterv1.Announcement, now awake.Time) { heard <- now }, func(now awake.Time) { judged <- now })
	})
	last := bustest.Receive(t, judged)

	link.silent.Store(true)
	link.pings.Store(0)
	bustest.Await(t, "over a second", func() bool { return link.pings.Load() >= 2 })
	bus.Announcements.Send(b.Conn, &clusterv1.Announcement{})
	for len(judged) > 0 {
		last = <-judged
	}
	link.silent.Store(false)
	if waited := bustest.Receive(t, heard).Sub(last); waited >= time.Second {
		t.Errorf("the wait counted as %s", waited)
	}
}
