package integration

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/browser"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// frontDoor serves a gateway as an Ingress might: under TLS and a path prefix. It returns the URL.
// What a proxy might log of a request or its answer must hold no token.
func frontDoor(t *testing.T, gateway string) string {
	const prefix = "/bitcoin/live"
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: gateway})
	proxy.ModifyResponse = func(r *http.Response) error {
		query := r.Request.URL.Query()
		for _, harmless := range []string{"categories", "session", "session_attempt"} {
			query.Del(harmless)
		}
		if len(query) > 0 || strings.Contains(fmt.Sprint(r.Header), "bearer.") {
			t.Errorf("%s was answered with the headers %v", r.Request.URL, r.Header)
		}
		return nil
	}
	server := httptest.NewTLSServer(http.StripPrefix(prefix, proxy))
	t.Cleanup(server.Close)
	return server.URL + prefix
}

// respelt returns the token with a secret of someone's own making.
func (k token) respelt(secret string) token {
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	return token{secret, strings.Replace(k.entry, hash(k.secret), hash(secret), 1)}
}

func TestPage(t *testing.T) {
	t.Parallel()
	tab := browser.Start(t)
	first, second := watchToken(t, "first").respelt(`hush+/= (a,b)"%41é`), watchToken(t, "second")
	tokens := tempFile(t, "tokens.toml", tokenFile(first, second))
	const region = "<b>eu"
	s := runScene(t, "--log-level", "debug", "--region", region, "--authfile", tokens)
	witness := second.on(subscribe)[0].Open(t, s.gateway.Endpoint, blocksOnly)
	mine := func() chain.BlockRef { // It returns once the gateway has the block.
		block := s.Mine(t)
		witness.UntilBlock(t, block)
		return block
	}
	start := mine()
	link, shop := cluster.StartProxy(t, s.gateway.HTTP), regtest.NewAddress()
	page := frontDoor(t, link.Addr)
	submit := func(field, text string) {
		tab.Paste(t, field, text)
		tab.Enter(t)
	}

	// Without a good token it says what is wrong. With one it needs no new block to show the tip.
	tab.Visit(t, page)
	tab.AwaitText(t, "firehose-state", "Refused: no token was given. Enter a token.*")
	submit("token", "wrong")
	tab.AwaitText(t, "firehose-state", "Refused: the token is not known.*")
	submit("token", " "+first.secret+" ")
	tab.AwaitText(t, "height", fmt.Sprint(start.Height))
	tab.AwaitText(t, "hash", start.Hash.String())
	tab.AwaitText(t, "region", region)

	submit("address", shop.String()+"q")
	tab.AwaitText(t, "watch-state", "Refused: the address is mistyped.*")
	upper := strings.ToUpper(shop.String())
	submit("address", " "+upper[:8]+" "+upper[8:]+"\u200b ")
	tab.AwaitText(t, "watch-state", "Live")

	// A payment is replaced, and its rival confirmed, buried and reorged out.
	outbid := s.Pay(t, shop.Output(29_000))
	payments := func(rows string, args ...any) { t.Helper(); tab.AwaitText(t, "payments", fmt.Sprintf(rows, args...)) }
	payments(`\+0.00029000 pending %s`, outbid.ID())
	rival := s.Send(t, outbid.Rival(shop.Output(1_000_001)))
	withdrawn := fmt.Sprintf(`\+0.00029000 withdrawn %s`, outbid.ID())
	rivalIs := func(state string) { t.Helper(); payments(`\+0.01000001 %s %s %s`, state, rival.ID(), withdrawn) }
	rivalIs("pending")
	blocks := s.MineMany(t, 2)
	rivalIs("2 confirmations")
	tab.AwaitText(t, "confirmed", `\+0.01000001`)
	branch := s.Reorg(t, 2)
	rivalIs("pending")
	tab.AwaitText(t, "blocks", fmt.Sprintf(`%d .* %d reorged out %s %d reorged out %s %d earlier %s`,
		branch[2].Height, blocks[1].Height, blocks[1].Hash, blocks[0].Height, blocks[0].Hash, start.Height, start.Hash))
	tab.AwaitText(t, "leave_replaced", "1")
	tab.AwaitText(t, "arrivals", fmt.Sprintf(".* %s .* %s", rival.ID(), outbid.ID()))

	// What happens while the link is down shows afterwards, and no block that may be stale does.
	link.Cut()
	tab.AwaitText(t, "watch-state", "Trying again: .*")
	tab.AwaitText(t, "firehose-state", "Trying again: .*")
	missed := mine()
	link.Release()
	rivalIs("1 confirmation")
	tab.AwaitText(t, "blocks", fmt.Sprintf("%d earlier %s", missed.Height, missed.Hash))

	// So does what happens between one token and the next.
	replaceFile(t, tokens, tokenFile(second))
	s.gateway.Signal(t, syscall.SIGHUP)
	tab.AwaitText(t, "watch-state", "Refused: the token was revoked.*")
	tab.AwaitText(t, "firehose-state", "Refused: the token was revoked.*")
	spend := s.Send(t, sweep(rival, shop))
	mine()
	submit("token", second.secret)
	payments(`−0.01000001 1 confirmation %s \+0.01000001 2 confirmations %s %s`, spend.ID(), rival.ID(), withdrawn)
	tab.AwaitText(t, "firehose-state", "Live")

	if log := s.gateway.Log(); strings.Contains(log, "hush") || strings.Contains(log, second.secret) {
		t.Error("the gateway logged a token")
	}

	// The lists are bounded.
	for range 10 {
		s.Pay(t, slices.Repeat([]*wire.TxOut{shop.Output(1000)}, 11)...)
	}
	last := s.MineMany(t, 10)[9]
	tab.AwaitText(t, "blocks", fmt.Sprintf(`%d .*`, last.Height))
	tab.AwaitText(t, "confirmed", `\+0.00110000`)
	tab.AwaitText(t, "leave_confirmed", "11") // Two were mined while the page was cut off.
	for expression, want := range map[string]string{
		`["blocks", "arrivals", "payments"].map(id => document.getElementById(id).rows.length)`: "8,8,100",
		// The token is nowhere but in its field.
		`[location.href, document.cookie, localStorage.length, sessionStorage.length]`: page + ",,0,0",
		// The policy lets the style in, and would stop a slip from turning text into markup.
		`getComputedStyle(document.querySelector("main")).display`:                                       "grid",
		`Promise.resolve().then(() => document.createElement("p").innerHTML = "<b>").catch(e => e.name)`: "TypeError",
	} {
		if got := tab.Eval(t, expression); got != want {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}
}
