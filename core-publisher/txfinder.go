package publisher

import (
	"github.com/satcast/satcast/core-publisher/internal/txfinder"
	"github.com/satcast/satcast/internal/chain"
)

// txFinder goes by the log's tip, which no gateway is ahead of.
func (p *Publisher) txFinder() *txfinder.Finder {
	return txfinder.New(txfinder.Config{
		Source: p.source, Index: p.source.txIndex, Oldest: p.source.oldest, Log: p.cfg.Log, Tip: p.publishedTip,
	})
}

func (p *Publisher) publishedTip() (chain.BlockRef, error) {
	head, err := p.writer.Head()
	return head.Tip, err
}
