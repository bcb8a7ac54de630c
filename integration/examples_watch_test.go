package integration

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// These are the lines that the examples' package facts prints.
func pendingLine(fact string) string   { return "pending: " + fact }
func withdrawnLine(fact string) string { return "withdrawn: " + fact }
func blockLine(block chain.BlockRef, fact string) string {
	return fmt.Sprintf("block %d: %s", block.Height, fact)
}

func (x examples) wallet(t *testing.T) {
	balance := func(e *example, confirmed, pending, immature, unused int) {
		t.Helper()
		e.says(t, "block %d: %d sat confirmed, %+d pending, %d immature; unused from index %d", x.Tip(t).Height, confirmed, pending, immature, unused)
	}
	// Index 45 is out of sight until index 30 is found, which was paid later. Each output has 1000 sat.
	a := newAccount(t)
	x.MineOnly(t, x.Draft(t, a.output(t, 0, 45)))
	x.MineOnly(t, x.Draft(t, a.output(t, 1, 30)))
	e := x.start(t, nil, "wallet", a.descriptor("/<0;1>/*"))
	balance(e, 2000, 0, 0, 46)

	outbid := x.Pay(t, a.output(t, 0, 1), a.output(t, 0, 2))
	balance(e, 2000, 2000, 0, 46)
	undone := x.Send(t, outbid.Rival(a.output(t, 0, 3)))
	balance(e, 2000, 1000, 0, 46)
	x.Mine(t)
	balance(e, 3000, 0, 0, 46)
	x.Reorg(t, 1, undone.Rival())
	balance(e, 2000, 0, 0, 46)

	// Only an address of the tests' own kind can be spent from, or mined to.
	owner, from := regtest.NewAddress(), x.next(t)
	paid := x.Draft(t, owner.Output(7000))
	reward := x.mineTo(t, owner, paid)
	e = x.start(t, nil, "wallet", "-from", from, "addr("+owner.String()+")")
	balance(e, 7000, 0, int(reward.Amount), 0)
	x.Send(t, sweep(paid, owner))
	balance(e, 7000, -7000, int(reward.Amount), 0)
	x.Mine(t)
	balance(e, 0, 0, int(reward.Amount), 0)
}

// mineTo mines a block of these transactions, and returns its reward.
func (x examples) mineTo(t *testing.T, miner regtest.Address, txs ...*regtest.Tx) regtest.Coin {
	hash, err := x.RPC.MineOnly(t.Context(), miner, txs...)
	check(t, err)
	block, err := x.RPC.Block(t.Context(), hash)
	check(t, err)
	return regtest.CoinsOf(block.Transactions[0], miner)[0]
}

func (x examples) watchtower(t *testing.T) {
	parties := regtest.NewAddress()
	funding := x.Draft(t, parties.Output(100_000))
	x.MineOnly(t, funding)
	channel, honest := wire.OutPoint{Hash: funding.ID()}, sweep(funding, parties)
	revoked := honest.Rival()
	closed, breach := fmt.Sprintf("close of %s by %s", channel, honest.ID()), fmt.Sprintf("BREACH of %s by %s", channel, revoked.ID())
	args := []string{"-from", x.next(t), fmt.Sprint(channel, ",", revoked.ID())}

	e := x.start(t, nil, "watchtower", args...)
	x.Send(t, honest)
	e.prints(t, pendingLine(closed))
	e.prints(t, blockLine(x.Mine(t), closed))
	block := x.Reorg(t, 1, revoked)[0]
	e.prints(t, withdrawnLine(closed), blockLine(block, breach))

	x.start(t, nil, "watchtower", args...).prints(t, blockLine(block, breach))
}

func (x examples) prefix(t *testing.T) {
	mine, neighbour := regtest.NewAddress(), regtest.NewAddress()
	for neighbour.ScriptHash()[0] != mine.ScriptHash()[0] {
		neighbour = regtest.NewAddress()
	}
	from, link := x.next(t), cluster.StartRecorder(t, x.gateway.GRPC)
	old := x.Draft(t, neighbour.Output(1000), mine.Output(2000))
	block := x.MineOnly(t, old)
	e := x.start(t, nil, "prefix", "-server", link.Addr, "-from", from, "-bits", "8", mine.String())
	e.prints(t, blockLine(block, fmt.Sprintf("2000 sat in %s:1 to %s", old.ID(), mine)))

	// Neither a spend nor a neighbour's payment is shown.
	x.Send(t, sweep(old, mine))
	decoy := x.Pay(t, neighbour.Output(3000))
	outbid := x.Pay(t, mine.Output(4000))
	payment := fmt.Sprintf("4000 sat in %s:0 to %s", outbid.ID(), mine)
	e.prints(t, pendingLine(payment))
	x.Send(t, outbid.Rival())
	e.prints(t, withdrawnLine(payment))
	x.Mine(t)

	e.Stop(t)
	hash, traffic := mine.ScriptHash(), link.Bytes()
	if !bytes.Contains(traffic, decoy.Bytes()) {
		t.Error("the gateway did not send the neighbour's payment")
	}
	if shows(traffic, hash[:]) || bytes.Contains(traffic, []byte(mine.String())) {
		t.Error("the address was named to the gateway")
	}
}

