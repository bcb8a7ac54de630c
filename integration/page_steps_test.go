package integration

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// watchNew turns the page to an address that has no payments.
func (v visitor) watchNew(t *testing.T) regtest.Address {
	t.Helper()
	a := regtest.NewAddress()
	v.settle(t)
	v.submit(t, "query", a.String())
	v.sees(t, "subject", "%s", a)
	v.sees(t, "empty", "No transactions yet.*")
	return a
}

func (v visitor) arriving(t *testing.T) {
	tip := v.settle(t)
	v.tab.Visit(t, v.url)
	v.sees(t, "status", "Refused: no token was given")
	v.submit(t, "token", "wrong")
	v.sees(t, "status", "Refused: the token is not known")
	v.submit(t, "token", " "+v.full.secret+" ")
	v.sees(t, "status", "Live")
	v.sees(t, "network", "regtest · not real coins")
	v.sees(t, "region", "<b>eu")
	v.sees(t, "blocks", `%d %s earlier( \d+ \w+ earlier){7}`, tip.Height, tip.Hash)
	v.sees(t, "fees", `Next block [\d.]+ sat/vB.*`)
	v.submit(t, "query", " ")
	v.sees(t, "problem", "Enter an address.*")

	// The policy lets the style in, and would stop a slip from turning text into markup.
	v.tab.Await(t, `getComputedStyle(document.querySelector("main")).display`, "grid")
	v.tab.Await(t, `window.trustedTypes ? Promise.resolve().then(() => document.createElement("p").innerHTML = "<b>").catch(e => e.name) : "none"`,
		"TypeError|none")
}

func (v visitor) aPast(t *testing.T) {
	shop := regtest.NewAddress()
	paid := v.Pay(t, slices.Repeat([]*wire.TxOut{shop.Output(10_000)}, 7)...)
	v.Mine(t)
	spend := v.Send(t, sweep(paid, shop))
	v.Mine(t)
	kept := v.Pay(t, shop.Output(47_000))
	v.settle(t)
	v.submit(t, "query", shop.String())
	figures := `Balance 0.00047000 test BTC Pending 0.00000000 test BTC`
	rows := func() {
		t.Helper()
		v.sees(t, "rows", `Received \+0.00047000 1 confirmation .* %s Sent −0.00070000 2 confirmations .* %s Received \+0.00070000 3 confirmations .* %s`,
			kept.ID(), spend.ID(), paid.ID())
		v.tab.Await(t, `document.getElementById("rows").children.length`, "3")
		v.sees(t, "figures", "%s", figures)
		v.sees(t, "status", "Live")
	}
	rows()
	v.fits(t)

	// No slip wipes them, and they are still followed afterwards.
	for text, problem := range map[string]string{
		shop.String() + "q":                    "The address is mistyped.*",
		newAccount(t).private.String():         "Private keys are not accepted.*",
		strings.Repeat("abandon ", 11) + "art": "This is not an address.*",
	} {
		v.submit(t, "query", text)
		v.sees(t, "problem", "%s", problem)
		rows()
	}
	upper := strings.ToUpper(shop.String())
	v.submit(t, "query", " "+upper[:8]+" "+upper[8:]+"\u200b ")
	v.sees(t, "problem", "")
	rows()

	_, err := v.RPC.Mine(t.Context(), 1, shop)
	check(t, err)
	v.sees(t, "rows", `Mining reward \+[\d.]+ 1 of 100 confirmations .*`)
	v.sees(t, "figures", `Balance .* Not yet spendable [\d.]+ test BTC`)
	v.fits(t)
}

