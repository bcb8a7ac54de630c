package publisher

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/desk"
	"github.com/satcast/satcast/core-publisher/internal/txfinder"
)

// serveDesk shares the finder with history, so that the recent blocks are read once.
func (p *Publisher) serveDesk(ctx context.Context, txs *txfinder.Finder) error {
	return desk.Serve(ctx, p.conn, desk.Config{
		Sender: p.source.sender, Source: p.source, Txs: txs, Index: p.source.txIndex, Tip: p.publishedTip, Mempool: p.writer.Pooled,
		Own: p.ownRun, Log: p.cfg.Log,
	})
}
