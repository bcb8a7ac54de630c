package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"iter"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestConfigIsChecked(t *testing.T) {
	servers := []string{"127.0.0.1:1"}
	for _, cfg := range []Config{
		{}, {Servers: []string{""}}, {Servers: servers, MinBackoff: -1}, {Servers: servers, MaxAttempts: -1},
		{Servers: servers, Token: "secret"}, {Servers: servers, Token: "secret\n", AllowPlaintextToken: true},
	} {
		if _, err := New(cfg); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: %v", cfg, err)
		}
	}
	c, err := New(Config{Servers: servers, Token: "secret", TLS: &tls.Config{MinVersion: tls.VersionTLS10}})
	check(t, err)
	same(t, c.cfg.TLS.MinVersion, uint16(tls.VersionTLS12))
}

func TestBackoffDoublesToItsCapWithJitter(t *testing.T) {
	c, err := New(Config{Servers: []string{"127.0.0.1:1"}})
	check(t, err)
	rapid.Check(t, func(t *rapid.T) {
		pace := redials{rapid.IntRange(1, 3).Draw(t, "servers"), c.newBackoff()}
		waits := map[time.Duration]bool{}
		for range 2 { // an event starts it again
			for failures := range rapid.IntRange(2, 200).Draw(t, "connections") {
				rounds := max(failures-1, 0) / pace.servers
				full, wait := min(500*time.Millisecond<<min(rounds, 10), 30*time.Second), pace.wait(failures)
				if waits[wait] = true; wait < full/2 || wait > full {
					t.Fatalf("waits %s after %d failures, want half to all of %s", wait, failures, full)
				}
			}
		}
		same(t, len(waits) > 2, true)
	})
}

func TestOnlySomeCodesAreRetried(t *testing.T) {
	retried := map[codes.Code]bool{
		codes.OK: true, codes.Unavailable: true, codes.DeadlineExceeded: true, codes.Aborted: true, codes.Canceled: true, codes.ResourceExhausted: true,
		codes.AlreadyExists: true, // unless the caller has named the session
	}
	for code := range codes.Unauthenticated + 1 {
		for _, live := range []bool{false, true} {
			g := startGateway(t)
			events := read(t, g.client(t).Subscribe(SubscribeOptions{}).Events)
			c := take(t, g.calls)
			if live {
				c.greet(t)
			}
			if c.end <- status.Error(code, "no"); retried[code] {
				g.accept(t).block(head + 1)
				expect(events, connected(head+1))
			} else {
				same(t, status.Code(events.failure()), code)
			}
		}
	}
}

func TestServersTakeTurnsUntilTheAttemptsAreSpent(t *testing.T) {
	a, b, connections := startGateway(t), startGateway(t), make(chan Server, 1)
	events := read(t, a.client(t, func(c *Config) {
		c.Servers, c.MaxAttempts = []string{a.addr, b.addr}, 2
		c.Token, c.AllowPlaintextToken = "secret", true
		c.OnConnect = func(s Server) { connections <- s }
	}).Subscribe(SubscribeOptions{}).Events)
	down := status.Error(codes.Unavailable, "down")

	take(t, a.calls).end <- down
	c := b.accept(t)
	same(t, metadata.ValueFromIncomingContext(c.Context(), "authorization"), []string{"Bearer secret"})
	same(t, take(t, connections), Server{b.addr, "1.2.3", "regtest"})
	c.send(&pb.Heartbeat{}) // which starts the count again
	c.end <- down
	take(t, a.calls).end <- down
	take(t, b.calls).end <- down
	same(t, status.Code(events.failure()), codes.Unavailable)
}

