package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// bank is a database of the deposits example, with a ledger of its own and a follower.
type bank struct {
	examples
	flags    []string
	ledger   *client.Ledger
	follower *example
	want     []string // the journal
}

func (x examples) newBank(t *testing.T, flags ...string) *bank {
	e := &bank{
		examples: x, flags: append(flags, "-db", filepath.Join(t.TempDir(), "what? 100% #1.db"), "-ledger", t.Name()),
		ledger: caller{gateway: x.gateway, token: x.token}.sdk(t).Ledger(t.Name()),
	}
	e.follow(t)
	return e
}

func (e *bank) run(t *testing.T, args ...string) *example {
	t.Helper()
	return e.start(t, nil, "deposits", slices.Concat(e.flags, args)...)
}

func (e *bank) follow(t *testing.T) {
	t.Helper()
	e.follower = e.run(t, "follow")
	e.follower.AwaitLog(t, "the journal is at")
}

func (e *bank) newAddress(t *testing.T, account string) regtest.Address {
	t.Helper()
	a := regtest.NewAddress()
	e.run(t, "add", account, a.String()).succeeds(t)
	return a
}

// awaitLedger waits until the ledger is level with the node, and returns the end of its feed.
func (s scene) awaitLedger(t *testing.T, ledger *client.Ledger) client.FeedPlace {
	t.Helper()
	tip := s.Tip(t).Height
	s.gateway.Await(t, "the ledger to reach the tip", func() bool {
		info, err := ledger.Info(t.Context())
		check(t, err)
		return info.InSync && info.Height == tip
	})
	end, err := ledger.Feed().Newest(t.Context())
	check(t, err)
	return end
}

// gains waits for the tip, and expects that the journal has gained exactly these entries.
func (e *bank) gains(t *testing.T, entries ...string) {
	t.Helper()
	e.follower.Await(t, "the end of the feed", func() bool {
		end := e.awaitLedger(t, e.ledger)
		return strings.Contains(e.follower.Log(), fmt.Sprintf("seq=%d id=%s", end.Seq, end.ID))
	})
	journal := e.run(t, "journal")
	journal.succeeds(t)
	e.want = slices.Sorted(slices.Values(append(e.want, entries...)))
	if got := slices.Sorted(slices.Values(journal.lines())); !slices.Equal(got, e.want) {
		t.Fatalf("the journal has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(e.want, "\n"))
	}
}

func journalEntry(account string, amount int64, output wire.OutPoint) string {
	return fmt.Sprintf("%q %+d sat for %s", account, amount, output)
}

func outputOf(tx *regtest.Tx, vout uint32) wire.OutPoint {
	return wire.OutPoint{Hash: tx.ID(), Index: vout}
}

func (x examples) deposits(t *testing.T) {
	const bobby = "Bob'); DROP TABLE journal; --"
	e := x.newBank(t)
	alice, bob := e.newAddress(t, "alice"), e.newAddress(t, bobby)

	// Of these, a replacement and a shallow reorg take two away. A sweep is no deposit.
	kept, undone := x.Pay(t, alice.Output(10_000), bob.Output(20_000), alice.Output(10_000)), x.Draft(t, alice.Output(3000))
	x.Send(t, x.Pay(t, alice.Output(4000)).Rival())
	x.Send(t, sweep(kept, bob))
	x.Mine(t)
	x.MineOnly(t, undone)
	e.gains(t)
	x.Reorg(t, 1, undone.Rival())
	x.MineMany(t, 2)
	e.gains(t)
	x.Mine(t)
	e.gains(t, journalEntry("alice", 10_000, outputOf(kept, 0)), journalEntry(bobby, 20_000, outputOf(kept, 1)), journalEntry("alice", 10_000, outputOf(kept, 2)))
	if log := e.follower.Log(); strings.Contains(log, "ERROR") {
		t.Errorf("an alarm without a cause: %s", log)
	}

	// A deep reorg keeps one credited deposit, takes one away, and puts one back in the mempool.
	survivor, stolen, delayed := x.Draft(t, alice.Output(5000)), x.Draft(t, alice.Output(6000)), x.Draft(t, bob.Output(7000))
	x.MineOnly(t, survivor, stolen, delayed)
	x.MineMany(t, 5)
	e.gains(t, journalEntry("alice", 5000, outputOf(survivor, 0)), journalEntry("alice", 6000, outputOf(stolen, 0)), journalEntry(bobby, 7000, outputOf(delayed, 0)))
	x.Reorg(t, 6, survivor, stolen.Rival())
	e.gains(t, journalEntry("alice", -6000, outputOf(stolen, 0)), journalEntry(bobby, -7000, outputOf(delayed, 0)))
	e.follower.AwaitLog(t, `ERROR .* REVERSED.* account=alice amount=6000 `)
}

// awaitTip waits until the gateway is as high as the node.
func (x examples) awaitTip(t *testing.T) {
	t.Helper()
	x.gateway.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(x.Tip(t).Height))
}

