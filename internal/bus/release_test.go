package bus_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/logtest"
	"github.com/satcast/satcast/internal/version"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// otherRelease is a role that this build must not work with.
type otherRelease struct {
	*nats.Conn
	header nats.Header
	name   string
}

func forOtherReleases(t *testing.T, test func(*testing.T, *bustest.Bus, otherRelease)) {
	t.Parallel()
	sameVersion := version.Satcast + " (bus 0)"
	for name, header := range map[string]nats.Header{
		"an earlier release (bus 1)": nil,
		"99.0.0 (bus 99)":            {"Satcast-Release": {"99.0.0 (bus 99)"}},
		sameVersion:                  {"Satcast-Release": {sameVersion}},
	} {
		t.Run(name, func(t *testing.T) {
			b := bustest.Start(t, megabyte)
			nc, err := nats.Connect(b.Server.Addr().String())
			bustest.Check(t, err)
			defer nc.Close()
			test(t, b, otherRelease{nc, header, name})
		})
	}
}

func wantMismatch(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range append(parts, "run the same release in every role") {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func TestAPublisherOfAnotherReleaseIsNotBelieved(t *testing.T) {
	forOtherReleases(t, func(t *testing.T, b *bustest.Bus, other otherRelease) {
		sub, err := other.Subscribe("satcast.v1.history.hashes", func(msg *nats.Msg) {
			_ = msg.RespondMsg(&nats.Msg{Header: other.header}) // a failure shows in the call
		})
		bustest.Check(t, errors.Join(err, other.Flush()))
		var log logtest.Log
		conn, err := bus.Dial(bus.ClientConfig{Bus: []string{"nats://" + b.Server.Addr().String()}}, log.Logger())
		bustest.Check(t, err)
		defer conn.Close()

		for range 3 {
			_, err = ask(t, conn, 0)
		}
		for _, got := range []any{err, conn.Ready(), &log} {
			wantMismatch(t, got, "a publisher runs "+other.name, "this role runs "+version.Satcast+" (bus ")
		}
		if log.Count("mixed releases") != 1 {
			t.Errorf("want one line in:\n%s", &log)
		}

		bustest.Check(t, errors.Join(sub.Unsubscribe(), other.Flush()))
		serve(t, b, func(context.Context, uint32) ([]byte, error) { return nil, nil })
		_, err = ask(t, conn, 0)
		bustest.Check(t, errors.Join(err, conn.Ready()))
	})
}

func TestARoleOfAnotherReleaseGetsNoAnswer(t *testing.T) {
	forOtherReleases(t, func(t *testing.T, b *bustest.Bus, other otherRelease) {
		serve(t, b, func(context.Context, uint32) ([]byte, error) { return nil, nil })
		reply, err := other.RequestMsgWithContext(t.Context(), &nats.Msg{Subject: "satcast.v1.history.hashes", Header: other.header})
		bustest.Check(t, err)
		if reply.Header.Get("Satcast-Error") == "" {
			t.Fatalf("got an answer: %q", reply.Data)
		}
		wantMismatch(t, string(reply.Data), "a publisher runs "+version.Satcast+" (bus ", "this role runs "+other.name)
		bustest.Check(t, b.Conn.Ready())
	})
}

func TestAShardOfAnotherReleaseIsIgnored(t *testing.T) {
	forOtherReleases(t, func(t *testing.T, b *bustest.Bus, other otherRelease) {
		listener, err := bus.Announcements.Listen(b.Conn)
		bustest.Check(t, err)
		heard := make(chan string)
		bustest.Go(t, func(ctx context.Context) {
			listener.Run(ctx, func(a *clusterv1.Announcement) { bustest.Send(ctx, heard, a.ShardId) })
		})
		hearOurs := func() {
			t.Helper()
			bus.Announcements.Send(b.Conn, &clusterv1.Announcement{ShardId: "ours"})
			if id := bustest.Receive(t, heard); id != "ours" {
				t.Fatalf("heard %q", id)
			}
		}
		hearOurs()
		bustest.Check(t, b.Conn.IgnoredShard())

		data, err := proto.Marshal(&clusterv1.Announcement{ShardId: "theirs"})
		bustest.Check(t, err)
		bustest.Check(t, errors.Join(other.PublishMsg(&nats.Msg{Subject: "satcast.v1.region.shards", Header: other.header, Data: data}), other.Flush()))
		hearOurs()
		wantMismatch(t, b.Conn.IgnoredShard(), "a shard runs "+other.name)
		bustest.Check(t, b.Conn.Ready())
	})
}
