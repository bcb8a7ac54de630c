package reload

import (
	"errors"
	"strings"
	"testing"
)

func TestEachStateIsAppliedOnce(t *testing.T) {
	// Each letter is what one poll reads. A capital is an error.
	const polls = "aabcccXXYYcc"
	for steady, want := range map[bool]string{false: "bcXYcc", true: "cXYcc"} {
		now, applied := "a", ""
		p := Poller{
			Steady: steady,
			Read: func() []File {
				if now == strings.ToUpper(now) {
					return []File{{}, {Err: errors.New(now)}}
				}
				return []File{{}, {Data: []byte(now)}}
			},
			Apply: func([]File) { applied += now },
		}
		if first := p.First(); string(first[1].Data) != "a" {
			t.Fatalf("the first reading is %v", first)
		}
		for _, letter := range polls {
			now = string(letter)
			p.Poll()
		}
		p.Reload()
		p.Poll()
		if applied != want {
			t.Errorf("with Steady %t it applied %q, want %q", steady, applied, want)
		}
	}
}
