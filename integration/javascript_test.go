package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/browser"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// openWallet runs the example as a web wallet would, from its last ledger in storage. It also notes
// each state, and each kind of event that arrives.
const openWallet = `import("./wallet.mjs").then(({ Wallet, balance }) => {
	window.wallet?.close();
	Object.assign(window, { states: [], categories: new Set(), balances: null });
	window.WebSocket = class extends WebSocket {
		constructor(...args) {
			super(...args);
			this.addEventListener("message", ({ data }) => categories.add(JSON.parse(data).body.category));
		}
	};
	window.wallet = new Wallet({
		url: %q, token: %q, addresses: [%q, %q], silenceMs: %d, session: window.session,
		saved: JSON.parse(localStorage.ledger ?? "null") ?? undefined,
		onState: (state, cause) => states.push(cause ? state + ": " + cause : state),
		onCheckpoint(ledger, live) {
			localStorage.ledger = JSON.stringify(ledger);
			if (live) balances = [0, 1, 2].map((depth) => balance(ledger, depth));
		},
	});
})`

func TestJavaScriptWallet(t *testing.T) {
	t.Parallel()
	tab := browser.Start(t)
	site := httptest.NewServer(http.FileServer(http.Dir("../examples/javascript")))
	t.Cleanup(site.Close)
	small, slow := watchToken(t, "small", "--watch-quota", "2").respelt("c21hbGw+/w=="), watchToken(t, "slow", "--rate-limit", "1/s")
	s := runScene(t, "--allow-origin", site.URL, "--authfile", tempFile(t, "tokens.toml", tokenFile(small, slow)))
	link, a, b := cluster.StartProxy(t, s.gateway.HTTP), regtest.NewAddress(), regtest.NewAddress()
	open := func(k token, silenceMs int) {
		tab.Eval(t, fmt.Sprintf(openWallet, "http://"+link.Addr, k.secret, a, b, silenceMs))
	}
	// The balances are those with at least 0, 1 and 2 confirmations.
	balances := func(want string) { t.Helper(); tab.Await(t, "balances", want) }

	// It waits for a quota that another stream holds.
	holder := small.on(watch)[0].Open(t, s.gateway.Endpoint, matchesOnly)
	holder.Apply(t, addScripts(a))
	tab.Visit(t, site.URL+"/")
	open(small, 1500)
	tab.Await(t, "states", ".*retrying: 2 units do not fit.*")
	holder.Close()
	balances("0,0,0")
	kept := s.Pay(t, a.Output(1000), b.Output(20_000))
	balances("21000,0,0")
	// A replacement is a retraction alone, with no rewind to hide a wallet that cannot match it.
	retracted := s.Pay(t, a.Output(600))
	balances("21600,0,0")
	s.Send(t, retracted.Rival())
	balances("21000,0,0")
	s.Mine(t)
	undone := s.Pay(t, a.Output(300_000))
	s.Mine(t)
	balances("321000,321000,21000")
	outbid := s.Pay(t, b.Output(4000))
	balances("325000,321000,21000")
	if got := tab.Eval(t, "[...categories]"); strings.Contains(got, "mempool") || !strings.Contains(got, "script_matched") {
		t.Errorf("the wallet was sent %s, want matches and no mempool firehose", got)
	}

	// While the link is silent, a confirmed payment and a pending one are both taken back.
	link.Hold(cluster.Inbound)
	s.Send(t, outbid.Rival())
	s.Reorg(t, 1, undone.Rival(a.Output(50_000)))
	tab.Await(t, "states.at(-1)", "retrying: the gateway has gone silent")
	link.Release()
	balances("71000,71000,71000")

	// It resumes from storage, and waits out a spent rate without reconnecting.
	tab.Eval(t, "wallet.close()")
	s.Send(t, sweep(kept, b))
	s.Mine(t)
	open(slow, 60_000)
	balances("51000,51000,71000")
	tab.Await(t, "states", "connecting,(catching up,)?live")

	// Its reconnect takes over the quota of a connection that the gateway still holds.
	open(small, 1500)
	balances("51000,51000,71000")
	tab.Eval(t, "states.length = 0")
	link.Stall()
	tab.Await(t, "states", "retrying: the gateway has gone silent,(.*,)?live")
	if got := tab.Eval(t, "states"); strings.Contains(got, "do not fit") {
		t.Errorf("the wallet waited for its own quota: %s", got)
	}

	// It gives way to a newer stream of its name, whether it is told so or finds out by reconnecting.
	named := small.named("wallet", watch)
	for _, told := range []bool{true, false} {
		tab.Eval(t, `window.session = "wallet"`)
		open(small, 60_000)
		balances("51000,51000,71000")
		if !told {
			// An hour passes. Otherwise the browser's delay of a reconnect could outweigh the wallet's age.
			tab.Eval(t, `(Date.now = ((now) => () => now() + 3_600_000)(Date.now), null)`)
			link.Cut()
		}
		newer := named.Open(t, s.gateway.Endpoint, matchesOnly)
		link.Release()
		tab.Await(t, "states.at(-1)", "refused: session replaced.*")
		if got := tab.Eval(t, "states"); told && !strings.Contains(got, "live,refused") {
			t.Errorf("the wallet tried again: %s", got)
		}
		newer.Apply(t, addScripts(a, b))
	}

	// A ledger from another chain is refused, rather than continued from now.
	tab.Eval(t, `(wallet.close(), localStorage.ledger = JSON.stringify({ cursor: { height: 1, block_hash: "ab".repeat(32) }, matches: [] }))`)
	open(small, 60_000)
	tab.Await(t, "states", "connecting,refused: cannot resume .* does not know")

	// It learns why a token is refused from another origin too, even one that no header could hold.
	open(token{secret: "un\nknown €"}, 60_000)
	tab.Await(t, "states", "connecting,refused: unauthenticated: the token is not known")
}
