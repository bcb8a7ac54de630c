package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strconv"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	// deposits is the ledger of an exchange's customers.
	deposits = "deposits"
	// depositSat is the amount of every payment to one.
	depositSat = 1000
)

// customer is a number that stands for an address and its label.
type customer int

func (c customer) script() []byte {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(nil, uint64(c)))
	return append([]byte{txscript.OP_0, txscript.OP_DATA_20}, sum[:20]...)
}

func (c customer) label() string { return "customer-" + strconv.Itoa(int(c)) }

func (c customer) item() *api.LedgerItem {
	address, _ := descriptor.ScriptAddress(c.script(), &chaincfg.MainNetParams) // every such script has one
	return &api.LedgerItem{Item: address, Label: c.label()}
}

// exchange is a region with a database of its own, and the ledger deposits. A row starts the keepers that it needs.
type exchange struct {
	*region
	database string
	sql      *pgx.Conn
	ledgers  api.LedgersClient
	tip      chain.BlockRef
	// The ledger has the customers below this number, and this many events.
	customers int
	seq       uint64
}

// startExchange makes payments final at once, so that each has one event.
func (t *trial) startExchange() *exchange {
	e := &exchange{region: &region{publisher: cluster.StartPublisher(t, t.TempDir(), fixture...)}, database: t.newDatabase()}
	e.shards = append(e.shards, cluster.StartMatcher(t, e.publisher.Bus))
	e.gateway = t.startGateway(e.region, "--database", e.database)
	e.tip = t.feed(e.region, generateBlock(smallShape))
	e.gateway.AwaitBlock(t, e.tip)
	e.ledgers = t.dialLedgers(e)
	e.gateway.Await(t, "the ledger to be made", func() bool {
		_, err := e.ledgers.PutLedger(t.ctx, &api.PutLedgerRequest{Name: deposits, Confirmations: new(uint32(1))})
		return err == nil
	})
	var err error
	e.sql, err = pgx.Connect(t.ctx, e.database)
	t.check(err)
	t.Cleanup(func() { t.check(e.sql.Close(context.Background())) })
	return e
}

func (t *trial) dialLedgers(e *exchange) api.LedgersClient {
	conn, err := grpc.NewClient(e.gateway.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	t.check(err)
	t.Cleanup(func() { t.check(conn.Close()) })
	return api.NewLedgersClient(conn)
}

func (t *trial) exec(e *exchange, statement string, args ...any) {
	_, err := e.sql.Exec(t.ctx, statement, args...)
	t.check(err)
}

// number returns a query's only value.
func (t *trial) number(e *exchange, query string) (n int64) {
	t.check(e.sql.QueryRow(t.ctx, query).Scan(&n))
	return n
}

func (t *trial) startKeeper(e *exchange) *cluster.Process {
	return cluster.StartKeeper(t, e.publisher.Bus, e.database)
}

// startLeader returns once the keeper has brought the ledger level with the chain.
func (t *trial) startLeader(e *exchange) *cluster.Process {
	keeper := t.startKeeper(e)
	t.awaitSync(e, keeper)
	return keeper
}

// awaitSync fails unless the ledger then has all of its customers.
func (t *trial) awaitSync(e *exchange, keeper *cluster.Process) {
	var l *api.Ledger
	keeper.Await(t, "the ledger to be in sync", func() bool {
		var err error
		l, err = e.ledgers.GetLedger(t.ctx, &api.GetLedgerRequest{Name: deposits})
		t.check(err)
		return l.InSync && l.Height == e.height
	})
	if l.Scripts != uint64(e.customers) {
		t.Fatalf("the ledger has %d scripts, want %d", l.Scripts, e.customers)
	}
}

// payout is a block, and whom it pays.
type payout struct {
	*block
	paid map[string]customer // by txid
}

// newPayout returns a copy of a block, in which n transactions each pay a customer. The customers are spread over
// the ledger. Each height has other customers and other keys, so no look-up is helped by the last block's.
func (t *trial) newPayout(e *exchange, b *block, n int) payout {
	p := payout{t.varied(b, e.height), map[string]customer{}}
	txs := p.msg.Transactions[1:]
	for _, tx := range txs {
		for _, in := range tx.TxIn {
			spent := &in.PreviousOutPoint.Hash
			*spent = sha256.Sum256(binary.BigEndian.AppendUint32(spent[:], e.height))
		}
	}
	const stride = 997 // further than a page of the database reaches
	for i := range n {
		tx, c := txs[i*len(txs)/n], customer((i*e.customers/n+int(e.height)*stride)%e.customers)
		tx.TxOut[0] = wire.NewTxOut(depositSat, c.script())
		p.paid[tx.TxID()] = c
	}
	return p
}

// awaitEvent returns as soon as the keeper has committed any that follows the ledger's last.
func (t *trial) awaitEvent(e *exchange) {
	page, err := e.ledgers.Events(t.ctx, &api.EventsRequest{Name: deposits, After: e.seq, Limit: 1, Wait: 60})
	if len(page.GetEvents()) == 0 {
		t.Fatalf("no event followed %d: %v", e.seq, err)
	}
}

// expectCredits fails unless the ledger's new events credit each of the payments once, and nothing else.
func (t *trial) expectCredits(e *exchange, p payout) {
	page, err := e.ledgers.Events(t.ctx, &api.EventsRequest{Name: deposits, After: e.seq})
	if len(page.GetEvents()) != len(p.paid) {
		t.Fatalf("got %d events for %d payments: %v", len(page.GetEvents()), len(p.paid), err)
	}
	for _, event := range page.Events {
		if c, due := p.paid[event.Txid]; !due || event.GetLabel() != c.label() || event.GetCreditSat() != depositSat {
			t.Fatalf("got the event {%v}, which is none of the block's payments", event)
		}
		delete(p.paid, event.Txid)
	}
	e.seq = page.Seq
}

// credit feeds a copy of the block that pays 500 customers, and returns the milliseconds until its events are committed.
func (t *trial) credit(e *exchange, b *block) float64 {
	p := t.newPayout(e, b, t.capped(usualPaid))
	took := t.sinceHandOff(e.region, func() {
		t.feed(e.region, p.block)
		t.awaitEvent(e)
	})
	t.expectCredits(e, p)
	return took
}
