package bip352

import (
	"context"

	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
)

// Entries returns the entries of the eligible transactions, in order, and remembers them. It waits
// for a worker only if it meets a transaction that is neither remembered nor being computed.
func (p *Pool) Entries(ctx context.Context, txs []record.Tx) ([]Entry, error) {
	return p.entries(ctx, txs, true)
}

// EntriesOnce is Entries for transactions that nobody will ask about again. It remembers nothing,
// so a walk through history does not push out the mempool.
func (p *Pool) EntriesOnce(ctx context.Context, txs []record.Tx) ([]Entry, error) {
	return p.entries(ctx, txs, false)
}

// question is a candidate in one call.
type question struct {
	tx       *record.Tx
	key      cacheKey
	verdict  verdict
	answered bool
}

func (p *Pool) entries(ctx context.Context, txs []record.Tx, remember bool) ([]Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	candidates := 0
	for i := range txs {
		if Candidate(&txs[i]) {
			candidates++
		}
	}
	if candidates == 0 {
		return nil, nil
	}
	questions := make([]question, 0, candidates)
	for i := range txs {
		if tx := &txs[i]; Candidate(tx) {
			questions = append(questions, question{tx: tx, key: p.cache.key(tx)})
		}
	}
	// A further round takes over what another call claimed and then gave up.
	for !p.cache.recall(questions) {
		if err := p.answer(ctx, questions, remember); err != nil {
			return nil, err
		}
	}
	entries := make([]Entry, 0, len(questions))
	for i := range questions {
		if q := &questions[i]; q.verdict.eligible {
			entries = append(entries, Entry{q.tx.ID, q.verdict.tweak, q.verdict.maxValue})
		}
	}
	return entries, nil
}

// answer computes what no other call has claimed, and only then waits for the rest. A call that
// waits thus holds no claim and no worker, and calls cannot wait for each other.
func (p *Pool) answer(ctx context.Context, questions []question, remember bool) error {
	mine, theirs := p.cache.claim(questions, remember)
	shared, done := schedule.Shared(ctx)
	defer done()
	err := p.each(shared, len(mine.questions), func(ctx context.Context, t *turn, i int) (err error) {
		q := mine.questions[i]
		q.verdict, err = judge(ctx, t, q.tx)
		q.answered = err == nil
		return err
	})
	if remember {
		p.cache.settle(mine)
	}
	if err != nil {
		return err
	}
	for settled := range theirs {
		select {
		case <-settled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
