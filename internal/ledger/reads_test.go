package ledger_test

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	mathrand "math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// desk writes as a leader does, so that a test can read.
type desk struct {
	*testing.T
	store *ledger.Store
	at    ledger.Checkpoint
}

// account is a ledger on a desk.
type account struct {
	*desk
	name ledger.Name
	feed ledger.Feed
}

func newDesk(t *testing.T, store *ledger.Store) *desk {
	epoch, err := store.Claim(t.Context(), ledger.Lease{})
	bustest.Check(t, err)
	at, err := store.Checkpoint(t.Context(), epoch)
	bustest.Check(t, err)
	return &desk{t, store, at}
}

func (d *desk) equal(got, want any) {
	d.Helper()
	if !reflect.DeepEqual(got, want) {
		d.Fatalf("got %+v, want %+v", got, want)
	}
}

func (d *desk) fails(err, kind error) {
	d.Helper()
	if !errors.Is(err, kind) {
		d.Fatalf("got %v, want %v", err, kind)
	}
}

func (d *desk) tamper(query string, args ...any) {
	d.Helper()
	bustest.Check(d, d.store.Tamper(d.Context(), query, args...))
}

func (d *desk) lead(work func(*ledger.LeaderTx) error) {
	d.Helper()
	var err error
	d.at, err = d.store.Lead(d.Context(), d.at, work)
	bustest.Check(d, err)
}

func (d *desk) moveTo(height uint32) {
	d.lead(func(tx *ledger.LeaderTx) error {
		return tx.Move(d.Context(), chain.BlockRef{Height: height}, nil, true)
	})
}

func (d *desk) open(tenant, name string) account {
	a := account{desk: d, name: ledger.Name{Tenant: tenant, Ledger: name}}
	bustest.Check(d, d.store.Put(d.Context(), a.name, ledger.Settings{Confirmations: 1, Gap: 2}))
	var err error
	a.feed, err = d.store.FeedOf(d.Context(), a.name)
	bustest.Check(d, err)
	return a
}

// set gives payment n an event. A label's payments are to the address of the same name.
func (a account) set(n int, label string, credited int64, balance ledger.Balance, utxo bool) {
	a.Helper()
	to := regtest.NamedAddress(label)
	p := ledger.Payment{
		Ledger: a.feed.Ledger, Name: a.name, Tx: record.Fingerprint(a.feed.Ledger) + record.Fingerprint(n),
		Key: ledger.ScriptKey(to.ScriptHash()).Fingerprint(), Script: to.Script(), Required: 1,
	}
	stored, err := a.store.Payments(a.Context(), ledger.Wanted{Txs: []record.Fingerprint{p.Tx}})
	bustest.Check(a, err)
	if len(stored) > 0 {
		p = stored[0]
	}
	credit := credited - p.Body.GetCreditedSat()
	p.Body = &satcastv1.LedgerPayment{Status: "final", PaymentId: fmt.Sprint(n), Label: &label, CreditedSat: credited, Height: new(uint32(10)), Confirmations: 1}
	p.Balance, p.Utxo = balance, utxo
	event := proto.CloneOf(p.Body)
	event.Id, event.Ledger, event.CreditSat = new(rand.Text()), &a.name.Ledger, &credit
	a.lead(func(tx *ledger.LeaderTx) error {
		return tx.Record(a.Context(), []ledger.Change{{Payment: &p, Event: event}})
	})
}

func (a account) credit(n int, credited int64) { a.set(n, "", credited, ledger.Balance{}, false) }

func (a account) add(quota *uint64, items ...ledger.Given) error {
	_, err := a.store.Add(a.Context(), a.name, ledger.Add{Items: items, Params: &chaincfg.RegressionNetParams, TenantQuota: quota})
	return err
}

func (a account) summary() ledger.Summary {
	a.Helper()
	s, err := a.store.Get(a.Context(), a.name)
	bustest.Check(a, err)
	return s
}

