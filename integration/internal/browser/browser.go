// Package browser drives headless Chromium over the DevTools protocol.
package browser

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/coder/websocket"

	"github.com/satcast/satcast/integration/internal/cluster"
)

var flags = []string{
	"--headless", "--disable-gpu", "--no-first-run", "--no-startup-window", "--user-data-dir=profile", "--remote-debugging-port=0",
	"--log-level=3", // A machine without a desktop would fill the log with errors.
	// It must reach nothing but the test's own servers, whose certificates are self-signed.
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--disable-extensions",
	"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--ignore-certificate-errors",
	// A process of its own could outlive the browser, and write to the profile as that is removed.
	"--enable-features=NetworkServiceInProcess2",
}

// Tab is the one tab of a Chromium that ends with the test. An exception that a page does not catch
// fails the test. Its methods must not be called concurrently.
type Tab struct {
	chromium *cluster.Process
	conn     *websocket.Conn
	session  string
	lastID   int
}

// Start opens a blank tab, and skips the test if there is no chromium on the PATH.
func Start(t testing.TB) *Tab {
	t.Helper()
	args := flags
	if os.Geteuid() == 0 {
		args = append([]string{"--no-sandbox"}, flags...) // It refuses to start as root otherwise.
	}
	b := &Tab{chromium: cluster.StartOther(t, "chromium", nil, args...)}
	var err error
	if b.conn, _, err = websocket.Dial(t.Context(), b.chromium.AwaitLog(t, `DevTools listening on (\S+)\n`)[1], nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.conn.CloseNow() })
	b.conn.SetReadLimit(-1)

	target := b.call(t, "Target.createTarget", params{"url": "about:blank"}).TargetID
	b.session = b.call(t, "Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	b.call(t, "Runtime.enable", nil)
	return b
}

// Visit loads a page.
func (b *Tab) Visit(t testing.TB, url string) {
	t.Helper()
	b.call(t, "Page.navigate", params{"url": url})
	b.Await(t, `location.href + " " + document.readyState`, regexp.QuoteMeta(url)+" complete")
}

// Eval returns the value of a JavaScript expression, or of its promise, as text.
func (b *Tab) Eval(t testing.TB, expression string) string {
	t.Helper()
	r := b.call(t, "Runtime.evaluate", params{"expression": "(async () => String(await (" + expression + ")))()", "awaitPromise": true})
	if r.ExceptionDetails != nil {
		t.Fatalf("%s: %s", expression, r.ExceptionDetails)
	}
	return r.Result.Value
}

// Await waits until all of an expression's value matches a regular expression.
func (b *Tab) Await(t testing.TB, expression, pattern string) {
	t.Helper()
	re, value := regexp.MustCompile(`^(?s:`+pattern+`)$`), ""
	defer func() {
		if !re.MatchString(value) {
			t.Logf("the last value was %q", value)
		}
	}()
	b.chromium.Await(t, expression+" to match "+pattern, func() bool {
		value = b.Eval(t, expression)
		return re.MatchString(value)
	})
}

// AwaitText is Await for the text that an element shows, with each run of white space as one space.
func (b *Tab) AwaitText(t testing.TB, id, pattern string) {
	t.Helper()
	b.Await(t, fmt.Sprintf(`document.getElementById(%q).innerText.replace(/\s+/g, " ").trim()`, id), pattern)
}

// Paste replaces the text of a field, and leaves the focus there.
func (b *Tab) Paste(t testing.TB, id, text string) {
	t.Helper()
	b.Eval(t, fmt.Sprintf(`(field => { field.focus(); field.select() })(document.getElementById(%q))`, id))
	b.call(t, "Input.insertText", params{"text": text})
}

// Enter presses that key.
func (b *Tab) Enter(t testing.TB) {
	t.Helper()
	b.call(t, "Input.dispatchKeyEvent", params{"type": "keyDown", "key": "Enter", "text": "\r"})
}
