package subscription

import (
	"slices"

	"github.com/satcast/satcast/edge-gateway/internal/digest"
	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// pastMatcher matches blocks from history against one watch-set, for a rescan or a catch-up. It uses
// nothing that belongs to the pump.
type pastMatcher struct {
	sub   *Subscription
	set   *watchset.Set
	query digest.Query
	c     watchset.Context
	rows  *history.Rows // nil without a silent-payment index, and once it has failed
}

// newPastMatcher is for tip's chain up to a height. The set must not change while it is in use.
func (s *Subscription) newPastMatcher(set *watchset.Set, c watchset.Context, tip chain.BlockRef, to uint32) *pastMatcher {
	p := &pastMatcher{sub: s, set: set, query: digest.NewQuery(set.Keys()), c: c}
	if s.hub.chain.Load().tweakIndex {
		p.rows = s.hub.history.Rows(tip, to)
	}
	return p
}

// match returns a block's matches, and the transactions that had one of the set's keys, or more.
func (p *pastMatcher) match(block chain.BlockRef) (matches []*eventsv1.NodeEvent, found []record.Tx, _ error) {
	s := p.sub
	p.c.Confirmed, p.c.Height = true, block.Height
	keep := func(msg *eventsv1.NodeEvent) { matches = append(matches, msg) }
	d, err := s.hub.history.Digest(s.ctx, block)
	if err != nil {
		return nil, nil, err
	}
	err = onPool(s.ctx, s.hub.searchers, func() (err error) {
		found, err = d.Find(p.query)
		p.set.Match(pointers(found), p.c, keep)
		return err
	})
	needsRaw := slices.ContainsFunc(matches, func(msg *eventsv1.NodeEvent) bool { return p.c.RawTx || msg.GetPrefixMatched() != nil })
	scans := len(p.set.ScanKeys()) > 0 && block.Height >= s.hub.chain.Load().taprootHeight
	if err != nil || (!needsRaw && !scans) {
		return matches, found, err
	}

	whole, err := s.hub.history.Block(s.ctx, block)
	if err != nil {
		return nil, nil, err
	}
	if needsRaw {
		matches = nil
		p.set.Match(pointers(whole), p.c, keep)
	}
	if scans {
		err = p.scan(block, whole, keep)
	}
	return matches, found, err
}

func pointers(txs []record.Tx) []*record.Tx {
	list := make([]*record.Tx, len(txs))
	for i := range txs {
		list[i] = &txs[i]
	}
	return list
}

// scan takes a block's tweaks from the index where it can, which changes only the speed.
func (p *pastMatcher) scan(block chain.BlockRef, txs []record.Tx, emit func(*eventsv1.NodeEvent)) error {
	s := p.sub
	if p.rows != nil {
		if row, err := p.rows.At(s.ctx, block.Height); err == nil && row.Block == block {
			return s.scanEntries(row.Entries, txs, p.set.ScanKeys(), p.c, emit)
		}
		p.rows = nil
	}
	return s.scanTxs(txs, p.set.ScanKeys(), p.c, emit)
}
