package follower

import (
	"strings"
	"testing"
)

func TestCredentialsInTheURL(t *testing.T) {
	for o, want := range map[Options]string{
		{RPC: "http://bob:plain@127.0.0.1:1"}:                "http://127.0.0.1:1 bob plain",
		{RPC: "bob:a@b%2F=@127.0.0.1:1"}:                     "http://127.0.0.1:1 bob a@b/=",
		{RPC: "http://bob@127.0.0.1:1", Password: "a/b"}:     "http://127.0.0.1:1 bob a/b",
		{RPC: "http://bob@127.0.0.1:1"}:                      "go together",
		{RPC: "http://bob:1#hush@127.0.0.1:1"}:               "percent-encoded",
		{RPC: "http://bob:hush@127.0.0.1:1", Cookie: "file"}: "must not hold",
		{RPC: "http://bob:hush@127.0.0.1:1", Password: "x"}:  "must not hold",
	} {
		var got string
		if c, err := o.client(); err != nil {
			got = err.Error()
		} else {
			got = c.URL.String() + " " + c.User + " " + c.Password
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%+v gave %q, want %q", o, got, want)
		}
	}
}
