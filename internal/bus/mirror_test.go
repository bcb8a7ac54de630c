package bus_test

import (
	"context"
	"errors"
	"net"
	"os"
	"testing"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func startHub(t *testing.T, logBytes int64) *bustest.Bus {
	return bustest.StartWith(t, bus.ServerConfig{Dir: t.TempDir(), LogBytes: logBytes, LeafAddr: "127.0.0.1:0"})
}

// startRelay calls copied, on the mirror's goroutine, after each chunk.
func startRelay(t *testing.T, hub *bustest.Bus, cfg bus.ServerConfig, copied func(int)) *bustest.Bus {
	return startRelayOf(t, hub.Server.LeafAddr(), cfg, copied)
}

func startRelayOf(t *testing.T, upstream net.Addr, cfg bus.ServerConfig, copied func(int)) *bustest.Bus {
	relay := bustest.StartWith(t, cfg)
	join(t, relay, copied, upstream)
	return relay
}

func join(t *testing.T, relay *bustest.Bus, copied func(int), hubs ...net.Addr) *bus.Upstream {
	var cfg bus.UpstreamConfig
	for _, hub := range hubs {
		cfg.URLs = append(cfg.URLs, hub.String())
	}
	upstream, err := relay.Server.Upstream(relay.Conn, cfg)
	bustest.Check(t, err)
	t.Cleanup(upstream.Close)
	bustest.Go(t, func(ctx context.Context) {
		if err := upstream.Run(ctx, copied); err != nil {
			t.Error(err)
		}
	})
	return upstream
}

func TestMirrorStartsWithTheRecentPastAndFollowsEachRun(t *testing.T) {
	t.Parallel()
	hub := startHub(t, 64*megabyte)
	log := hub.StartLog(t)
	past := []*record.Record{log.Append(), log.Append(bigTx(3 * megabyte)), log.Append()}
	relay := startRelay(t, hub, bus.ServerConfig{Dir: t.TempDir(), LogBytes: 64 * megabyte}, func(int) {})
	f := follow(t, relay.Conn)
	f.wantBegin(t, log.End)
	f.wantRecords(t, log.Append())
	got, err := read(t.Context(), relay.Conn, 0, 3)
	bustest.Check(t, err)
	wantRecords(t, got, past)

	log.NewRun()
	start := log.End
	start.Unsynced = record.Starting
	backlog := log.Append()
	f.wantBegin(t, start)
	f.wantRecords(t, backlog, log.Append())
}

func TestReadersSeeAGapThatTheMirrorCopiedOver(t *testing.T) {
	t.Parallel()
	hub := startHub(t, 2*megabyte)
	log := hub.StartLog(t)
	flooded := make(chan struct{})
	relay := startRelay(t, hub, bus.ServerConfig{Dir: t.TempDir(), LogBytes: 64 * megabyte}, func(int) {
		select {
		case <-flooded:
		case <-t.Context().Done():
		}
	})
	f := follow(t, relay.Conn)
	f.wantBegin(t, log.End)
	f.wantRecords(t, log.Append())

	// The mirror stands still while more than it has asked for, and than the hub keeps, goes by.
	var flood []*record.Record
	for range 32 {
		flood = append(flood, log.Append(bigTx(megabyte/4)))
	}
	close(flooded)
	for _, want := range flood {
		got := bustest.Receive(t, f.calls)
		if got.record == nil {
			if got.start.Point != log.End {
				t.Fatalf("began again at %+v, want the head", got.start)
			}
			f.wantRecords(t, log.Append())
			return
		}
		if got.record.End != want.End {
			t.Fatalf("got the record that ends at %d, want %d or a new beginning", got.record.End.Seq, want.End.Seq)
		}
	}
	t.Fatal("the mirror never fell off the hub's log")
}

func TestMirrorRebuildsACopyThatWasDeletedInUse(t *testing.T) {
	t.Parallel()
	hub, dir := startHub(t, 64*megabyte), t.TempDir()
	log := hub.StartLog(t)
	f := follow(t, startRelay(t, hub, bus.ServerConfig{Dir: dir, LogBytes: 16 * megabyte}, func(int) {}).Conn)
	f.wantBegin(t, log.End)
	f.wantRecords(t, log.Append())

	// The loss shows when the store needs its next file.
	bustest.Check(t, os.RemoveAll(dir))
	for range 12 {
		f.wantRecords(t, log.Append(bigTx(megabyte)))
	}
	if _, err := os.Stat(dir); err != nil {
		t.Errorf("the copy was not made again: %v", err)
	}
}

func TestANewRunReplacesALogThatWasDeletedInUse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := bustest.StartWith(t, bus.ServerConfig{Dir: dir, LogBytes: 4 * megabyte})
	log := b.StartLog(t)
	f := follow(t, b.Conn)
	f.wantBegin(t, log.End)

	bustest.Check(t, os.RemoveAll(dir))
	bustest.Await(t, "a write to fail", func() bool {
		return log.Writer.Append(t.Context(), []*record.Record{log.Next(bigTx(megabyte))}) != nil
	})
	log.NewRun()
	first := log.Append()
	for begun := false; !begun; { // past what was written before the failure
		begun = bustest.Receive(t, f.calls).record == nil
	}
	f.wantRecords(t, first)
}

func TestLosingTheHubEndsARegionsQuestions(t *testing.T) {
	t.Parallel()
	hub := startHub(t, megabyte)
	asked := make(chan struct{}, 1)
	bustest.Go(t, func(ctx context.Context) {
		_ = bus.Journal.Serve(ctx, hub.Conn, 1, func(ctx context.Context, _ *clusterv1.JournalRequest) (*clusterv1.JournalReply, error) {
			asked <- struct{}{}
			<-ctx.Done()
			return nil, ctx.Err()
		})
	})
	log := hub.StartLog(t)
	relay := startRelay(t, hub, bus.ServerConfig{Dir: t.TempDir(), LogBytes: megabyte}, func(int) {})
	follow(t, relay.Conn).wantBegin(t, log.End)

	failure := make(chan error, 1)
	bustest.Go(t, func(ctx context.Context) {
		_, err := bus.Journal.Call(ctx, relay.Conn, &clusterv1.JournalRequest{})
		failure <- err
	})
	bustest.Receive(t, asked)
	hub.Server.Close()
	if err := bustest.Receive(t, failure); !errors.Is(err, bus.ErrNoHistory) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a failure before the timeout", err)
	}
}
