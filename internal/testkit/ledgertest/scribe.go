package ledgertest

import (
	"crypto/rand"
	"testing"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// Scribe holds the lease and writes events as the leader does, for tests that need feeds and no chain.
type Scribe struct {
	Epoch ledger.ID

	t     testing.TB
	store *ledger.Store
}

// NewScribe deposes whoever leads.
func NewScribe(t testing.TB, store *ledger.Store) *Scribe {
	t.Helper()
	lease, err := store.Lease(t.Context())
	bustest.Check(t, err)
	epoch, err := store.Claim(t.Context(), lease)
	bustest.Check(t, err)
	return &Scribe{epoch, t, store}
}

// Ledger makes one, and returns its feed.
func (s *Scribe) Ledger(name ledger.Name, idleDays uint32) ledger.Feed {
	s.t.Helper()
	bustest.Check(s.t, s.store.Put(s.t.Context(), name, ledger.Settings{Confirmations: 1, Gap: 2, IdleDays: idleDays}))
	feed, err := s.store.FeedOf(s.t.Context(), name)
	bustest.Check(s.t, err)
	return feed
}

// Event is the part of one that such tests care about.
type Event struct {
	Status string
	Credit int64
	Key    record.Fingerprint
}

// Write commits events together, each of a new payment.
func (s *Scribe) Write(name ledger.Name, events ...Event) {
	s.t.Helper()
	ctx := s.t.Context()
	feed, err := s.store.FeedOf(ctx, name)
	bustest.Check(s.t, err)
	var changes []ledger.Change
	for _, e := range events {
		body := &satcastv1.LedgerPayment{Status: e.Status, Kind: "received", CreditedSat: e.Credit, Id: new(rand.Text()), Ledger: &name.Ledger, CreditSat: &e.Credit}
		changes = append(changes, ledger.Change{Payment: &ledger.Payment{Ledger: feed.Ledger, Name: name, Body: body, Key: e.Key}, Event: body})
	}
	checkpoint, err := s.store.Checkpoint(ctx, s.Epoch)
	bustest.Check(s.t, err)
	_, err = s.store.Lead(ctx, checkpoint, func(tx *ledger.LeaderTx) error { return tx.Record(ctx, changes) })
	bustest.Check(s.t, err)
}
