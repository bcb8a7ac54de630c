package bus

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/internal/awake"
)

const (
	surveyInterval = 500 * time.Millisecond
	// steadySurveys is how many surveys in a row must favour another server before a working
	// connection is given up. Copies of the log do not stop and start at quite the same moment.
	steadySurveys = 3
)

// candidate is one of several servers that a role may use, watched over a connection of its own.
type candidate struct {
	url   *url.URL
	nats  *nats.Conn
	js    jetstream.JetStream
	clock *awake.Clock
	moved atomic.Pointer[awake.Time] // when its log was last seen to grow
}

// choose keeps the connection on the first server whose log is moving, until ctx ends.
//
// A gateway hears only the shards on its own server. They all apply this rule to the same list,
// and so end up together without having to agree on anything.
func (c *Conn) choose(ctx context.Context, candidates []*candidate) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for _, server := range candidates {
		watchers.Go(func() { server.watch(ctx) })
	}

	current, favoured := candidates[0], 0
	every(ctx, surveyInterval, func() {
		connected := c.nats.IsConnected()
		i := slices.IndexFunc(candidates, (*candidate).live)
		if i < 0 && !connected {
			i = slices.IndexFunc(candidates, func(s *candidate) bool { return s.nats.IsConnected() })
		}
		if i < 0 || candidates[i] == current {
			favoured = 0
			return
		}
		if favoured++; connected && favoured < steadySurveys {
			return
		}
		current, favoured = candidates[i], 0
		c.log.Info("moving to another bus server", "server", current.url.Host)
		// These fail only on a closed connection.
		_ = c.nats.SetServerPool([]string{current.url.String()})
		_ = c.nats.ForceReconnect()
	})
}

func (s *candidate) live() bool {
	moved := s.moved.Load()
	return moved != nil && s.clock.Since(*moved) < silenceLimit && s.nats.IsConnected()
}

func (s *candidate) watch(ctx context.Context) {
	type end struct {
		stream string
		offset uint64
	}
	var last end
	every(ctx, surveyInterval, func() {
		ctx, cancel := context.WithTimeout(ctx, silenceLimit)
		defer cancel()
		// A server has one stream. If it does not answer, its log has not been seen to move.
		for info := range s.js.ListStreams(ctx).Info() {
			if now := (end{info.Config.Name, info.State.LastSeq}); now != last {
				if last.stream != "" {
					s.moved.Store(new(s.clock.Now()))
				}
				last = now
			}
		}
	})
}

// every calls f at each interval until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f()
		}
	}
}
