package stream

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/lookback"
	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/router"
	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// watches joins the three that share a stream's watch-set: the editor changes it, the watcher keeps
// its keys on the shards, and the tracker tells the client what matches it.
type watches struct {
	editor  *control.Editor
	watcher *router.Watcher
	tracker *tracker.Tracker
	rescan  *runningRescan // nil if there is none
	// hitsLostThrough is the end of a stretch for which the shards have no hits to give. Up to there,
	// every transaction is matched here.
	hitsLostThrough record.Seq
}

// watching returns the stream's watches, and starts them if it has none.
func (s *Stream) watching() *watches {
	if s.watches != nil {
		return s.watches
	}
	e, w := s.engine, &watches{}
	w.editor = control.NewEditor(&e.rules, control.Client{
		Cap:     control.Cap{Entries: s.maxEntries, Soft: s.transport == WebSocket, Reached: e.caps.watchesReached[s.transport]},
		Session: s.life.session, Memory: s.life.memory, Register: s.register, CutSearch: s.cutSearch,
	})
	w.watcher = e.router.Watch(w.editor.Set().Keys(), s.heedEveryPoke)
	w.tracker = tracker.New(tracker.Ports{
		Watches: trackedWatches{w.editor, &s.firehose},
		Past:    &lookback.Past{Source: e.past, Options: s.out.options, WhileBusy: s.firehose.whileBusy, Log: e.cfg.Log},
		Mempool: e.view,
		Scanner: busyScanner{&s.firehose, e.past.Scanner},
		Out:     trackerOutput{&s.out, &s.firehose, w},
	}, s.place)
	s.watches = w
	return w
}

// maxShardLookBack is how many past transactions a shard is asked to match for an add.
const maxShardLookBack = 256

// register runs a change to the set, and tells the shards. A stream that is far behind registers from
// the head, and matches what lies between by itself. So a slow client's adds cost the shards no more
// than anyone's.
func (s *Stream) register(change func() watchset.Delta) {
	from := s.read
	head, behind := s.engine.ring.Behind(from)
	if behind > maxShardLookBack {
		from = head
	}
	s.watches.watcher.Edit(from, from != s.read, func() (added, removed []record.Fingerprint) {
		d := change()
		return d.Added, d.Removed
	})
	s.entries.Store(s.watches.editor.Set().Size().Entries)
}

// phase returns the tracker's, or Plain for a stream that has none.
func (s *Stream) phase() tracker.Phase {
	if s.watches == nil {
		return tracker.Plain
	}
	return s.watches.tracker.Phase()
}

func (w *watches) close() {
	w.watcher.Close()
	w.editor.Set().Wipe()
}

// due reports whether there is work that needs no record.
func (w *watches) due() bool { return w.tracker.Due() || w.rescan != nil && w.rescan.job.Due() }

// interest returns the categories of the records after an offset that track must be given, hit or not.
func (w *watches) interest(after record.Offset) event.Categories {
	switch {
	case w.hitsLostThrough > after.Seq, w.tracker.NeedsEveryTx():
		return event.Chain | event.Mempool
	case w.tracker.NeedsBlocks():
		return event.Chain
	}
	return 0
}

// nextStop returns how far the stream may read from an offset, which is at most limit, and the hits in
// the record that ends there. No earlier record has any.
func (w *watches) nextStop(after record.Offset, limit record.Seq) (through record.Seq, hits []uint32) {
	stop := w.watcher.Next(after)
	w.hitsLostThrough = max(w.hitsLostThrough, stop.Lost)
	if stop.Seq > limit {
		return limit, nil
	}
	return stop.Seq, stop.Hits
}

// track gives the tracker an event, with its share of the record's hits.
func (w *watches) track(ctx context.Context, item *ring.Item, hits []uint32) error {
	e := tracker.Event{Change: item.Change, Admitted: item.Admitted}
	if item.Seq <= w.hitsLostThrough {
		for i := range item.Txs {
			e.Hits = append(e.Hits, item.Txs[i].Tx())
		}
	} else {
		first, _ := slices.BinarySearch(hits, item.FirstTx)
		end, _ := slices.BinarySearch(hits, item.FirstTx+uint32(len(item.Txs)))
		for _, hit := range hits[first:end] {
			e.Hits = append(e.Hits, item.Txs[hit-item.FirstTx].Tx())
		}
	}
	return w.tracker.Apply(ctx, e)
}

// busyScanner keeps the heartbeats going while it scans.
type busyScanner struct {
	firehose *firehose
	scanner  watchset.Scanner
}

func (b busyScanner) Scan(ctx context.Context, txs []record.Tx, keys []*bip352.ScanKey) (matches []watchset.Match, err error) {
	b.firehose.whileBusy(func() { matches, err = b.scanner.Scan(ctx, txs, keys) })
	return matches, err
}

// trackerOutput renders what the tracker has to say, and sends it.
type trackerOutput struct {
	out      *outbox
	firehose *firehose
	watches  *watches
}

func (t trackerOutput) Matched(m watchset.Match, block *eventsv1.Cursor) {
	t.out.emit(t.out.options().Match(m, block))
}

func (t trackerOutput) Recalled(m watchset.Match, block *eventsv1.Cursor) {
	t.out.emitPast(t.out.options().Match(m, block))
}

func (t trackerOutput) Departed(txid chainhash.Hash, cause *eventsv1.NodeEvent) {
	t.out.emit(render.Departure(txid, cause))
}

func (t trackerOutput) Buried(b watchset.Burial, block *eventsv1.Cursor) {
	t.out.emit(render.Burial(b, block))
}

func (t trackerOutput) Retracted(txid chainhash.Hash, cause *eventsv1.MempoolEvent) {
	t.out.emit(render.Retraction(txid, cause))
}

func (t trackerOutput) Rewound(to *eventsv1.Cursor) {
	if r := t.watches.rescan; r != nil {
		r.job.Cut(to.Height)
	}
	t.out.engine.metrics.rewound.Inc()
	t.out.emit(&eventsv1.NodeEvent{Cursor: to, Body: &eventsv1.NodeEvent_Rewound{Rewound: &eventsv1.Rewound{}}})
}

func (t trackerOutput) Checkpoint(at *eventsv1.Cursor, live bool) {
	t.out.emit(&eventsv1.NodeEvent{Cursor: at, Body: &eventsv1.NodeEvent_Checkpoint{Checkpoint: &eventsv1.Checkpoint{Live: live}}})
}

func (t trackerOutput) Flush() { t.out.flush() }

func (t trackerOutput) KeepAlive() { t.firehose.beat() }

func (t trackerOutput) SpentAmounts() watchset.SpentAmounts {
	return t.out.options().Prevouts.Amounts()
}