func (x examples) depositsThroughKills(t *testing.T) {
	e := x.newBank(t, "-confirmations", "1")
	alice := e.newAddress(t, "alice")
	var credits []string
	pay := func() {
		credits = append(credits, journalEntry("alice", 1000, outputOf(x.Pay(t, alice.Output(1000)), 0)))
		x.Mine(t)
	}
	for range 4 {
		pay()
		e.follower.Kill(t) // as it deals with the block, or just before or after
		pay()
		e.follow(t)
		e.gains(t, credits...)
		credits = nil
	}
}

// depositsAfterA410 loses the whole ledger, which is the worst that a restore can do.
func (x examples) depositsAfterA410(t *testing.T) {
	e, alice := x.newBank(t, "-confirmations", "1"), regtest.NewAddress()
	x.Pay(t, alice.Output(500)) // before the address was hers
	x.Mine(t)
	x.awaitTip(t)
	e.run(t, "add", "alice", alice.String()).succeeds(t)
	bob := e.newAddress(t, "bob")
	kept, stolen := x.Draft(t, alice.Output(1000), bob.Output(5000)), x.Draft(t, alice.Output(2000))
	x.MineOnly(t, kept)
	x.MineOnly(t, stolen)
	e.gains(t, journalEntry("alice", 1000, outputOf(kept, 0)), journalEntry("bob", 5000, outputOf(kept, 1)), journalEntry("alice", 2000, outputOf(stolen, 0)))

	e.follower.Stop(t)
	check(t, e.ledger.Delete(t.Context()))
	e.run(t, "add", "bob", alice.String()).fails(t, `belongs to "alice"`)
	e.run(t, "add", "bob", bob.String()).succeeds(t) // which must not cost him his earlier deposit
	missed := stolen.Rival(alice.Output(3000))
	x.Reorg(t, 1, missed)
	x.awaitTip(t)
	e.follow(t)
	e.follower.AwaitLog(t, `setting the credits(?s:.*)the journal is at`)
	e.gains(t, journalEntry("alice", -2000, outputOf(stolen, 0)), journalEntry("alice", 3000, outputOf(missed, 0)))

	later := x.Pay(t, alice.Output(4000))
	x.Mine(t)
	e.gains(t, journalEntry("alice", 4000, outputOf(later, 0)))
}

func (x examples) depositAddresses(t *testing.T) {
	e, a, used := x.newBank(t, "-confirmations", "1"), regtest.NewAddress(), regtest.NewAddress()
	e.run(t, "add", "alice", strings.ToUpper(a.String())).succeeds(t)
	e.run(t, "add", "alice", a.String()).succeeds(t)
	e.run(t, "add", "bob", a.String()).fails(t, `belongs to "alice"`)
	e.run(t, "add", "bob", "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4").fails(t, `do not hand out.*items\[0\]`)

	down := cluster.StartProxy(t, x.gateway.GRPC)
	down.Cut()
	interrupted := e.run(t, "-server", down.Addr, "add", "bob", used.String())
	interrupted.AwaitLog(t, "call failed")
	interrupted.Signal(t, syscall.SIGINT)
	interrupted.fails(t, "do not hand out")

	x.MineOnly(t, x.Draft(t, used.Output(500)))
	from, paid := x.next(t), x.Pay(t, a.Output(1000), used.Output(2000))
	x.Mine(t)
	e.gains(t, journalEntry("alice", 1000, outputOf(paid, 0)))
	e.run(t, "-from", from, "add", "bob", used.String()).succeeds(t)
	e.gains(t, journalEntry("bob", 2000, outputOf(paid, 1)))
}
