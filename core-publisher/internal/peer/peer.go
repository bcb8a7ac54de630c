// Package peer copies another publisher's journal, so that its cursors can be resumed here when it is gone.
//
// It reads the peer's log as a gateway does, and so hears of each block and reorg when the peer's clients do.
package peer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// saveInterval is how often a run's end is stored while its tip stays the same.
	saveInterval = 5 * time.Second
	retryPause   = 2 * time.Second
)

// Config is what a copy needs.
type Config struct {
	Journal *journal.Journal
	Network chain.Network
	// Own reports whether a run is this publisher's, so that all can be given the same list of peers.
	Own     func(record.Instance) bool
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Run copies until ctx ends.
func (c *Copies) Run(ctx context.Context) {
	heights := promauto.With(c.cfg.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "satcast_peer_copy_height", Help: "The height up to which another publisher's journal has been copied.",
	}, []string{"peer"})
	var copies sync.WaitGroup
	defer copies.Wait()
	for _, p := range c.peers {
		copies.Go(func() { copyOne(ctx, p, c.cfg, heights) })
	}
}

func copyOne(ctx context.Context, p *copied, cfg Config, heights *prometheus.GaugeVec) {
	cfg.Log = cfg.Log.With("peer", p.Host)
	complaint := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		reading, stop := context.WithCancelCause(ctx)
		c := &copier{Config: cfg, copied: p, heights: heights, ctx: reading, stop: stop}
		p.Follow(reading, c, p.NewMeter(nil, bus.Publisher))
		c.save(journal.Copied{})
		switch err := context.Cause(reading); {
		case errors.Is(err, errOwn):
			return
		case ctx.Err() == nil:
			complaint.Do(func() { cfg.Log.Warn("cannot copy the peer's journal", "error", err) })
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

var errOwn = errors.New("the peer is this publisher")

// copier reads the log until something fails. It never moves a run's end past what it has copied.
type copier struct {
	Config
	*copied
	heights *prometheus.GaugeVec
	ctx     context.Context
	stop    context.CancelCauseFunc

	end   record.Point // zero before the first Begin
	saved time.Time
}

// Begin implements bus.Reader.
func (c *copier) Begin(start bus.Start) {
	c.save(journal.Copied{})
	c.end = record.Point{}
	var all journal.Copied
	var err error
	switch {
	case c.Own(start.Instance):
		err = errOwn
	case start.Network != c.Network:
		err = fmt.Errorf("it is on %s, and this publisher is on %s", start.Network, c.Network)
	default:
		all, err = c.fetch(start.Point)
	}
	if err != nil {
		c.stop(err)
		return
	}
	c.end = start.Point
	c.save(all)
	c.Log.Info("copying the peer's journal", "instance", uint64(start.Instance))
}

// fetch returns the whole journal, and the chain under a point.
func (c *copier) fetch(at record.Point) (all journal.Copied, _ error) {
	req, hasRun := &clusterv1.JournalRequest{}, false
	for more := true; more; {
		page, err := bus.Journal.Call(c.ctx, c.Conn, req)
		if err != nil {
			return all, err
		}
		for _, msg := range page.Entries {
			e, err := record.DecodeJournalEntry(msg)
			switch hasRun = hasRun || e.Instance == at.Instance; {
			case err != nil:
				return all, err
			case e.Reorg != nil:
				all.Reorgs = append(all.Reorgs, e)
			case e.Previous != nil && e.Previous.Instance != 0:
				all.Ends = append(all.Ends, *e.Previous)
			}
		}
		more, req.Skip = page.More, req.Skip+uint64(len(page.Entries))
	}
	if !hasRun {
		return all, errors.New("it has a new data folder")
	}
	all.From = at.Tip.Height - min(at.Tip.Height, journal.SeedDepth)
	reply, err := bus.Hashes.Call(c.ctx, c.Conn, &clusterv1.HashesRequest{Tip: record.EncodeBlockRef(at.Tip), FromHeight: all.From, ToHeight: at.Tip.Height})
	if err == nil {
		all.Chain, err = record.DecodeHashes(reply.Hashes)
	}
	return all, err
}

// Append implements bus.Reader.
func (c *copier) Append(r *record.Record) {
	if c.ctx.Err() != nil {
		return
	}
	step, base := journal.Copied{}, c.end.Tip
	if e, ok := r.ReorgEntry(); ok {
		step.Reorgs, base = []record.JournalEntry{e}, e.Reorg.Fork
	}
	step.From, step.Chain = base.Height, []chainhash.Hash{base.Hash}
	for change := range r.Changes() {
		if block, ok := change.Connected(); ok {
			step.Chain = append(step.Chain, block.Hash)
		}
	}
	moved := r.End.Tip != c.end.Tip || len(step.Reorgs) > 0
	if c.end = r.End; moved || time.Since(c.saved) > saveInterval {
		c.save(step)
	} else {
		c.Journal.CopyEnd(c.end)
		c.reach(c.end)
	}
}

// save stores a part together with the end that has been reached.
func (c *copier) save(part journal.Copied) {
	if c.end.Instance == 0 {
		return
	}
	part.Ends, c.saved = append(part.Ends, c.end), time.Now()
	if err := c.Journal.Copy(part); err != nil {
		c.end = record.Point{}
		c.stop(err)
		return
	}
	c.reach(c.end)
	c.heights.WithLabelValues(c.Host).Set(float64(c.end.Tip.Height))
}
