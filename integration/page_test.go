package integration

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/browser"
	"github.com/satcast/satcast/integration/internal/cluster"
)

// frontDoor serves a gateway as an Ingress might: under TLS and a path prefix. It returns the URL.
// What a proxy might log of a request or its answer must hold no token.
func frontDoor(t *testing.T, gateway string) string {
	const prefix = "/bitcoin/live"
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: gateway})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // The test cuts the link behind it.
	proxy.ModifyResponse = func(r *http.Response) error {
		query := r.Request.URL.Query()
		for _, harmless := range []string{"categories", "session", "session_attempt", "from_cursor", "after", "after_id", "wait"} {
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

// visitor is someone at the live page, behind a proxy.
type visitor struct {
	sdkScene
	tab    *browser.Tab
	link   *cluster.Proxy
	url    string
	tokens string
	// full may do everything, and watcher may only stream, within a quota.
	full, watcher token
}

// TestPage also runs the TypeScript SDK's example and calls, which share its server and browser.
func TestPage(t *testing.T) {
	t.Parallel()
	v := visitor{tab: browser.Start(t), watcher: watchToken(t, "watcher", "--watch-quota", "500")}
	mayCall := []string{"--capability", "chain:read", "--capability", "tx:send", "--capability", "webhook:write"}
	v.full = watchToken(t, "full", slices.Concat(mayCall, mayKeepLedgers)...).respelt(`hush+/= (a,b)"%41é`)
	v.free = watchToken(t, "free")
	v.tokens = tempFile(t, "tokens.toml", tokenFile(v.free, v.full, v.watcher))
	exampleDir := t.TempDir()
	site := httptest.NewServer(http.FileServer(http.Dir(exampleDir)))
	t.Cleanup(site.Close)
	publisher, gateway := cluster.Run(t, t.TempDir(), "--addressindex", "--webhook-allow-private", "--log-level", "debug",
		"--region", "<b>eu", "--authfile", v.tokens, "--allow-origin", site.URL)
	v.scene = scene{cluster.NewChain(t, publisher, 150), gateway}
	v.link = cluster.StartProxy(t, gateway.HTTP)
	v.url = frontDoor(t, v.link.Addr)

	t.Run("the SDK's calls", v.sdkCalls)
	t.Run("the SDK's example", func(t *testing.T) { v.sdkExample(t, exampleDir, site.URL) })
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"arriving", v.arriving},
		{"a past", v.aPast},
		{"replacements", v.replacements},
		{"any item", v.anyItem},
		{"a ledger", v.aLedger},
		{"an outage", v.anOutage},
		{"a weaker token", v.aWeakerToken},
		{"another chain", v.anotherChain},
	} {
		if !t.Run(step.name, step.run) {
			break // Each step begins where the last has left the page.
		}
	}
	if logged := gateway.Log(); strings.Contains(logged, "hush") || strings.Contains(logged, v.watcher.secret) {
		t.Error("the gateway logged a token")
	}
}

func (v visitor) submit(t *testing.T, field, text string) {
	t.Helper()
	v.tab.Paste(t, field, text)
	v.tab.Enter(t)
}

// sees waits until all of an element's text matches a pattern.
func (v visitor) sees(t *testing.T, id, pattern string, args ...any) {
	t.Helper()
	v.tab.AwaitText(t, id, fmt.Sprintf(pattern, args...))
}

// fits checks that nothing is cut off on a small phone, but for the hashes that end in an ellipsis.
func (v visitor) fits(t *testing.T) {
	t.Helper()
	for _, width := range []int{320, 390} {
		v.tab.Resize(t, width, 700)
		v.tab.Await(t, `[...document.querySelectorAll("body *")].filter(e => e.checkVisibility() && (
			e.getBoundingClientRect().right > (e.parentElement.closest(".card") ?? document.body).getBoundingClientRect().right ||
			!e.matches(".hash, input, #chart *") && e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0)).map(e => e.outerHTML)`, "")
	}
}
