package main

import (
	"context"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/grpc"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// feedReader follows the ledger of a customer who is not in deposits.
type feedReader struct {
	customer
	events grpc.ServerStreamingClient[api.EventsResponse]
}

// ledgerReaders counts, so its sides need not take turns. Both have the readers' ledgers.
func ledgerReaders(t *trial) float64 {
	e, b, readers := t.stocked(t.scaled(usualStored)), t.fullBlock(), make([]feedReader, t.scaled(5000))
	for i := range readers {
		c := customer(e.customers + i)
		_, err := e.ledgers.PutLedger(t.ctx, &api.PutLedgerRequest{Name: c.label(), Confirmations: new(uint32(1))})
		t.check(err)
		t.addItems(e, batch{c, c + 1}.request(c.label()))
		readers[i].customer = c
	}
	t.startLeader(e).Await(t, "the backfills to end", func() bool { return t.number(e, `SELECT count(*) FROM backfills`) == 0 })
	t.exec(e, `CREATE EXTENSION pg_stat_statements`)
	queries := func() float64 {
		before := t.queriesAtRest(e)
		t.credit(e, b)
		return float64(t.queriesAtRest(e) - before)
	}
	alone := t.compare("queries", contender{"no readers", queries})[0]
	t.follow(e, readers)
	beside := t.compare("queries", contender{"beside the readers", queries})[0]
	t.payReaders(e, readers)
	return beside / alone
}

// queriesAtRest counts the roles' statements, once no more come. It leaves out the lease's and the bounds of
// transactions, which come by the clock.
func (t *trial) queriesAtRest(e *exchange) int64 {
	const rest = 200 * time.Millisecond
	for last, deadline := int64(-1), time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(rest) {
		count := t.number(e, `
			SELECT coalesce(sum(calls), 0) FROM pg_stat_statements JOIN pg_database d ON d.oid = dbid
			WHERE datname = current_database() AND query !~* '^(begin|commit|update lease)|pg_stat_statements'`)
		if count == last {
			return count
		}
		last = count
	}
	t.Fatal("the queries never stop")
	return 0
}

// follow returns once every reader has had its first, empty answer.
func (t *trial) follow(e *exchange, readers []feedReader) {
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	t.Cleanup(cancel)
	for i := range readers {
		r := &readers[i]
		var err error
		r.events, err = t.dialLedgers(e).FollowEvents(ctx, &api.EventsRequest{Name: r.label()})
		t.check(err)
		_, err = r.events.Recv()
		t.check(err)
	}
}

// payReaders shows that they were all waiting.
func (t *trial) payReaders(e *exchange, readers []feedReader) {
	b := generateBlock(smallShape)
	for _, r := range readers {
		b.msg.Transactions[1].AddTxOut(wire.NewTxOut(depositSat, r.script()))
	}
	took := t.sinceHandOff(e.region, func() {
		t.feed(e.region, b)
		for _, r := range readers {
			var page *api.EventsResponse
			for len(page.GetEvents()) == 0 { // a heartbeat
				var err error
				page, err = r.events.Recv()
				t.check(err)
			}
			if first := page.Events[0]; page.Seq != 1 || first.GetLabel() != r.label() {
				t.Fatalf("the reader of %s got {%v}", r.label(), page)
			}
		}
	})
	t.note("a block that pays all %d readers reached the last in %.0f ms", len(readers), took)
}