func (v visitor) replacements(t *testing.T) {
	shop := v.watchNew(t)
	first := v.Pay(t, shop.Output(29_000))
	v.sees(t, "rows", `Received \+0.00029000 Pending %s`, first.ID())
	v.sees(t, "waiting", "1 recent transaction waiting")
	v.sees(t, "chart", `<1 1\+ %d 2\+ 5\+.*`, (first.Msg.SerializeSizeStripped()*3+first.Msg.SerializeSize()+3)/4)
	bumped := v.Send(t, first.Rival(shop.Output(29_000)))
	v.sees(t, "rows", `Received \+0.00029000 Pending %s Received \+0.00029000 Fee bump %s Replaced by %[1]s The same payment goes on.`, bumped.ID(), first.ID())
	v.fits(t)
	thief := v.Send(t, bumped.Rival())
	lost := func() {
		t.Helper()
		v.sees(t, "rows", `Received \+0.00029000 Replaced %s Replaced by %s Nothing is paid here in its place. .* Replaced %s Replaced by %[2]s Nothing .*`,
			bumped.ID(), thief.ID(), first.ID())
	}
	lost()

	// Back and a reload bring the same rows, which no history has.
	v.watchNew(t)
	v.tab.Eval(t, "history.back()")
	lost()
	v.tab.Reload(t)
	v.sees(t, "status", "Refused: no token.*")
	v.submit(t, "token", v.full.secret)
	lost()
	v.tab.Await(t, `[location.href, document.cookie, localStorage.length, sessionStorage.length]`, regexp.QuoteMeta(v.url)+",,0,0")

	undone := v.Pay(t, shop.Output(5000))
	block := v.Mine(t)
	v.sees(t, "figures", "Balance 0.00005000 .*")
	v.Reorg(t, 1, undone.Rival())
	v.sees(t, "rows", `Received \+0.00005000 Dropped %s A reorg took it out of the chain.*`, undone.ID())
	v.sees(t, "figures", "Balance 0.00000000 .*")
	v.sees(t, "blocks", ".* %d %s reorged out .*", block.Height, block.Hash)
}

func (v visitor) anyItem(t *testing.T) {
	// The last payment is beyond any range that has not seen the earlier ones.
	a := newAccount(t)
	v.Pay(t, a.output(t, 0, 15), a.output(t, 0, 30), a.output(t, 0, 45), a.output(t, 1, 0))
	v.settle(t)
	v.submit(t, "query", a.public.String())
	v.sees(t, "figures", "Balance 0.00004000 .*")
	shop := regtest.NewAddress()
	tx := v.Pay(t, shop.Output(9000), a.output(t, 0, 60))
	v.sees(t, "figures", `Balance 0.00004000 test BTC Pending \+0.00001000 .*`)
	v.fits(t)
	v.submit(t, "query", a.descriptor("/1/*"))
	v.sees(t, "figures", "Balance 0.00001000 .*")

	spend := v.Send(t, sweep(tx, shop))
	v.settle(t)
	v.submit(t, "query", tx.ID().String())
	v.sees(t, "rows", "Transaction 1 confirmation .*%s", tx.ID())
	v.submit(t, "query", tx.ID().String()+":0")
	v.sees(t, "rows", "Spent the output 1 confirmation .* %s", spend.ID())
}

func (v visitor) aLedger(t *testing.T) {
	const name, label = "<i>eu/shop?", `<img src=x onerror=alert(1)>&amp;"` + "WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW"
	shop, path := regtest.NewAddress(), "/v1/ledgers/"+url.PathEscape(name)
	v.tab.Click(t, "mode-ledger")
	v.submit(t, "query", name)
	v.sees(t, "problem", ".*ledger.*")
	api := caller{gateway: v.gateway, token: v.full.secret}
	api.put(t, path, `{"confirmations":2}`).has(t)
	api.post(t, path+"/items", `{"items":[{"item":%q,"label":%q}]}`, shop, label).has(t)
	old := v.Pay(t, shop.Output(1000), shop.Output(2000))
	v.MineMany(t, 2)
	v.submit(t, "query", name)
	v.sees(t, "subject", "Ledger %s", regexp.QuoteMeta(name))
	v.sees(t, "rows", `Received ?%s \+0.00003000 Final .* %s`, regexp.QuoteMeta(label), old.ID())
	tx := v.Pay(t, shop.Output(500))
	v.sees(t, "rows", `Received.* \+0.00000500 Pending %s .*`, tx.ID())
	v.sees(t, "figures", `Balance 0.00003000 test BTC Pending \+0.00000500 test BTC`)
	v.fits(t)
	v.tab.Click(t, "mode-item")
}

