package tenant

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/token"
)

// polls lets a registry in a synctest bubble read its file n times.
func polls(n time.Duration) {
	time.Sleep(n * checkEvery)
	synctest.Wait()
}

func TestWhatAReloadEnds(t *testing.T) {
	_, rotated, err := token.New(token.Spec{ID: "a", Capabilities: []string{"stream:subscribe", "stream:watch"}})
	check(t, err)
	for name, c := range map[string]struct {
		entry          string
		idle, watching error
	}{
		"no change":           {entry("a", canWatch), nil, nil},
		"a quota of 0":        {entry("a", canWatch, "watch_quota = 0"), nil, nil},
		"removed":             {"", ErrUnauthenticated, ErrUnauthenticated},
		"a new secret":        {rotated, ErrUnauthenticated, ErrUnauthenticated},
		"expired":             {entry("a", canWatch, "expires = 0"), ErrUnauthenticated, ErrUnauthenticated},
		"no stream:subscribe": {entry("a", `capabilities = ["stream:watch"]`), ErrPermissionDenied, ErrPermissionDenied},
		"no stream:watch":     {entry("a", canSubscribe), nil, ErrPermissionDenied},
	} {
		t.Run(name, func(t *testing.T) {
			g := start(t, entry("a", canWatch), entry("b", canWatch))
			idle, watching, closed, other := g.open("a-secret"), g.open("a-secret"), g.open("a-secret"), g.open("b-secret")
			watching.hold(1)
			other.hold(1)
			closed.Close()

			g.replace(c.entry, entry("b", canWatch))
			g.Reload()
			idle.wantEnded(c.idle)
			watching.wantEnded(c.watching)
			closed.wantEnded(nil)
			other.wantEnded(nil)
			if c.idle != nil {
				g.wantRefused("a-secret", c.idle)
				g.wantMetric("ended_streams_total", reason(c.idle), 2)
			}

			watching.Close()
			g.replace(entry("a", canWatch, "watch_quota = 1"))
			g.open("a-secret").hold(1)
		})
	}
}

func TestChangesReachOpenSessions(t *testing.T) {
	g := start(t, entry("a", canSubscribe))
	s := g.open("a-secret")
	g.replace(entry("a", `capabilities = ["stream:subscribe", "stream:watch", "rpc:read"]`))
	s.hold(8)
	if !s.CanReadStatus() {
		t.Error("rpc:read was not gained")
	}
	g.replace(entry("a", canWatch, "watch_quota = 5"))
	s.wantOverQuota(9, QuotaError{Held: 8, Quota: 5})
	s.hold(8)
	s.hold(7)
	if s.CanReadStatus() {
		t.Error("rpc:read was not lost")
	}
	s.wantEnded(nil)
}

func TestARenamedTokenKeepsItsStreams(t *testing.T) {
	secret, old, err := token.New(token.Spec{ID: "old", Capabilities: []string{"stream:subscribe"}})
	check(t, err)
	g := start(t, old)
	s := g.open(secret)
	g.replace(strings.Replace(old, "old", "new", 1))
	s.wantEnded(nil)
	g.replace()
	s.wantEnded(ErrUnauthenticated)
}

func TestExpiryEndsStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The bubble's clock starts at midnight on 2000-01-01.
		const soon = "expires = 2000-01-01T00:00:05Z"
		f := newFleet(t)
		g := start(t, entry("a", canWatch, soon), entry("extended", canWatch, soon), f.entry(canWatch))
		plain, extended := g.open("a-secret"), g.open("extended-secret")
		brief, lasting := g.open(f.sign("phone", 5*time.Second)), g.open(f.sign("phone", time.Hour))
		g.replace(entry("a", canWatch, soon), entry("extended", canWatch), f.entry(canWatch))

		time.Sleep(5*time.Second - time.Millisecond)
		plain.wantEnded(nil)
		brief.wantEnded(nil)
		polls(1)
		plain.wantEnded(ErrUnauthenticated)
		brief.wantEnded(ErrUnauthenticated)
		extended.wantEnded(nil)
		lasting.wantEnded(nil)

		g.replace(newFleet(t).entry(canWatch))
		lasting.wantEnded(ErrUnauthenticated)
	})
}

