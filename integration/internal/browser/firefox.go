package browser

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// With no names to look up, it reaches nothing but the test's own servers.
const firefoxPreferences = `user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
`

// enterKey is WebDriver's code for it.
const enterKey = "\uE007"

type firefox struct {
	*remote
	context string
}

func startFirefox(t testing.TB, program string) *Tab {
	t.Helper()
	profile := t.TempDir()
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600); err != nil {
		t.Fatal(err)
	}
	process := cluster.StartOther(t, program, nil, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0")
	t.Cleanup(func() { // Its exit code after a signal is not 0.
		process.Signal(t, syscall.SIGTERM)
		process.Wait(t)
	})
	f := firefox{remote: dial(t, process.AwaitLog(t, `WebDriver BiDi listening on (\S+)\n`)[1]+"/session", func(m message) bool {
		return m.Method == "log.entryAdded" && bytes.Contains(m.Params, []byte(`"type":"javascript"`)) && bytes.Contains(m.Params, []byte(`"callFrames":[{`))
	})}
	f.call(t, "session.new", params{"capabilities": params{"alwaysMatch": params{"acceptInsecureCerts": true}}})
	f.call(t, "session.subscribe", params{"events": []string{"log.entryAdded"}})
	f.context = f.call(t, "browsingContext.create", params{"type": "tab"}).Context
	return &Tab{process, f}
}

func (f firefox) visit(t testing.TB, url string) {
	f.call(t, "browsingContext.navigate", params{"context": f.context, "url": url, "wait": "complete"})
}

func (f firefox) reload(t testing.TB) {
	f.call(t, "browsingContext.reload", params{"context": f.context, "wait": "complete"})
}

func (f firefox) resize(t testing.TB, width, height int) {
	f.call(t, "browsingContext.setViewport", params{"context": f.context, "viewport": params{"width": width, "height": height}})
}

func (f firefox) eval(t testing.TB, expression string) string {
	t.Helper()
	return f.call(t, "script.evaluate", params{"expression": expression, "awaitPromise": true, "target": params{"context": f.context}}).Result.Value
}

func (f firefox) enter(t testing.TB) {
	keys := []params{{"type": "keyDown", "value": enterKey}, {"type": "keyUp", "value": enterKey}}
	f.call(t, "input.performActions", params{"context": f.context, "actions": []params{{"type": "key", "id": "keyboard", "actions": keys}}})
}
