package mempool

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// A failed load is tried again after a wait that doubles between these.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// Run loads the mempool from the publisher whenever an era needs it, until ctx ends.
// It calls loaded after each load.
func (v *View) Run(ctx context.Context, conn *bus.Conn, log *slog.Logger, loaded func()) {
	var retry <-chan time.Time
	for wait := firstRetry; ; {
		select {
		case <-ctx.Done():
			return
		case <-v.begun:
			wait = firstRetry
		case <-retry:
		}
		start, needed := v.startLoad()
		if !needed {
			continue
		}
		txs, asOf, err := fetch(ctx, conn, start.Position)
		if err == nil {
			v.finishLoad(start.Era, txs, asOf)
			loaded()
		} else if ctx.Err() == nil {
			log.Warn("cannot load the mempool, so assured streams cannot go live", "error", err)
			retry, wait = time.After(wait), min(2*wait, lastRetry)
		}
	}
}

// startLoad returns the place up to which the load brings the entries. The log brings the rest.
func (v *View) startLoad() (start ring.Place, needed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.loaded {
		v.empty()
		v.strays = map[chainhash.Hash]record.Seq{}
	}
	return ring.Place{Era: v.era, Point: record.Point{Position: v.at}}, !v.loaded
}

// fetch returns what entered up to a position, less some of what has left by asOf.
func fetch(ctx context.Context, conn *bus.Conn, through record.Position) (txs []*Tx, asOf record.Seq, _ error) {
	req := &clusterv1.MempoolRequest{Through: record.EncodePosition(through)}
	for {
		page, err := bus.Mempool.Call(ctx, conn, req)
		if err != nil {
			return nil, 0, err
		}
		some, err := record.DecodeTxs(page.Txs)
		if err != nil {
			return nil, 0, err
		}
		if len(some) != len(page.Entered) {
			return nil, 0, errors.New("a page of the mempool has uneven columns")
		}
		for i, seq := range page.Entered {
			txs, req.AfterSeq = append(txs, newTx(some[i], record.Seq(seq))), seq
		}
		if !page.More {
			return txs, record.Seq(page.AsOfSeq), nil
		}
	}
}

func (v *View) finishLoad(era ring.Era, txs []*Tx, asOf record.Seq) {
	// The log waits for the lock, so the slow work comes first.
	var older []*segment
	for some := range slices.Chunk(txs, segmentTxs) {
		older = append(older, seal(slices.Clone(some)))
	}
	present, bytes := make(map[chainhash.Hash]*Tx, len(txs)), 0
	for _, tx := range txs {
		present[tx.ID], bytes = tx, bytes+tx.size
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	if v.era != era {
		return
	}
	newer, strays := v.present, v.strays
	v.present, v.strays, v.bytes = present, nil, v.bytes+bytes
	for txid, seq := range strays {
		v.leave(txid, seq)
	}
	maps.Copy(v.present, newer)
	v.sealed, v.horizon, v.loaded = append(older, v.sealed...), max(v.horizon, asOf), true
}
