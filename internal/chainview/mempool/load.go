package mempool

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/cenkalti/backoff/v7"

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
func (m *Mirror) Run(ctx context.Context, conn *bus.Conn, log *slog.Logger, loaded func()) {
	var retry <-chan time.Time
	waits := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: lastRetry}
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.begun:
			waits.Reset()
		case <-retry:
		}
		start, needed := m.startLoad()
		if !needed {
			continue
		}
		txs, asOf, err := fetch(ctx, conn, start.Position)
		if err == nil {
			m.finishLoad(start.Era, txs, asOf)
			loaded()
		} else if ctx.Err() == nil {
			log.Warn("cannot load the mempool, so assured streams cannot go live", "error", err)
			retry = time.After(waits.NextBackOff())
		}
	}
}

// startLoad returns the place up to which the load brings the entries. The log brings the rest.
func (m *Mirror) startLoad() (start record.Place, needed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.loaded {
		m.empty()
		m.strays = map[chainhash.Hash]record.Seq{}
	}
	return record.Place{Era: m.era, Point: record.Point{Position: m.at}}, !m.loaded
}

// fetch returns what entered up to a position, less some of what has left by asOf.
func fetch(ctx context.Context, conn *bus.Conn, through record.Position) (txs []*stay, asOf record.Seq, _ error) {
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
			txs, req.AfterSeq = append(txs, newStay(some[i], record.Seq(seq))), seq
		}
		if !page.More {
			return txs, record.Seq(page.AsOfSeq), nil
		}
	}
}

func (m *Mirror) finishLoad(era record.Era, txs []*stay, asOf record.Seq) {
	// The log waits for the lock, so the slow work comes first.
	var older []*segment
	for some := range slices.Chunk(txs, segmentTxs) {
		older = append(older, seal(slices.Clone(some)))
	}
	present, bytes := make(map[chainhash.Hash]*stay, len(txs)), 0
	for _, tx := range txs {
		present[tx.ID], bytes = tx, bytes+tx.size
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.era != era {
		return
	}
	newer, strays := m.present, m.strays
	m.present, m.strays, m.bytes = present, nil, m.bytes+bytes
	for txid, seq := range strays {
		m.leave(txid, seq)
	}
	maps.Copy(m.present, newer)
	m.sealed, m.horizon, m.loaded = append(older, m.sealed...), max(m.horizon, asOf), true
}
