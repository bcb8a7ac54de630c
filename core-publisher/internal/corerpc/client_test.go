package corerpc

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/internal/testkit/coretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, settings coretest.Settings) (*coretest.Core, *Client) {
	core := coretest.Start(t, settings)
	u, err := ParseURL(core.URL)
	check(t, err)
	c := New(Config{URL: u, CookiePath: core.CookiePath}, 2)
	t.Cleanup(c.Close)
	return core, c
}

func refused(err error) bool {
	_, ok := errors.AsType[Refusal](err)
	return ok
}

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"127.0.0.1:8332": "http://127.0.0.1:8332", "https://core.example/btc/": "https://core.example/btc/", "http://[::1]:18443": "http://[::1]:18443",
		"tcp://secret:28332": "", "http://": "", "http://me:secret@host": "http://me:secret@host", "me:a@b/secret@host": "", "me:secret%@host": "", "http://me:1/secret@host": "", "http://host:secret": "",
	} {
		if u, err := ParseURL(text); want == "" && (err == nil || strings.Contains(err.Error(), "secret")) || want != "" && (err != nil || u.String() != want) {
			t.Errorf("%s: got %v, %v", text, u, err)
		}
	}
}

func TestCookieFiles(t *testing.T) {
	core, c := start(t, coretest.Settings{})
	cookie, err := os.ReadFile(core.CookiePath)
	check(t, err)
	for form, cause := range map[string]string{
		"%": "", "%\n": "", "%\r\n": "", "\uFEFF% \n\n": "",
		"": "not one line", "%\n%": "not one line", "%x": "is not Core's",
	} {
		check(t, os.WriteFile(core.CookiePath, []byte(strings.ReplaceAll(form, "%", string(cookie))), 0o600))
		_, err := c.Status(t.Context())
		if cause == "" && err != nil || cause != "" && (!refused(err) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), string(cookie))) {
			t.Errorf("%q gave %v", form, err)
		}
	}
}

func TestACookieThatCoreHasYetToWrite(t *testing.T) {
	core, c := start(t, coretest.Settings{Down: true})
	check(t, os.Remove(core.CookiePath))
	if _, err := c.Status(t.Context()); err == nil || refused(err) {
		t.Errorf("a stopped Core gave %v", err)
	}
	started := sync.OnceFunc(core.Restart)
	core.Set(func(s *coretest.Settings) {
		*s = coretest.Settings{OnRequest: func(string, string) *coretest.Response { started(); return nil }}
	})
	_, err := c.Status(t.Context())
	check(t, err)

	c.cfg.CookiePath = filepath.Dir(core.CookiePath)
	if _, err := c.Status(t.Context()); !refused(err) || !strings.Contains(err.Error(), "cannot read") {
		t.Errorf("a folder gave %v", err)
	}
}

func TestCallsStayWithinTheWorkQueue(t *testing.T) {
	const callerCount = 8
	var running, requests, asking atomic.Int32
	allAsking := make(chan struct{})
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GetConn: func(string) {
		if asking.Add(1) == callerCount {
			close(allAsking)
		}
	}})
	_, c := start(t, coretest.Settings{
		OnRequest: func(_, body string) *coretest.Response {
			defer running.Add(-1)
			if n, calls := running.Add(1), strings.Count(body, "gettxout"); n > 2 || calls > maxCalls {
				t.Errorf("%d requests at once, and one of %d calls", n, calls)
			}
			if <-allAsking; requests.Add(1) <= 3 {
				return &coretest.Response{Status: http.StatusServiceUnavailable, Body: "Work queue depth exceeded"}
			}
			return nil
		},
	})
	var callers sync.WaitGroup
	for range callerCount {
		callers.Go(func() {
			if coins, err := c.Coins(ctx, make([]wire.OutPoint, maxCalls+1)); err != nil || len(coins) != maxCalls+1 {
				t.Errorf("%d coins, %v", len(coins), err)
			}
		})
	}
	callers.Wait()
}

func TestAmountsAreExact(t *testing.T) {
	for value, want := range map[string]int64{
		`"value":20999999.99999999,`: 2099999999999999, `"value":0.29000000,`: 29000000, `"value":1e-8,`: 1,
		`"value":0.000000001,`: -1, `"value":-1,`: -1, `"value":"1",`: -1, ``: -1,
	} {
		_, c := start(t, coretest.Settings{OnCall: func(string, string) string { return `{"result":{` + value + `"scriptPubKey":{"hex":""}}}` }})
		if coins, err := c.Coins(t.Context(), []wire.OutPoint{{}}); (err != nil) != (want < 0) || err == nil && coins[0].Value != want {
			t.Errorf("%s gave %v, %v", value, coins, err)
		}
	}
}

// Silence about an output would otherwise say that it is spent.
func TestABrokenBatchIsAnError(t *testing.T) {
	for _, body := range []string{`[{"id":0,"result":null}]`, `[{"id":0,"result":null},{"id":0,"result":null}]`, `[{"id":0},{"id":1}]`, `[{"id":0,"res`} {
		_, c := start(t, coretest.Settings{OnRequest: func(string, string) *coretest.Response { return &coretest.Response{Status: http.StatusOK, Body: body} }})
		if coins, err := c.Coins(t.Context(), make([]wire.OutPoint, 2)); err == nil {
			t.Errorf("%s gave %v", body, coins)
		}
	}
}
