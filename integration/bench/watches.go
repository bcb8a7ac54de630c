package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	usualWatches = 10_000_000
	// exchanges is how many streams share those watches.
	exchanges = 20
	// addSize is how many scripts go in one AddScripts.
	addSize = 10_000
	// ringBlocks fill a gateway's store of recent records. Until then each block takes memory that the process has never had.
	ringBlocks = 50
	// usualPaid is how many of the watched scripts a block pays.
	usualPaid = 500
)

// madeUp returns scripthashes that no block has. Each seed gives others.
func madeUp(seed, n int) [][]byte {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], uint64(seed)+1)
	all := make([]byte, n*len(chain.ScriptHash{}))
	_, _ = rand.NewChaCha8(key).Read(all) // It cannot fail.
	return slices.Collect(slices.Chunk(all, len(chain.ScriptHash{})))
}

func (t *trial) openWatch(r *region) *probe.Stream {
	return probe.Client{Transport: probe.Watch}.Open(t, r.gateway.Endpoint, probe.Request{Categories: probe.Muted})
}

// add sends all the scripts without waiting, and returns at the last Ack.
func (t *trial) add(s *probe.Stream, scripts [][]byte) {
	var sent uint64
	for part := range slices.Chunk(scripts, addSize) {
		sent++
		s.Send(t, probe.Control(&pb.AddScripts{Scripthashes: part}, sent))
	}
	for id := range sent {
		s.Expect(t, &pb.Ack{RequestId: id + 1, Applied: true})
	}
}

// watched is a region with many watches, of which a block pays a few.
type watched struct {
	*region
	streams []*probe.Stream
	paid    []payment // the first stream's
}

// watch spreads n scripts over the exchanges, and waits until the shards have them.
func (t *trial) watch(r *region, n int, paid []payment) *watched {
	w := &watched{region: r, paid: paid}
	for i := range exchanges {
		scripts := madeUp(i, (n+i)/exchanges)
		for j := 0; i == 0 && j < len(paid); j++ {
			scripts[j] = paid[j].script[:]
		}
		w.streams = append(w.streams, t.openWatch(r))
		t.add(w.streams[i], scripts)
	}
	t.awaitKeys(r, n)
	return w
}

func (t *trial) awaitKeys(r *region, n int) {
	r.gateway.Await(t, fmt.Sprint("the shards to hold ", n, " keys"), func() bool {
		var keys float64
		for _, shard := range r.shards {
			keys += shard.Metric(t, "satcast_shard_keys")
		}
		return keys == float64(n)
	})
}

// confirm feeds a block and reads its matches.
func (t *trial) confirm(w *watched, b *block) {
	t.feed(w.region, b)
	t.expectMatches(w.streams[0], w.paid)
}

func (t *trial) expectMatches(s *probe.Stream, paid []payment) {
	for _, p := range paid {
		e := s.Next(t)
		if m := e.GetScriptMatched(); !bytes.Equal(m.GetScripthash(), p.script[:]) || !bytes.Equal(m.GetTxid(), p.txid[:]) {
			t.Fatalf("got %s, want the payment in %s", probe.Describe(e), p.txid)
		}
	}
}

// match takes the shard's time from its own metric.
func match(t *trial) float64 {
	b, n := t.fullBlock(), t.scaled(usualWatches)
	w := t.watch(t.startRegion(1, fixture...), n, t.payments(b, t.capped(usualPaid)))
	ours := contender{"satcast", func() float64 {
		const spent = "satcast_shard_match_seconds_sum"
		before := w.shards[0].Metric(t, spent)
		t.confirm(w, b)
		return (w.shards[0].Metric(t, spent) - before) * 1000
	}}

	watchers, scripts := map[chain.ScriptHash]uint32{}, t.scripts(b)
	for i, p := range w.paid {
		watchers[p.script] = uint32(i)
	}
	for i, script := range madeUp(0, n-len(w.paid)) {
		watchers[chain.ScriptHash(script)] = uint32(i)
	}
	theirs := contender{"map", func() float64 {
		hits, began := 0, time.Now()
		for _, script := range scripts {
			if _, found := watchers[script]; found {
				hits++
			}
		}
		took := time.Since(began)
		if hits != len(w.paid) {
			t.Fatalf("the map found %d scripts, want %d", hits, len(w.paid))
		}
		return took.Seconds() * 1000
	}}
	return t.ratio("ms a block", t.afterOtherWork(theirs), t.afterOtherWork(ours), t.afterOtherWork(t.bareReads(scripts, n)))
}

// bareReads is a floor for any index: it reads one word for each script, from an array as large as the
// shard's filters, and does nothing else.
func (t *trial) bareReads(scripts []chain.ScriptHash, watches int) contender {
	words, places := slices.Repeat([]int{1}, 1+watches*3/2/8), make([]int, len(scripts))
	for i, script := range scripts {
		places[i] = int(binary.BigEndian.Uint32(script[:])) % len(words)
	}
	return contender{"bare reads", func() float64 {
		sum, began := 0, time.Now()
		for _, i := range places {
			sum += words[i]
		}
		took := time.Since(began)
		if sum != len(places) {
			t.Fatalf("made %d reads, want %d", sum, len(places))
		}
		return took.Seconds() * 1000
	}}
}

// afterOtherWork first pushes the last round out of the processor's caches, as the minutes between two blocks do.
func (t *trial) afterOtherWork(c contender) contender {
	scratch := make([]uint64, t.capped(32<<20))
	return contender{c.name, func() float64 {
		for i := range scratch {
			scratch[i]++
		}
		return c.measure()
	}}
}