// seqs returns those of the events after a place, or "gone".
func (d *desk) seqs(f ledger.Feed, after uint64, id string, limit int) string {
	d.Helper()
	found, err := d.store.Events(d.Context(), f, after, id, limit)
	if errors.Is(err, ledger.ErrGone) {
		return "gone"
	}
	bustest.Check(d, err)
	var seqs []string
	for _, e := range found.Events {
		seqs = append(seqs, fmt.Sprint(e.GetLedger(), e.GetSeq()))
	}
	return strings.Join(seqs, " ")
}

func TestReads(t *testing.T) {
	t.Parallel()
	ledgertest.OnEach(t, func(t *testing.T, open ledgertest.Open) {
		for name, test := range map[string]func(*desk){
			"feeds": readFeeds, "a statement is as of one event": readStatements, "a statement that is overtaken": readOvertaken,
			"holdings": readHoldings, "summaries": readSummaries, "items": readItemPages, "deletion": readDeleted, "visits": readVisits,
		} {
			t.Run(name, func(t *testing.T) { test(newDesk(t, open(t))) })
		}
	})
}

func readFeeds(d *desk) {
	a, b, other, all := d.open("t", "a"), d.open("t", "b"), d.open("u", "a"), ledger.Feed{Tenant: "t"}
	d.equal([]string{d.seqs(a.feed, 0, "", 9), d.seqs(all, 0, "", 9), d.seqs(all, 1, "", 9)}, []string{"", "", "gone"})
	a.credit(1, 5)
	b.credit(1, 5)
	other.credit(1, 5)
	a.credit(2, 5)
	second, err := d.store.Newest(d.Context(), a.feed)
	bustest.Check(d, err)
	a.credit(1, 0)
	d.equal(d.seqs(a.feed, 0, "", 9), "a1 a2 a3")
	d.equal(d.seqs(a.feed, 0, "", 2), "a1 a2")
	d.equal(d.seqs(all, 1, "", 9), "b2 a3 a4")
	d.equal(d.seqs(a.feed, 2, second.ID, 9), "a3")
	d.equal(d.seqs(all, 3, second.ID, 9), "a4")
	d.equal(d.seqs(a.feed, 3, "", 9), "")
	for _, after := range []uint64{0, 1, 3, 4, math.MaxUint64} {
		d.equal(d.seqs(a.feed, after, second.ID, 9), "gone")
	}

	d.tamper(`DELETE FROM events WHERE tenant_seq = 2`)
	d.equal([]string{d.seqs(all, 0, "", 9), d.seqs(all, 1, "", 9)}, []string{"a1", "gone"})
	d.expire(2)
	d.equal([]string{d.seqs(a.feed, 0, "", 9), d.seqs(a.feed, 1, "", 9), d.seqs(a.feed, 2, second.ID, 9)}, []string{"gone", "gone", "a3"})
	d.expire(1)
	d.equal([]string{d.seqs(a.feed, 2, second.ID, 9), d.seqs(a.feed, 3, "", 9), d.seqs(a.feed, 3, "any", 9)}, []string{"gone", "", "gone"})
}

// expire deletes the oldest events of the tenant t.
func (d *desk) expire(events int) {
	_, err := d.store.ExpireEvents(d.Context(), "t", time.Now().Add(time.Hour), events)
	bustest.Check(d, err)
}

// readStatements recovers as a client does, while payments change between all of its pages.
func readStatements(d *desk) {
	a, random, truth := d.open("t", "a"), mathrand.New(mathrand.NewPCG(1, 2)), map[string]int64{}
	churn := func(times, payments int) {
		for range times {
			n, credited := random.IntN(payments), random.Int64N(1000)
			a.credit(n, credited)
			truth[fmt.Sprint(n)] = credited
		}
	}
	churn(20, 12)
	then, credits, asOf := maps.Clone(truth), map[string]int64{}, ledger.Place{}
	for page := (ledger.Page{Limit: 2}); ; {
		st, err := d.store.Statement(d.Context(), a.feed, ledger.Filter{}, page)
		bustest.Check(d, err)
		asOf = cmp.Or(asOf, st.AsOf)
		d.equal([]any{st.AsOf, st.TenantSeq}, []any{asOf, uint64(20)})
		for _, p := range st.Rows {
			d.equal(p.Id == nil && p.CreditSat == nil, true)
			credits[p.PaymentId] += p.CreditedSat
		}
		churn(8, 16)
		if page.Token = st.Next; st.Next == "" {
			break
		}
	}
	d.equal(credits, then)
	found, err := d.store.Events(d.Context(), a.feed, asOf.Seq, asOf.ID, 1000)
	bustest.Check(d, err)
	for _, e := range found.Events {
		credits[e.PaymentId] += e.GetCreditSat()
	}
	d.equal(credits, truth)
}

