package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// Balance is a ledger's, or what one coin adds to it.
type Balance struct{ Confirmed, Pending, Immature int64 }

func (b Balance) plus(sign int64, c Balance) Balance {
	return Balance{b.Confirmed + sign*c.Confirmed, b.Pending + sign*c.Pending, b.Immature + sign*c.Immature}
}

// Payment is a row of the leader's.
type Payment struct {
	Ledger ID
	Name   Name
	// Body is as of its last event. It is replaced, never changed.
	Body *satcastv1.LedgerPayment
	// Key is its watch's fingerprint. Coin is that of the output that it brought or spent, or 0.
	Key, Tx, Coin record.Fingerprint
	Script        []byte
	Required      uint32
	Creditable    bool
	Balance       Balance
	Utxo          bool
	// Inputs are its transaction's. They are needed only when it becomes pending or enters a block, and are not read back.
	Inputs []wire.OutPoint

	wasPending bool
	seq        int64   // 0 until it is stored
	last       int64   // the seq of its last event
	stored     Balance // what the ledger's totals have of it
}

// Wanted picks payments: those that have any of these.
type Wanted struct {
	Txs, Coins []record.Fingerprint
	// FinalAbove, unless it is nil, picks those that become final above that height, or did.
	FinalAbove *uint32
}