func (x examples) silentPayments(t *testing.T) {
	coins := []silent.Coin{silent.NewCoin(silent.P2TR, 100_000), silent.NewCoin(silent.P2WPKH, 100_000)}
	funding := x.Draft(t, coins[0].Output, coins[1].Output)
	for i := range coins {
		coins[i].OutPoint = wire.OutPoint{Hash: funding.ID(), Index: uint32(i)}
	}
	x.MineOnly(t, funding)
	w, stranger := silent.NewWallet(), silent.NewWallet().Plain()
	fact := func(p *silent.Payment, i int, label string) string {
		m := p.Matches[i]
		return fmt.Sprintf("%d sat in %s:%d, tweak %x, k %d%s", m.Amount, p.ID(), m.Vout, m.Tweak, m.K, label)
	}
	from, link := x.next(t), cluster.StartRecorder(t, x.gateway.GRPC)
	start := func(server, mode string) *example {
		env := []string{fmt.Sprintf("SCAN_SECRET=%x", w.Target().ScanSecret)}
		return x.start(t, env, "silent", "-server", server, "-from", from, "-labels", "2", mode, fmt.Sprintf("%x", w.Target().SpendPubkey))
	}

	old := silent.Pay(coins[:1], w.Plain().Gets(1000), w.Labelled(0).Gets(2000), w.Labelled(2).Gets(3000), stranger.Gets(4000))
	block := x.MineOnly(t, old.Tx)
	local, remote := start(link.Addr, "tweaks"), start(x.gateway.GRPC, "scankey")
	both := func(lines ...string) { t.Helper(); local.prints(t, lines...); remote.prints(t, lines...) }
	both(blockLine(block, fact(old, 0, "")), blockLine(block, fact(old, 1, ", label 0")), blockLine(block, fact(old, 2, ", label 2")))

	undone := silent.Pay(coins[1:], w.Plain().Gets(5000))
	x.Send(t, undone.Tx)
	remote.prints(t, pendingLine(fact(undone, 0, "")))
	both(blockLine(x.Mine(t), fact(undone, 0, "")))
	x.Reorg(t, 1, silent.Pay(coins[1:], stranger.Gets(5000)).Tx)
	both(withdrawnLine(fact(undone, 0, "")))

	if traffic := link.Bytes(); shows(traffic, w.Target().ScanSecret) || !shows(traffic, txids(old.Tx)[0]) {
		t.Error("the tweak stream holds the scan secret, or was not captured")
	}

	// A name may stand for any machine, so no secret goes to one without TLS.
	named := strings.Replace(x.gateway.GRPC, "127.0.0.1", "localhost", 1)
	start(named, "tweaks").fails(t, "token would be sent in plaintext")
	x.token = ""
	start(named, "scankey").fails(t, "scan secret would be sent in plaintext")
}

func (x examples) health(t *testing.T) {
	link := cluster.StartProxy(t, x.gateway.GRPC)
	e := x.start(t, nil, "health", "-server", link.Addr)
	disk := func(setting string) {
		replaceFile(t, x.config, setting)
		x.gateway.Signal(t, syscall.SIGHUP)
	}
	disk(diskIsLow)
	e.says(t, "unhealthy: disk_low")
	if !strings.Contains(e.Stdout(), "disk_low raised (critical): ") {
		t.Errorf("it printed %q, want the alert", e.Stdout())
	}

	// The condition clears unseen.
	witness := x.start(t, nil, "health")
	witness.says(t, "unhealthy: disk_low")
	link.Hold(cluster.Inbound)
	disk(diskIsFine)
	witness.says(t, "healthy")
	link.Cut()
	link.Release()
	e.says(t, "healthy")

	link.Cut()
	e.fails(t, "error: .*Unavailable")
}
