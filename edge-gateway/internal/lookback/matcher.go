// Package lookback matches past blocks against a watch-set, for catch-ups and rescans.
package lookback

import (
	"context"
	"fmt"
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

// Matcher goes through a range of past blocks. It reads a whole one only if a match or a scan key needs it.
// It is for one goroutine, which must Close it.
type Matcher struct {
	Source
	set     *watchset.Set
	options render.Options
	search  *chainview.Search
	found   *chainview.Found // the search's last, until it is matched
	rows    *chainview.Rows  // nil without a silent-payment index, and once it has failed
}

// Matcher is for the question's blocks and the set's keys, and for matches that will be rendered with the
// options. The set must gain no item while it is in use.
func (s Source) Matcher(set *watchset.Set, options render.Options, q chainview.Question) *Matcher {
	q.Keys, q.EveryBlock = digest.NewQuery(set.Keys()), len(set.ScanKeys()) > 0
	m := &Matcher{Source: s, set: set, options: options, search: s.View.Search(q)}
	if s.View.Network().TweakIndex {
		m.rows = s.View.Rows(q.Tip, q.To)
	}
	return m
}

// Done reports whether the whole range is matched.
func (m *Matcher) Done() bool { return m.found == nil && m.search.Done() }

// Close ends the matcher's reads.
func (m *Matcher) Close() { m.search.Close() }

// Next returns what a further block holds for the set, as chainview.Search's Next does.
func (m *Matcher) Next(ctx context.Context) (tracker.Block, error) {
	if m.found == nil {
		found, err := m.search.Next(ctx)
		if err != nil {
			return tracker.Block{Ref: found.Block}, err
		}
		m.found = &found
	}
	block, err := m.matchBlock(ctx, m.found.Block, m.found.Txs)
	if err != nil {
		return block, fmt.Errorf("block %s: %w", block.Ref, err)
	}
	m.found = nil
	return block, nil
}

func (m *Matcher) matchBlock(ctx context.Context, ref chain.BlockRef, found []record.Tx) (tracker.Block, error) {
	block := tracker.Block{Ref: ref, Candidates: found, Matches: m.match(ctx, found)}
	needsRaw := slices.ContainsFunc(block.Matches, func(match watchset.Match) bool {
		return m.options.NeedsRawTx(match) && len(match.Transaction().Raw) == 0
	})
	scans := len(m.set.ScanKeys()) > 0 && ref.Height >= m.View.Network().TaprootHeight
	if !needsRaw && !scans {
		return block, nil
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