func readOvertaken(d *desk) {
	a, b := d.open("t", "a"), d.open("t", "b")
	for n := range 3 {
		a.credit(n, 1)
		b.credit(n, 1)
	}
	first, err := d.store.Statement(d.Context(), a.feed, ledger.Filter{}, ledger.Page{Limit: 1})
	bustest.Check(d, err)
	next := func(f ledger.Feed) error {
		_, err := d.store.Statement(d.Context(), f, ledger.Filter{}, ledger.Page{Token: first.Next, Limit: 1})
		return err
	}
	_, err = d.store.Utxos(d.Context(), a.feed, ledger.Filter{}, ledger.Page{Token: first.Next, Limit: 1})
	d.fails(err, ledger.ErrInvalid)
	d.tamper(`UPDATE ledger_totals SET seq = 2`)
	d.fails(next(a.feed), ledger.ErrConflict)
	d.tamper(`UPDATE ledger_totals SET seq = 3`)
	d.expire(6)
	bustest.Check(d, next(a.feed))
	d.fails(next(b.feed), ledger.ErrConflict)
	a.credit(1, 2)
	d.fails(next(a.feed), ledger.ErrConflict)
}

func readHoldings(d *desk) {
	a := d.open("t", "a")
	a.set(1, "ann", 0, ledger.Balance{Confirmed: 1, Immature: 1}, true)
	a.set(2, "ann", 0, ledger.Balance{Confirmed: 10, Pending: -10}, false)
	a.set(3, "bob", 0, ledger.Balance{Pending: 100}, true)
	a.set(4, "ann", 0, ledger.Balance{}, false)
	a.set(5, "ann", 0, ledger.Balance{Confirmed: 1000}, true)
	a.set(6, "", 0, ledger.Balance{}, true)
	d.open("t", "b").set(1, "ann", 0, ledger.Balance{Confirmed: 7}, true)
	d.moveTo(14)
	for _, c := range []struct {
		filter          ledger.Filter
		balance         ledger.Balance
		utxos, payments string
	}{
		{ledger.Filter{}, ledger.Balance{Confirmed: 1011, Pending: 90, Immature: 1}, "1356", "123456"},
		{ledger.Filter{Label: new("ann")}, ledger.Balance{Confirmed: 1011, Pending: -10, Immature: 1}, "15", "1245"},
		{ledger.Filter{Script: regtest.NamedAddress("bob").Script()}, ledger.Balance{Pending: 100}, "3", "3"},
		{ledger.Filter{Label: new("")}, ledger.Balance{}, "6", "6"},
		{ledger.Filter{Label: new("an")}, ledger.Balance{}, "", ""},
	} {
		balance, asOf, err := d.store.Balance(d.Context(), a.feed, c.filter)
		d.equal([]any{balance, asOf.Seq, err}, []any{c.balance, uint64(6), nil})
		ids := func(list func(ledger.Page) (ledger.Listed[ledger.Recorded], error)) (all string) {
			for _, p := range everyRow(d, 1, list) {
				d.equal(p.Confirmations, uint32(5))
				all += p.PaymentId
			}
			return all
		}
		d.equal(ids(func(p ledger.Page) (ledger.Listed[ledger.Recorded], error) {
			return d.store.Utxos(d.Context(), a.feed, c.filter, p)
		}), c.utxos)
		d.equal(ids(func(p ledger.Page) (ledger.Listed[ledger.Recorded], error) {
			st, err := d.store.Statement(d.Context(), a.feed, c.filter, p)
			return st.Listed, err
		}), c.payments)
	}
}

