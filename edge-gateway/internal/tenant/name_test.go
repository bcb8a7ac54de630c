package tenant

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func called(session string, attempt ...string) Name {
	return Name{Session: []string{session}, Attempt: attempt}
}

func (g *gateway) openNamed(text string, name Name) stream {
	g.t.Helper()
	s, err := g.tryNamed(text, name)
	check(g.t, err)
	return s
}

func TestANameIsItsTokensAndSubjects(t *testing.T) {
	f := newFleet(t)
	g := start(t, f.entry(canWatch, "subject_watch_quota = 2"), entry("other", canWatch))
	old := g.openNamed(f.sign("phone", time.Hour), called("till"))
	old.hold(2)
	g.openNamed(f.sign("laptop", time.Hour), called("till"))
	g.openNamed("other-secret", called("till"))
	g.openNamed(f.sign("phone", time.Hour), called("Till")).wantOverQuota(1, QuotaError{Held: 2, Quota: 2})
	old.wantEnded(nil)

	heir := g.openNamed(f.sign("phone", 2*time.Hour), called("till"))
	old.wantEnded(ErrReplaced)
	heir.hold(2)
	g.replace(entry("other", canWatch)) // It must not end the old one again.
	g.replace(f.entry(canWatch, "subject_watch_quota = 2"))
	old.Close()
	g.open(f.sign("phone", time.Hour)).wantOverQuota(1, QuotaError{Held: 2, Quota: 2})
}

func TestARefusedStreamEndsNoOther(t *testing.T) {
	g := start(t, entry("a", canWatch))
	live := g.openNamed("a-secret", called("till", "me:20"))
	if _, err := g.tryNamed("a-secret", called("till", "me:10")); !errors.Is(err, ErrReplaced) || len(g.sessions) != 1 {
		t.Errorf("a late attempt got the error %v, and left %d sessions", err, len(g.sessions))
	}
	g.replace(entry("a", canWatch, `rate_limit = "1/s"`))
	for refused := false; !refused; {
		s, err := g.tryNamed("a-secret", called("till"))
		if refused = errors.Is(err, ErrRateLimited); !refused {
			check(t, err)
			live = s
		}
	}
	live.wantEnded(nil)
}

func TestAClosedSessionLeavesItsName(t *testing.T) {
	g := start(t, entry("a", canWatch))
	s := g.openNamed("a-secret", called("till", "me:20"))
	s.Close()
	g.openNamed("a-secret", called("till", "me:10"))
	s.wantEnded(nil)
}

func TestWithoutATokenFileAllClientsShareTheNames(t *testing.T) {
	g := startWith(t, Config{})
	old, unnamed := g.openNamed("one", called("till")), g.openNamed("", called(""))
	g.openNamed("another", called("till"))
	g.openNamed("", called(""))
	old.wantEnded(ErrReplaced)
	unnamed.wantEnded(nil)
}

func TestBadNames(t *testing.T) {
	g := startWith(t, Config{})
	g.openNamed("", called(strings.Repeat("~", 128), strings.Repeat("a", 64)+":999999999999"))
	g.openNamed("", Name{Session: []string{"a", "a"}})
	for cause, names := range map[string][]Name{
		"1 to 128":   {called(strings.Repeat("a", 129)), called("a b"), called("a\n"), called("é"), called("\x00"), called("", "a:1")},
		"twice":      {{Session: []string{"a", "b"}}, called("a", "a:1", "a:2")},
		"CLIENT:AGE": {called("a", "1"), called("a", "a b:1"), called("a", "a:-1"), called("a", "a:1000000000000"), called("a", strings.Repeat("a", 65)+":1")},
	} {
		for _, name := range names {
			if _, err := g.tryNamed("", name); !errors.Is(err, ErrBadName) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: got the error %v, want one that says %q", name, err, cause)
			}
		}
	}
}
