package webhook

import (
	"strings"
	"testing"
)

const goodFile = `version = 1
[[webhook]]
id = "ops"
url = "https://alerts.example/hush"
secret = "hush"
categories = ["status"]
`

func TestBadFilesNameTheirCause(t *testing.T) {
	swap := func(old, text string) string { return strings.Replace(goodFile, old, text, 1) }
	for cause, text := range map[string]string{
		"version = 1":                            swap("version = 1", ""),
		`line 7: unknown key "webhook.secrett"`:  goodFile + `secrett = "hush"`,
		"line 5":                                 swap(`"hush"`, `"hush`),
		"line 6: the value has the wrong type":   swap(`["status"]`, `"status"`),
		"line 5: there is a no-break space":      swap("secret ", "secret\u00a0"),
		"1 to 64 letters":                        swap("ops", "o p s"),
		"not reorg-legacy":                       swap("ops", "reorg-legacy"),
		"must start with https":                  swap("https://", ""),
		"allow_insecure_http":                    swap("https", "http"),
		"secret is missing":                      swap(`"hush"`, `""`),
		"categories must list":                   swap("status", "tweaks"),
		`"disk_full", which is no kind`:          goodFile + `kinds = ["disk_full"]`,
		"min_severity":                           goodFile + `min_severity = "unspecified"`,
		`webhook 2 (id "ops"): an earlier hook `: goodFile + swap("version = 1", ""),
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q and no secret", err, cause)
		}
	}
}

func TestPlainHTTPIsForPrivateHostsOrByChoice(t *testing.T) {
	for _, url := range []string{`localhost:9"`, `127.0.0.1"`, `[::1]"`, `10.1.2.3"`, "alerts.example\"\nallow_insecure_http = true"} {
		if _, err := parse([]byte(strings.Replace(goodFile, `https://alerts.example/hush"`, "http://"+url, 1))); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(goodFile + "kinds = [\"disk_low\"]\nheartbeat_interval_secs = 5"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parse(data)
		for _, e := range entries {
			if e.Secret == "" || !idPattern.MatchString(e.ID) {
				t.Errorf("accepted %+v", e)
			}
		}
	})
}
