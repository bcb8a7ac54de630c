package integration

import (
	"testing"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// keep makes a ledger in which one confirmation credits alice, and returns her address.
func (s scenarios) keep(t *testing.T, name string) regtest.Address {
	shop, ledger := regtest.NewAddress(), s.client(t, s.free).Ledger(name)
	_, err := ledger.Put(t.Context(), client.LedgerSettings{Confirmations: 1})
	check(t, err)
	_, err = ledger.Add(t.Context(), []client.LedgerItem{{Item: shop.String(), Label: "alice"}}, client.LedgerAddOptions{})
	check(t, err)
	s.gateway.Await(t, "the ledger to be in sync", func() bool {
		info, err := ledger.Info(t.Context())
		return err == nil && info.InSync
	})
	return shop
}

// event requires each program's next line to be this event, and returns its id.
func (s scenarios) event(t *testing.T, seq uint64, tx *regtest.Tx, status string, credit int64) (id string) {
	t.Helper()
	for _, d := range s.sdkDrivers {
		e := d.next()
		d.same([]any{e.Seq, e.Txid, e.Status, e.Label, e.Credit}, []any{seq, tx.ID().String(), status, "alice", credit})
		id = e.ID
	}
	return id
}

func (s scenarios) cutFeed(t *testing.T) {
	const name = "eu/shop ?#%2F+é"
	shop, first, second := s.keep(t, name), s.link(t), s.link(t)
	s.send(sdkCommand{Do: "follow", Token: s.free.secret, Ledger: name}, first.Endpoint, second.Endpoint)
	tx := s.Pay(t, shop.Output(1000))
	s.event(t, 1, tx, "pending", 0)

	second.each((*cluster.Proxy).Cut)
	first.each((*cluster.Proxy).Cut)
	s.Mine(t)
	second.each((*cluster.Proxy).Release)
	s.event(t, 2, tx, "final", 1000)
	s.Reorg(t, 1, tx.Rival())
	s.event(t, 3, tx, "withdrawn", -1000)

	check(t, s.client(t, s.free).Ledger(name).Delete(t.Context()))
	s.fail("not_found", "")
}

// A ledger that is made anew uses its numbers again, as one that is restored from a backup does.
func (s scenarios) feedGone(t *testing.T) {
	follow := sdkCommand{Do: "follow", Token: s.free.secret, Ledger: "restored"}
	lost := s.Pay(t, s.keep(t, follow.Ledger).Output(1000))
	s.send(follow, s.gateway.Endpoint)
	follow.After, follow.AfterID = 1, s.event(t, 1, lost, "pending", 0)
	s.stop()

	ledger := s.client(t, s.free).Ledger(follow.Ledger)
	check(t, ledger.Delete(t.Context()))
	shop := s.keep(t, follow.Ledger)
	kept := s.Draft(t, shop.Output(2000))
	s.MineOnly(t, kept)
	followFeed(t, ledger.Feed(), client.FeedPlace{}).next()
	s.send(follow, s.gateway.Endpoint)
	s.fail("gone", "")

	for _, d := range s.sdkDrivers {
		d.send(sdkCommand{Do: "payments", Token: s.free.secret, Ledger: follow.Ledger}, s.gateway.Endpoint)
		list := d.next()
		d.same(list.Payments, []sdkCredit{{kept.ID().String(), 2000}})
		d.stop()
		follow.After, follow.AfterID = list.Seq, list.ID
		d.send(follow, s.gateway.Endpoint)
	}
	s.event(t, 2, s.Pay(t, shop.Output(3000)), "pending", 0)
}