// Payments returns them in no order, and some perhaps twice. Only the leader changes them, so it needs no transaction.
func (s *Store) Payments(ctx context.Context, w Wanted) (all []Payment, _ error) {
	for _, q := range []struct {
		needed bool
		where  string
		args   []any
	}{
		{len(w.Txs) > 0, `tx_fingerprint = ANY($1)`, []any{numbers(w.Txs)}},
		{len(w.Coins) > 0, `coin_fingerprint = ANY($1)`, []any{numbers(w.Coins)}},
		{w.FinalAbove != nil, `final_at > $1`, []any{w.FinalAbove}},
	} {
		if !q.needed {
			continue
		}
		some, err := collect(ctx, s.direct(), scanPayment, `
			SELECT l.id, l.tenant, l.name, seq, last_seq, fingerprint, tx_fingerprint, coalesce(coin_fingerprint, 0), script, required, creditable,
				confirmed, pending, immature, utxo, body
			FROM (SELECT * FROM payments WHERE `+q.where+` LIMIT 9223372036854775807) p JOIN ledgers l ON l.id = p.ledger_id
			WHERE l.name IS NOT NULL`, q.args...)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func scanPayment(r *sql.Rows, p *Payment) error {
	var key, tx, coin int64
	var body []byte
	err := r.Scan(&p.Ledger, &p.Name.Tenant, &p.Name.Ledger, &p.seq, &p.last, &key, &tx, &coin, &p.Script, &p.Required, &p.Creditable,
		&p.Balance.Confirmed, &p.Balance.Pending, &p.Balance.Immature, &p.Utxo, &body)
	if err != nil {
		return err
	}
	p.Key, p.Tx, p.Coin = record.Fingerprint(key), record.Fingerprint(tx), record.Fingerprint(coin)
	p.Body, p.stored = &satcastv1.LedgerPayment{}, p.Balance
	err = proto.Unmarshal(body, p.Body)
	p.wasPending = p.Body.Status == string(payment.Pending)
	return err
}

// Change is a payment's new state.
type Change struct {
	*Payment
	// Event is nil if only its part of the balance has changed. A new payment has one.
	Event *satcastv1.LedgerPayment
}

// totals is a ledger's, or for a tenant only a count of events.
type totals struct {
	seq int64
	Balance
}

// Record stores changes, and numbers their events in that order.
func (t *LeaderTx) Record(ctx context.Context, changes []Change) error {
	// Each total is first raised by what the changes add, and then counted up from where it was.
	ledgers, tenants := map[ID]totals{}, map[string]int64{}
	for _, c := range changes {
		sum := ledgers[c.Ledger]
		if sum.Balance = sum.plus(1, c.Balance).plus(-1, c.stored); c.Event != nil {
			sum.seq++
			tenants[c.Name.Tenant]++
		}
		ledgers[c.Ledger] = sum
	}
	ledgerSeqs, err := t.raiseLedgers(ctx, ledgers)
	if err != nil {
		return err
	}
	tenantSeqs, err := t.raiseTenants(ctx, tenants)
	if err != nil {
		return err
	}
	var fresh, changed, events [][]any
	now := time.Now().Unix()
	for _, c := range changes {
		last := c.last
		if c.Event != nil {
			ledgerSeqs[c.Ledger]++
			tenantSeqs[c.Name.Tenant]++
			body, err := proto.Marshal(c.Event)
			if err != nil {
				return err
			}
			events = append(events, []any{int64(c.Ledger), ledgerSeqs[c.Ledger], tenantSeqs[c.Name.Tenant], last, now, c.Name.Tenant, body})
			last = ledgerSeqs[c.Ledger]
			t.wake(FeedTopic(c.Ledger), TenantTopic(c.Name.Tenant))
		}
		row, err := c.row(cmp.Or(c.seq, last), last)
		if err != nil {
			return err
		} else if c.seq == 0 {
			fresh = append(fresh, row)
		} else {
			changed = append(changed, row)
		}
	}
	err = t.insert(ctx, "payments", paymentColumns, changed, `ON CONFLICT (ledger_id, seq) DO UPDATE SET
		last_seq = excluded.last_seq, final_at = excluded.final_at, confirmed = excluded.confirmed, pending = excluded.pending, immature = excluded.immature,
		utxo = excluded.utxo, body = excluded.body`)
	if err == nil && len(fresh) > 0 {
		err = t.dialect.copyRows(ctx, t.txn, "payments", paymentColumns, len(fresh), func(i int) []any { return fresh[i] })
	}
	if err == nil && len(events) > 0 {
		err = t.dialect.copyRows(ctx, t.txn, "events", []string{"ledger_id", "seq", "tenant_seq", "previous_seq", "created", "tenant", "body"},
			len(events), func(i int) []any { return events[i] })
	}
	if err == nil {
		err = t.noteMined(ctx, changes)
	}
	if err != nil {
		return err
	}
	return t.notePending(ctx, changes)
}

var paymentColumns = []string{
	"ledger_id", "seq", "last_seq", "fingerprint", "tx_fingerprint", "coin_fingerprint", "final_at", "confirmed", "pending", "immature",
	"required", "utxo", "creditable", "label", "script", "body",
}

func (p *Payment) row(seq, last int64) ([]any, error) {
	var coin, finalAt any
	if p.Coin != 0 {
		coin = int64(p.Coin)
	}
	if p.Body.Height != nil {
		finalAt = int64(*p.Body.Height + p.Required - 1)
	}
	body, err := proto.Marshal(p.Body)
	return []any{
		int64(p.Ledger), seq, last, int64(p.Key), int64(p.Tx), coin, finalAt, p.Balance.Confirmed, p.Balance.Pending, p.Balance.Immature,
		p.Required, p.Utxo, p.Creditable, p.Body.GetLabel(), p.Script, body,
	}, err
}

// raiseLedgers returns each one's seq from before.
func (t *LeaderTx) raiseLedgers(ctx context.Context, by map[ID]totals) (map[ID]int64, error) {
	type stored struct {
		id  ID
		seq int64
	}
	before := map[ID]int64{}
	if len(by) == 0 {
		return before, nil
	}
	found, err := collect(ctx, t.txn, func(r *sql.Rows, s *stored) error { return r.Scan(&s.id, &s.seq) },
		`SELECT ledger_id, seq FROM ledger_totals WHERE ledger_id = ANY($1)`, numbers(slices.Collect(maps.Keys(by))))
	if err != nil {
		return nil, err
	}
	for _, s := range found {
		before[s.id] = s.seq
	}
	var rows [][]any
	for id, sum := range by {
		rows = append(rows, []any{id, sum.seq, sum.Confirmed, sum.Pending, sum.Immature})
	}
	return before, t.insert(ctx, "ledger_totals AS was", []string{"ledger_id", "seq", "confirmed", "pending", "immature"}, rows, `
		ON CONFLICT (ledger_id) DO UPDATE SET seq = was.seq + excluded.seq,
			confirmed = was.confirmed + excluded.confirmed, pending = was.pending + excluded.pending, immature = was.immature + excluded.immature`)
}

func (t *LeaderTx) raiseTenants(ctx context.Context, by map[string]int64) (map[string]int64, error) {
	before := map[string]int64{}
	for tenant, events := range by {
		var seq int64
		err := t.row(ctx, `
			INSERT INTO tenant_totals (tenant, seq) VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET seq = tenant_totals.seq + $2 RETURNING seq`,
			tenant, events).Scan(&seq)
		if err != nil {
			return nil, err
		}
		before[tenant] = seq - events
	}
	return before, nil
}
