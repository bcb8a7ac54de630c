package token

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestNewTokensAreAdmittedByTheirEntries(t *testing.T) {
	expires := now.Add(time.Hour)
	text, wants := file(), map[string]Entry{}
	for _, c := range []struct {
		spec Spec
		want Entry
	}{
		{Spec{ID: "bare"}, Entry{}},
		{Spec{ID: "zero", WatchQuota: new(uint64(0))}, Entry{Limits: Limits{WatchQuota: new(uint64(0))}}},
		{Spec{ID: "it's \"odd\"\n[[token]]"}, Entry{}},
		{
			Spec{
				ID: "full", Capabilities: []string{"stream:subscribe", "stream:watch"},
				WatchQuota: new(uint64(7)), RateLimit: "5/s", Expires: expires.In(time.FixedZone("", 3600)),
			},
			Entry{Capabilities: []Capability{Subscribe, Watch}, Limits: Limits{new(uint64(7)), 5}, Expires: expires},
		},
	} {
		secret, entry, err := New(c.spec)
		if err != nil {
			t.Fatal(err)
		}
		if len(secret) != 64 || strings.Contains(entry, secret) {
			t.Errorf("got the secret %q and the entry %q", secret, entry)
		}
		c.want.ID = c.spec.ID
		text, wants[secret] = text+entry, c.want
	}

	table := parse(t, text)
	for secret, want := range wants {
		_, got, err := table.Authenticate(secret, now)
		if err != nil {
			t.Fatal(err)
		}
		want.hash, want.Capabilities = got.hash, append([]Capability{}, want.Capabilities...)
		want.Tenant = want.ID
		if !reflect.DeepEqual(*got, want) {
			t.Errorf("got %+v, want %+v", *got, want)
		}
	}
}

func TestNewRefusesWhatTheFileWould(t *testing.T) {
	for cause, spec := range map[string]Spec{
		"id: required":  {},
		"UTF-8":         {ID: "\xff"},
		"is not one of": {ID: "a", Capabilities: []string{"watch"}},
		"not a rate":    {ID: "a", RateLimit: "10"},
		"watch_quota":   {ID: "a", WatchQuota: new(uint64(1 << 63))},
	} {
		_, _, err := New(spec)
		wantError(t, err, cause)
	}
}
