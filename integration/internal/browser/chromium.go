package browser

import (
	"os"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

var chromiumFlags = []string{
	"--headless", "--disable-gpu", "--no-first-run", "--no-startup-window", "--user-data-dir=profile", "--remote-debugging-port=0",
	"--log-level=3", // A machine without a desktop would fill the log with errors.
	// It must reach nothing but the test's own servers, whose certificates are self-signed.
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--disable-extensions",
	"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--ignore-certificate-errors",
	// A process of its own could outlive the browser, and write to the profile as that is removed.
	"--enable-features=NetworkServiceInProcess2",
}

type chromium struct{ *remote }

func startChromium(t testing.TB) *Tab {
	t.Helper()
	args := chromiumFlags
	if os.Geteuid() == 0 {
		args = append([]string{"--no-sandbox"}, args...) // It refuses to start as root otherwise.
	}
	process := cluster.StartOther(t, "chromium", nil, args...)
	c := chromium{dial(t, process.AwaitLog(t, `DevTools listening on (\S+)\n`)[1], func(m message) bool { return m.Method == "Runtime.exceptionThrown" })}
	target := c.call(t, "Target.createTarget", params{"url": "about:blank"}).TargetID
	c.session = c.call(t, "Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	c.call(t, "Runtime.enable", params{})
	tab := &Tab{process, c}
	tab.Await(t, "document.readyState", "complete") // or the blank page's load would be taken for the next one's
	c.call(t, "Page.enable", params{})
	return tab
}

func (c chromium) load(t testing.TB, method string, p params) {
	before := c.loads
	c.call(t, method, p)
	for c.loads == before {
		c.read(t)
	}
}

func (c chromium) visit(t testing.TB, url string) { c.load(t, "Page.navigate", params{"url": url}) }

func (c chromium) reload(t testing.TB) { c.load(t, "Page.reload", params{}) }

func (c chromium) resize(t testing.TB, width, height int) {
	c.call(t, "Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

func (c chromium) eval(t testing.TB, expression string) string {
	t.Helper()
	return c.call(t, "Runtime.evaluate", params{"expression": expression, "awaitPromise": true}).Result.Value
}

func (c chromium) enter(t testing.TB) {
	c.call(t, "Input.dispatchKeyEvent", params{"type": "keyDown", "key": "Enter", "text": "\r"})
}
