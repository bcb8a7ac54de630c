// Package lookback matches past blocks against a watch-set, for catch-ups and rescans.
package lookback

import (
	"context"
	"slices"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
)

// What it takes to match a transaction against a set, and what each match adds.
const txCost, matchCost = 300 * time.Nanosecond, 500 * time.Nanosecond

// Source is where a gateway's matchers read and scan.
type Source struct {
	View    *chainview.View
	Scanner watchset.Scanner
}

// Matcher reads a block's digest, and the whole block only if a match or a scan key needs it.
type Matcher struct {
	Source
	set     *watchset.Set
	query   digest.Query
	options render.Options
	rows    *chainview.Rows // nil without a silent-payment index, and once it has failed
}

// Matcher is for tip's chain up to a height, and for matches that will be rendered with the options.
// The set must gain no item while it is in use.
func (s Source) Matcher(set *watchset.Set, options render.Options, tip chain.BlockRef, to uint32) *Matcher {
	m := &Matcher{Source: s, set: set, query: digest.NewQuery(set.Keys()), options: options}
	if s.View.Network().TweakIndex {
		m.rows = s.View.Rows(tip, to)
	}
	return m
}

// Match returns what a block holds for the set. It is cheapest in rising order.
func (m *Matcher) Match(ctx context.Context, ref chain.BlockRef) (tracker.Block, error) {
	found, err := m.View.SearchBlock(ctx, ref, m.query)
	block := tracker.Block{Ref: ref, Candidates: found, Matches: m.match(ctx, found)}
	needsRaw := slices.ContainsFunc(block.Matches, m.options.NeedsRawTx)
	scans := len(m.set.ScanKeys()) > 0 && ref.Height >= m.View.Network().TaprootHeight
	if err != nil || !needsRaw && !scans {
		return block, err
	}

	whole, err := m.View.Block(ctx, ref)
	if err != nil {
		return block, err
	}
	if needsRaw {
		block.Matches = m.match(ctx, whole)
	}
	if scans {
		var silent []watchset.Match
		silent, err = m.scan(ctx, ref, whole)
		block.Matches = append(block.Matches, silent...)
	}
	return block, err
}

func (m *Matcher) match(ctx context.Context, txs []record.Tx) (matches []watchset.Match) {
	var turn schedule.Turn
	defer turn.End()
	turn.Spend(ctx, time.Duration(len(txs))*txCost)
	pointers := make([]*record.Tx, len(txs))
	for i := range txs {
		pointers[i] = &txs[i]
	}
	m.set.Match(pointers, watchset.AmountsTold, func(match watchset.Match) {
		turn.Spend(ctx, matchCost)
		matches = append(matches, match)
	})
	return matches
}

// scan takes a block's tweaks from the index where it can, which changes only the speed.
func (m *Matcher) scan(ctx context.Context, block chain.BlockRef, txs []record.Tx) ([]watchset.Match, error) {
	if m.rows != nil {
		if row, err := m.rows.At(ctx, block.Height); err == nil && row.Block == block {
			return m.Scanner.ScanEntries(ctx, row.Entries, txs, m.set.ScanKeys())
		}
		m.rows = nil
	}
	return m.Scanner.Scan(ctx, txs, m.set.ScanKeys())
}