func (v visitor) anOutage(t *testing.T) {
	shop := v.watchNew(t)
	outbid := v.Pay(t, shop.Output(800))
	v.sees(t, "rows", ".* Pending %s", outbid.ID())

	// A link that hangs is noticed, though nothing closes it.
	v.link.Hold(cluster.Both)
	v.sees(t, "status", "Reconnecting: the gateway (has gone silent|does not answer)")
	v.link.Cut()
	v.sees(t, "status", "Reconnecting: a proxy answered with HTTP status 502")
	pending := v.Send(t, outbid.Rival(shop.Output(800)))
	var txs []*regtest.Tx
	for range 120 {
		txs = append(txs, v.Pay(t, shop.Output(1000)))
	}
	older, newer := v.MineOnly(t, txs...), v.MineOnly(t)
	v.link.Release()
	v.sees(t, "blocks", "%d %s .* %d %s while offline .*", newer.Height, newer.Hash, older.Height, older.Hash)
	v.sees(t, "status", "Live")
	v.sees(t, "figures", `Balance 0.00120000 test BTC Pending \+0.00000800 test BTC`)
	v.sees(t, "range", "1–20 of 122")
	v.sees(t, "rows", ".* Pending %s .*", pending.ID())
	var listed string
	for range 7 {
		listed += v.tab.Eval(t, `document.getElementById("rows").innerText`)
		v.tab.Click(t, "older")
	}
	for _, tx := range txs {
		if !strings.Contains(listed, tx.ID().String()) {
			t.Fatalf("no page has %s", tx.ID())
		}
	}
	v.sees(t, "range", "121–122 of 122")
	v.sees(t, "rows", ".* Fee bump %s Replaced by %s .*", outbid.ID(), pending.ID())
}

func (v visitor) aWeakerToken(t *testing.T) {
	replaceFile(t, v.tokens, tokenFile(v.free, v.watcher))
	v.gateway.Signal(t, syscall.SIGHUP)
	v.sees(t, "status", "Refused: the token (was revoked|is not known)")
	v.settle(t)
	v.submit(t, "token", v.watcher.secret)
	v.sees(t, "figures", "Balance 0.00120800 .*")

	// Without a history the figures are no balance, and the range is what the quota allows.
	a := newAccount(t)
	v.submit(t, "query", a.public.String())
	v.sees(t, "note", "This is not a balance. .*chain:read.* first 40 addresses .*")
	v.Pay(t, a.output(t, 0, 3))
	v.sees(t, "figures", `Change since block %d 0.00000000 test BTC Pending \+0.00001000 test BTC`, v.Tip(t).Height)
}

// A demo that is started again has a new chain, on which nothing that the page holds is true.
func (v visitor) anotherChain(t *testing.T) {
	publisher, gateway := cluster.Run(t, t.TempDir())
	tip := cluster.NewChain(t, publisher, 1).Settle(t, gateway)
	v.link.Retarget(gateway.HTTP)
	v.link.Cut()
	v.link.Release()
	v.sees(t, "note", "This is not a balance. .*the address index is off.* first 1000 addresses .*")
	v.sees(t, "empty", "No transactions yet.*")
	v.sees(t, "blocks", `%d %s earlier.*`, tip.Height, tip.Hash)
	v.sees(t, "status", "Live")
	gateway.Stop(t)
	v.sees(t, "status", "Reconnecting: .*")
}
