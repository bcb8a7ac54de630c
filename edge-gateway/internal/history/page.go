package history

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	// A page also ends at either of these, so that it fits a message and comes before a proxy gives up.
	pageBytes = 2 << 20
	pageTime  = 10 * time.Second
	// A first page looks at this many further payments. If that is all of them, every page has the balance.
	lookAhead = 10_000
)

// pager fills one page.
type pager struct {
	*snapshot
	scripts *scripts
	reply   *satcastv1.HistoryResponse
	size    int
	began   time.Time

	// The page runs from start to end, which is nil until it is full. The search is at here.
	start, here position
	end         *position
	// coins has what the page's payments brought, and later what those beyond it did.
	coins, later []coin
	lookAhead    int
}

// answer makes the page.
func (s *snapshot) answer(ctx context.Context) (*satcastv1.HistoryResponse, error) {
	p := &pager{snapshot: s, scripts: newScripts(s.request, s.gapInUse(), s.token), reply: &satcastv1.HistoryResponse{}}
	t, err := p.prepare(ctx)
	if err != nil {
		return nil, err
	}
	p.start, p.began = t.Start, time.Now()
	ended := p.search(ctx)
	if err := unlessEnough(ended); err != nil {
		return nil, err
	}
	if ended != nil {
		p.later = nil
	}
	sum, err := p.settle(ctx)
	if err != nil {
		return nil, err
	}
	if !t.Whole {
		t.Balance, t.Whole = t.Balance.plus(sum), ended == nil
	}

	if t.Whole {
		p.reply.Balance = t.Balance.render()
	}
	if p.end != nil {
		t.Start = *p.end
		p.reply.NextPage = s.encodeToken(t)
	}
	p.reply.Cursor = s.cursor()
	p.reply.NextIndexes, err = p.nextIndexes(ctx)
	return p.reply, err
}

// gapInUse is wide beside a pruned node, which cannot show how far a wallet's early use went.
func (s *snapshot) gapInUse() uint32 {
	if s.firstHeight > 1 {
		return cmp.Or(s.gap, maxGap)
	}
	return cmp.Or(s.gap, usualGap)
}

// prepare derives the scripts, and returns the page's token. For a first page it makes one.
func (p *pager) prepare(ctx context.Context) (t token, _ error) {
	if p.token != nil {
		return *p.token, p.scripts.derive(ctx)
	}
	if err := p.findUsedRanges(ctx, p.scripts); err != nil {
		return t, err
	}
	t.Position, t.Tip, t.Start, p.lookAhead = p.at.Position, p.at.Tip, position{Height: p.fromHeight}, lookAhead
	for _, b := range p.scripts.branches() {
		t.next = append(t.next, b.next)
	}
	// A pending txid or outpoint needs the mempool even if it has no payment there.
	t.Pending = len(p.pointKeys()) > 0
	err := p.searchMempool(ctx, query(p.scripts.keys()), func(_ chain.BlockRef, txs []*record.Tx) error {
		for tx := range inTurns(ctx, txs) {
			if len(p.matches(tx)) > 0 {
				t.Pending = true
				return errEnough
			}
		}
		return nil
	})
	return t, unlessEnough(err)
}

// search goes through the payments from the page's start. It gives errEnough unless it reaches their end.
func (p *pager) search(ctx context.Context) error {
	landmarks, err := p.locatePoints(ctx)
	if err != nil {
		return err
	}
	keys := p.scripts.keys()
	scripts, all := query(keys), query(append(keys, p.pointKeys()...))
	visit := func(block chain.BlockRef, txs []*record.Tx) error { return p.visit(ctx, block, txs) }
	from := p.start.Height
	for _, block := range landmarks {
		if block.Height < from {
			continue
		}
		if err := p.searchChain(ctx, scripts, from, block.Height-1, visit); err != nil {
			return err
		}
		if err := p.searchBlock(ctx, all, block, visit); err != nil {
			return err
		}
		from = block.Height + 1
	}
	if err := p.searchChain(ctx, scripts, from, p.at.Tip.Height, visit); err != nil {
		return err
	}
	return p.searchMempool(ctx, all, visit)
}

func (p *pager) visit(ctx context.Context, block chain.BlockRef, txs []*record.Tx) error {
	if block.Height != p.here.Height {
		p.here = position{Height: block.Height}
	}
	for tx := range inTurns(ctx, txs) {
		matches := p.matches(tx)
		if len(matches) == 0 {
			continue
		}
		summary := p.summarise(tx, block, matches)
		for i, m := range matches {
			if p.here.Height > p.start.Height || p.here.Skip >= p.start.Skip {
				if err := p.take(summary, m, i == 0); err != nil {
					return err
				}
			}
			p.here.Skip++
		}
	}
	return nil
}

// take puts a payment on the page, or only notes its coin if the page is full.
func (p *pager) take(tx *satcastv1.TransactionSummary, m match, first bool) error {
	late := time.Since(p.began) >= pageTime
	if n := len(p.reply.Payments); p.end == nil && n > 0 && (n == p.limit || p.size >= pageBytes || late) {
		p.end = new(p.here)
	}
	if p.end != nil {
		if p.lookAhead--; p.lookAhead < 0 || late {
			return errEnough
		}
		if m.kind == payment.Received {
			p.later = append(p.later, m.coinAt(p.here.Height))
		}
		return nil
	}
	rendered := p.render(tx, m)
	p.reply.Payments = append(p.reply.Payments, rendered)
	p.size += proto.Size(rendered)
	if first {
		p.reply.Transactions = append(p.reply.Transactions, tx)
	}
	if m.kind == payment.Received {
		c := m.coinAt(p.here.Height)
		c.utxo = utxoOf(rendered, m)
		p.coins, p.size = append(p.coins, c), p.size+proto.Size(c.utxo)
	}
	return nil
}
