package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// bank is a database of the deposits example, with a follower.
type bank struct {
	examples
	db       string
	follower *example
	want     []string // the journal, without its heights
}

func (x examples) newBank(t *testing.T) *bank {
	e := &bank{examples: x, db: filepath.Join(t.TempDir(), "what? 100% #1.db")}
	e.follow(t)
	return e
}

func (e *bank) run(t *testing.T, args ...string) *example {
	t.Helper()
	return e.start(t, nil, "deposits", append([]string{"-db", e.db}, args...)...)
}

func (e *bank) follow(t *testing.T, flags ...string) {
	t.Helper()
	e.follower = e.run(t, append(flags, "follow")...)
}

func (e *bank) newAddress(t *testing.T, account string) regtest.Address {
	t.Helper()
	a := regtest.NewAddress()
	e.run(t, "add", account, a.String()).succeeds(t)
	return a
}

// gains waits for the tip, and expects that the journal has gained exactly these entries.
func (e *bank) gains(t *testing.T, entries ...string) {
	t.Helper()
	e.follower.says(t, "at block %d", e.Tip(t).Height)
	journal := e.run(t, "journal")
	journal.succeeds(t)
	var got []string
	for _, line := range journal.lines() {
		entry, _, _ := strings.Cut(line, " at block ")
		got = append(got, entry)
	}
	e.want = append(e.want, entries...)
	slices.Sort(e.want)
	if slices.Sort(got); !slices.Equal(got, e.want) {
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
	e.follower.AwaitLog(t, `ERROR A REORG .* depth=6 `)
	e.follower.AwaitLog(t, `ERROR .* REVERSED.* account=alice amount=6000 `)

	reward := x.mineTo(t, alice, delayed)
	x.MineMany(t, 98)
	e.gains(t, journalEntry(bobby, 7000, outputOf(delayed, 0)))
	x.Mine(t)
	e.gains(t, journalEntry("alice", reward.Amount, reward.OutPoint))

	// While it is down, a deep reorg moves a credited deposit to a later block, which is final too.
	moved := x.Draft(t, alice.Output(8000))
	x.MineOnly(t, moved)
	x.MineMany(t, 5)
	e.gains(t, journalEntry("alice", 8000, outputOf(moved, 0)))
	e.follower.Kill(t)
	x.Reorg(t, 6)
	missed := x.Draft(t, bob.Output(9000))
	x.MineOnly(t, missed)
	x.MineOnly(t, moved)
	x.MineMany(t, 5)
	x.awaitTip(t)
	e.follow(t)
	e.gains(t, journalEntry(bobby, 9000, outputOf(missed, 0)))
}

// awaitTip waits until the gateway is as high as the node.
func (x examples) awaitTip(t *testing.T) {
	t.Helper()
	x.gateway.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(x.Tip(t).Height))
}

func (x examples) depositsThroughKills(t *testing.T) {
	e := x.newBank(t)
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
		e.follow(t, "-confirmations", "1")
		e.gains(t, credits...)
		credits = nil
	}
}

func (x examples) depositsAfterAFreeze(t *testing.T) {
	e := x.newBank(t)
	alice := e.newAddress(t, "alice")
	e.follower.Stop(t)
	link := cluster.StartProxy(t, x.gateway.GRPC)
	e.follow(t, "-server", link.Addr, "-token", x.tightToken)
	e.gains(t)

	// Its link freezes, and not the process, which might have the database locked.
	link.Stall()
	old := e.follower
	e.follow(t, "-token", x.tightToken, "-confirmations", "1")
	e.gains(t)
	old.fails(t, "another follower has taken over")
	paid := x.Pay(t, alice.Output(1000))
	x.Mine(t)
	e.gains(t, journalEntry("alice", 1000, outputOf(paid, 0)))
}

func (x examples) depositAddresses(t *testing.T) {
	e := x.newBank(t)
	a := regtest.NewAddress()
	e.run(t, "add", "alice", strings.ToUpper(a.String())).succeeds(t)
	e.run(t, "add", "alice", a.String()).succeeds(t)
	e.run(t, "add", "bob", a.String()).fails(t, `belongs to "alice"`)
	e.run(t, "add", "bob", "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4").fails(t, `refused 1 item \(malformed\)`)

	first := e.follower
	e.follow(t, "-confirmations", "1")
	first.fails(t, "another follower has taken over")
	paid := x.Pay(t, a.Output(1000))
	x.Mine(t)
	e.gains(t, journalEntry("alice", 1000, outputOf(paid, 0)))
}

func (x examples) depositAddressWithNoFollower(t *testing.T) {
	e, a := &bank{examples: x, db: filepath.Join(t.TempDir(), "new.db")}, regtest.NewAddress().String()
	down := cluster.StartProxy(t, x.gateway.GRPC)
	down.Cut()
	e.run(t, "-server", down.Addr, "-wait", "100ms", "add", "alice", a).fails(t, "asking the gateway.*deadline")
	interrupted := e.run(t, "-server", down.Addr, "add", "alice", a)
	interrupted.AwaitLog(t, "interrupted")
	interrupted.Signal(t, syscall.SIGINT)
	interrupted.fails(t, "asking the gateway")

	// On a slow machine, the gateway's answer may be what it gives up on.
	e.run(t, "-wait", "1s", "add", "alice", a).fails(t, "start the follower|asking the gateway")
	e.follow(t)
	e.run(t, "add", "alice", a).succeeds(t)
}

// depositsTooOld comes last, since it leaves a long chain.
func (x examples) depositsTooOld(t *testing.T) {
	e := x.newBank(t)
	alice := e.newAddress(t, "alice")
	kept, stolen := x.Draft(t, alice.Output(1000)), x.Draft(t, alice.Output(2000))
	x.MineOnly(t, kept)
	x.MineOnly(t, stolen)
	x.MineMany(t, 5)
	e.gains(t, journalEntry("alice", 1000, outputOf(kept, 0)), journalEntry("alice", 2000, outputOf(stolen, 0)))
	e.follower.Stop(t)
	skipping := fmt.Sprint(x.Tip(t).Height + 2)

	missed := stolen.Rival(alice.Output(3000))
	x.Reorg(t, 6, missed)
	x.MineMany(t, 10_000)
	x.awaitTip(t)
	advised := e.run(t, "follow").fails(t, `\(too_old\)(?s:.*) -rescan (\d+)`)[1]
	e.run(t, "-rescan", skipping, "follow").fails(t, "would skip blocks")
	e.follow(t, "-rescan", advised)
	e.gains(t, journalEntry("alice", -2000, outputOf(stolen, 0)), journalEntry("alice", 3000, outputOf(missed, 0)))
}