func TestABadFileKeepsTheOldTokens(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"not TOML": func(path string) error { return os.WriteFile(path, []byte("[["), 0o600) },
		"emptied":  func(path string) error { return os.Truncate(path, 0) },
		"deleted":  os.Remove,
		"misspelt": func(path string) error { return os.WriteFile(path, file(entry("b", "watch_qouta = 1")), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := start(t, entry("a", canWatch))
				s := g.open("a-secret")
				check(t, spoil(g.path))
				polls(10)
				s.wantEnded(nil)
				g.open("a-secret")
				g.wantMetric("file_valid", "", 0)

				wasValid := g.FileValid()
				g.write(entry("a", canWatch, "owner = 'ops'"))
				polls(10)
				if wasValid || !g.FileValid() {
					t.Error("FileValid does not follow the file")
				}
				g.wantMetric("file_valid", "", 1)
				if g.logs.Count("was not reloaded") != 1 || g.logs.Count("owner") != 1 {
					t.Error("the bad file and the unknown key were not logged once each")
				}
			})
		})
	}
}

func TestAHalfWrittenFileEndsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, entry("a", canWatch), entry("b", canWatch))
		s := g.open("b-secret")
		g.write(entry("a", canWatch))
		polls(1)
		g.write(entry("a", canWatch), entry("b", canWatch), entry("c", canWatch))
		polls(2)
		s.wantEnded(nil)
		g.open("c-secret")
	})
}

func TestAKubernetesSecretIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		in := func(name string) string { return filepath.Join(dir, name) }
		// The kubelet writes a new folder, swaps a link to it and deletes the old folder.
		publish := func(version, previous, entry string) {
			check(t, os.Mkdir(in(version), 0o755), os.WriteFile(in(version+"/tokens.toml"), file(entry), 0o644),
				os.Symlink(version, in("..data_tmp")), os.Rename(in("..data_tmp"), in("..data")), os.RemoveAll(in(previous)))
		}
		publish("..1", "..0", entry("a", canWatch))
		check(t, os.Symlink("..data/tokens.toml", in("tokens.toml")))
		g := startWith(t, Config{AuthFile: in("tokens.toml")})
		s := g.open("a-secret")

		publish("..2", "..1", entry("b", canWatch))
		polls(2)
		s.wantEnded(ErrUnauthenticated)
		g.open("b-secret")
	})
}

// The two tests below put a reload at the point where Redis would be answering.

func TestAReloadDuringAdmissionIsNotMissed(t *testing.T) {
	g := start(t, entry("a", canWatch))
	before := g.table.Load()
	g.replace()
	if err := g.admit(t.Context(), &Session{registry: g.Registry}, before, "a-secret"); !errors.Is(err, ErrUnauthenticated) {
		t.Errorf("got the error %v", err)
	}
}

func TestAReloadDuringAFirstGrantIsNotMissed(t *testing.T) {
	g := start(t, entry("a", canWatch))
	s := g.open("a-secret")
	g.replace(entry("a", canSubscribe))
	s.setUnits(1)
	s.wantEnded(ErrPermissionDenied)
}

func TestNoSessionOutlivesARevocationThatItRaces(t *testing.T) {
	g := start(t, entry("a", canWatch, "watch_quota = 1000"))
	var racing, started sync.WaitGroup
	admitted := make([][]stream, 4)
	for i := range admitted {
		started.Add(1)
		racing.Go(func() {
			ready := sync.OnceFunc(started.Done)
			defer ready()
			for s, err := g.try("a-secret"); err == nil; s, err = g.try("a-secret") {
				_ = s.Hold(t.Context(), 1) // The quota may be full.
				admitted[i] = append(admitted[i], s)
				ready()
			}
		})
	}
	started.Wait()
	g.replace()
	racing.Wait()
	for _, s := range slices.Concat(admitted...) {
		s.wantEnded(ErrUnauthenticated)
		s.Close()
	}
	g.replace(entry("a", canWatch, "watch_quota = 1"))
	g.open("a-secret").hold(1)
}
