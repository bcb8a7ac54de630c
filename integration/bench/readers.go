package main

import (
	"context"
	"slices"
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
	keeper := t.startLeader(e)
	keeper.Await(t, "the backfills to end", func() bool { return t.number(e, `SELECT count(*) FROM backfills`) == 0 })
	t.exec(e, `CREATE EXTENSION pg_stat_statements`)
	queries := func() float64 {
		before, written := t.queriesAtRest(e), keeper.Metric(t, eventsWritten)
		p := t.newPayout(e, b, t.capped(usualPaid))
		t.feed(e.region, p.block)
		keeper.AwaitMetric(t, eventsWritten, written+float64(len(p.paid))) // reading the feed would count too
		defer t.expectCredits(e, p)
		return float64(t.queriesAtRest(e) - before)
	}
	alone := t.compare("queries", contender{"no readers", queries})[0]
	t.follow(e, readers)
	beside := t.compare("queries", contender{"beside the readers", queries})[0]
	for some := range slices.Chunk(readers, usualPaid) {
		t.payReaders(e, some)
	}
	return beside / alone
}

// queriesAtRest counts the roles' statements, once no more come. It leaves out the lease's, which come by the
// clock, and those that only set up a session or a transaction.
func (t *trial) queriesAtRest(e *exchange) int64 {
	const rest = 200 * time.Millisecond
	for last, deadline := int64(-1), time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(rest) {
		count := t.number(e, `
			SELECT coalesce(sum(calls), 0) FROM pg_stat_statements JOIN pg_database d ON d.oid = dbid
			WHERE datname = current_database() AND query !~* '^(begin|commit|set|update lease)|pg_advisory|pg_stat_statements'`)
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
	ctx, cancel := context.WithTimeout(t.ctx, time.Duration(1+t.rounds)*patience)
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
	b := t.varied(generateBlock(smallShape), e.height)
	for _, r := range readers {
		b.msg.Transactions[1].AddTxOut(wire.NewTxOut(depositSat, r.script()))
	}
	t.feed(e.region, b)
	for _, r := range readers {
		var page *api.EventsResponse
		for len(page.GetEvents()) == 0 { // a heartbeat
			var err error
			page, err = r.events.Recv()
			t.check(err)
		}
		if page.Seq != 1 || page.Events[0].GetLabel() != r.label() {
			t.Fatalf("the reader of %s got {%v}", r.label(), page)
		}
	}
}