func everyRow[T any](d *desk, limit int, list func(ledger.Page) (ledger.Listed[T], error)) (rows []T) {
	d.Helper()
	for page := (ledger.Page{Limit: limit}); ; {
		l, err := list(page)
		bustest.Check(d, err)
		if rows, page.Token = append(rows, l.Rows...), l.Next; l.Next == "" {
			return rows
		}
	}
}

const readWallet = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs"

func readSummaries(d *desk) {
	a, b := d.open("t", "a"), d.open("t", "b/..")
	d.open("u", "c")
	d.equal(a.summary().InSync, false)
	d.moveTo(7)
	bustest.Check(d, a.add(nil, ledger.Given{Item: readWallet}))
	d.equal([]bool{a.summary().InSync, b.summary().InSync}, []bool{false, true})
	d.tamper(`DELETE FROM backfills`)
	a.credit(1, 1)
	d.equal(a.summary(), ledger.Summary{Name: "a", Settings: ledger.Settings{Confirmations: 1, Gap: 2}, Items: 1, Scripts: 4, Seq: 1, Height: 7, InSync: true})
	d.equal(everyRow(d, 1, func(p ledger.Page) (ledger.Listed[ledger.Summary], error) { return d.store.List(d.Context(), "t", p) }),
		[]ledger.Summary{a.summary(), b.summary()})
	d.tamper(`UPDATE wallets SET needed = derived + 1`)
	d.equal([]bool{a.summary().InSync, b.summary().InSync}, []bool{false, true})
	d.tamper(`UPDATE lease SET renewed = $1`, time.Now().Add(-2*ledger.LeaseFresh).Unix())
	d.equal(b.summary().InSync, false)
}

func readItemPages(d *desk) {
	a := d.open("t", "a")
	var given []ledger.Given
	for i := range 5 {
		given = append(given, ledger.Given{Item: regtest.NewAddress().String(), Label: fmt.Sprint("'", i)})
	}
	bustest.Check(d, a.add(nil, given...))
	pages := 0
	list := func(p ledger.Page) (ledger.Listed[ledger.Item], error) {
		pages++
		return d.store.Items(d.Context(), a.feed, p)
	}
	for i, item := range everyRow(d, 2, list) {
		d.equal(item.Given, given[i])
	}
	d.equal(pages, 3)
	d.tamper(`UPDATE items SET item = $1`, strings.Repeat("x", 600_000))
	pages = 0
	d.equal(len(everyRow(d, 1000, list)), 5)
	d.equal(pages, 3)
}

func readDeleted(d *desk) {
	a, b, quota := d.open("t", "a"), d.open("t", "b"), new(uint64(1))
	item := ledger.Given{Item: regtest.NewAddress().String()}
	bustest.Check(d, a.add(quota, item))
	d.fails(b.add(quota, item), ledger.ErrQuota)
	a.credit(1, 1)
	d.fails(d.store.Delete(d.Context(), ledger.Name{Tenant: "u", Ledger: "a"}), ledger.ErrNoLedger)
	bustest.Check(d, d.store.Delete(d.Context(), a.name))
	bustest.Check(d, b.add(quota, item))
	again := d.open("t", "a")
	_, err := d.store.Events(d.Context(), a.feed, 0, "", 1)
	d.fails(err, ledger.ErrNoLedger)
	_, _, err = d.store.Balance(d.Context(), a.feed, ledger.Filter{})
	d.fails(err, ledger.ErrNoLedger)
	d.equal([]string{d.seqs(again.feed, 0, "", 9), d.seqs(ledger.Feed{Tenant: "t"}, 0, "", 9)}, []string{"", "a1"})
}

func readVisits(d *desk) {
	a, b := d.open("t", "a"), d.open("t", "b")
	d.tamper(`UPDATE ledgers SET last_read = 1, idle_days = CASE WHEN name = 'a' THEN 1 ELSE 0 END`)
	for _, each := range []account{a, b} {
		feed, err := d.store.Visit(d.Context(), each.name)
		d.equal([]any{feed, err}, []any{each.feed, nil})
	}
	fresh, err := d.store.Count(d.Context(), `SELECT sum(idle_days + 10) FROM ledgers WHERE last_read > 1`)
	d.equal([]any{fresh, err}, []any{int64(11), nil})
}
