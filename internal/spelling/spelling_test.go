package spelling

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{
		"fromHeight": "from_height", "FROM-HEIGHT": "from_height", "form_heihgt": "from_height", "to_height": "",
		"tsart": "start", "stat": "start", "state": "", "ID": "id", "it": "", "": "",
		"rpcuser": "rpcuser", "rpcusers": "rpcusers", "address": "addresses",
	} {
		if got := Nearest(name, "from_height", "start", "id", "rpcusers", "rpcuser", "addresses"); got != want {
			t.Errorf("%q gave %q, want %q", name, got, want)
		}
	}
}

func TestAnyOneSlipIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-c]{5,12}`).Draw(t, "name")
		typed, at := []byte(name), rapid.IntRange(0, len(name)-2).Draw(t, "at")
		switch rapid.IntRange(0, 3).Draw(t, "slip") {
		case 0:
			typed = slices.Insert(typed, at, 'x')
		case 1:
			typed = slices.Delete(typed, at, at+1)
		case 2:
			typed[at] = 'x'
		default:
			typed[at], typed[at+1] = typed[at+1], typed[at]
		}
		if Nearest(string(typed), name) != name || Nearest(name+"xyz", name) != "" {
			t.Fatalf("%s is not taken for %s, or three more letters are", typed, name)
		}
	})
}

func TestQuote(t *testing.T) {
	if got := Quote("watch_qouta") + Quote("5ec2e7") + Quote("a\nb"); got != `"watch_qouta"(not shown)(not shown)` {
		t.Errorf("got %s", got)
	}
}