func TestFirstAttemptsAreLimitedOnlyUntilAServerAnswers(t *testing.T) {
	g, closed := startGateway(t), "127.0.0.1:0"
	servers := func(list ...string) func(*Config) {
		return func(c *Config) { c.Servers, c.MaxFirstAttempts = list, 2 }
	}
	never := read(t, g.client(t, servers(closed, closed, g.addr)).Subscribe(SubscribeOptions{}).Events)
	same(t, status.Code(never.failure()), codes.Unavailable)

	for _, live := range []bool{false, true} {
		events := read(t, g.client(t, servers(g.addr, closed, closed)).Subscribe(SubscribeOptions{}).Events)
		c := take(t, g.calls)
		if live {
			c.greet(t)
		}
		c.end <- status.Error(codes.Unavailable, "not ready")
		g.accept(t).block(head + 1)
		expect(events, connected(head+1))
	}
}

func TestASilentStreamIsGivenUp(t *testing.T) {
	g := startGateway(t)
	read(t, g.client(t, func(c *Config) { c.SilenceLimit = 100 * time.Millisecond }).Subscribe(SubscribeOptions{}).Events)
	take(t, take(t, g.calls).Context().Done()) // one that never sends its headers
	take(t, g.accept(t).Context().Done())
	take(t, g.calls)
}

func TestTheCallersContextEndsTheStream(t *testing.T) {
	g := startGateway(t)
	ctx, cancel := context.WithCancel(t.Context())
	s := g.client(t, func(c *Config) { c.MinBackoff, c.MaxBackoff = time.Hour, time.Hour }).Subscribe(SubscribeOptions{})
	events := read(t, func(context.Context) iter.Seq2[Event, error] { return s.Events(ctx) })
	g.accept(t).end <- nil
	cancel()
	same(t, events.failure(), context.Canceled)
}

func TestVersionCheck(t *testing.T) {
	for _, c := range []struct {
		version, schema string
		allowOld, fails bool
		warnings        int
	}{
		{version: "0.6.0", schema: "1"}, {version: "0.10"}, {version: "1.0.0-rc1+build"},
		{version: "0.5.9-pre", warnings: 1}, {version: "", warnings: 1}, {version: "new", warnings: 1},
		{version: "0.4.0", fails: true}, {version: "0.4.0", allowOld: true, warnings: 1},
		{version: "0.6.1", schema: "2", allowOld: true, fails: true},
	} {
		var log bytes.Buffer
		g := startGateway(t)
		events := read(t, g.client(t, func(cfg *Config) {
			cfg.AllowOldServer, cfg.Logger = c.allowOld, slog.New(slog.NewTextHandler(&log, nil))
		}).Subscribe(SubscribeOptions{}).Events)
		for _, end := range []error{nil, status.Error(codes.Internal, "enough")} {
			stream := take(t, g.calls)
			check(t, stream.SendHeader(metadata.Pairs("satd-version", c.version, "satd-events-schema", c.schema)))
			if stream.end <- end; c.fails {
				break
			}
		}
		err := events.failure()
		if errors.Is(err, ErrIncompatible) != c.fails || strings.Count(log.String(), "older protocol") != c.warnings {
			t.Errorf("%+v: %v, with the log\n%s", c, err, &log)
		}
	}
}

func TestWatchesNeedAServerThatAcknowledges(t *testing.T) {
	g := startGateway(t)
	events := read(t, g.client(t).Watch(WatchOptions{}).Events)
	check(t, take(t, g.calls).SendHeader(metadata.Pairs("satd-version", "0.6.1")))
	same(t, errors.Is(events.failure(), ErrIncompatible), true)
}

func TestHeartbeatsAreSparseUnlessTheyAreShownOrPatienceIsShort(t *testing.T) {
	for _, c := range []struct {
		categories Categories
		limit      time.Duration
		want       []string
	}{{0, 0, []string{"sparse"}}, {CategoryHeartbeat, 0, nil}, {0, sparseSilence - 1, nil}} {
		g := startGateway(t)
		read(t, g.client(t, func(cfg *Config) { cfg.SilenceLimit = c.limit }).Subscribe(SubscribeOptions{Categories: c.categories}).Events)
		same(t, metadata.ValueFromIncomingContext(g.accept(t).Context(), "satcast-heartbeats"), c.want)
	}
}
