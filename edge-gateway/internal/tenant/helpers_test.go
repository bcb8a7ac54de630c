package tenant

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/internal/testkit/logtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	canSubscribe = `capabilities = ["stream:subscribe"]`
	canWatch     = `capabilities = ["stream:subscribe", "stream:watch"]`
)

// entry admits the token id+"-secret".
func entry(id string, lines ...string) string {
	return fmt.Sprintf("[[token]]\nid = %q\nhash = 'sha256:%x'\n%s\n", id, sha256.Sum256([]byte(id+"-secret")), strings.Join(lines, "\n"))
}

func file(entries ...string) []byte { return []byte("version = 1\n" + strings.Join(entries, "")) }

// fleet is a tenant that signs its own tokens.
type fleet struct {
	t   *testing.T
	key ed25519.PrivateKey
}

func newFleet(t *testing.T) fleet {
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	return fleet{t, key}
}

func (f fleet) entry(lines ...string) string {
	der, err := x509.MarshalPKIXPublicKey(f.key.Public())
	check(f.t, err)
	key := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	return fmt.Sprintf("[[token]]\nid = 'fleet'\npublic_key = '''\n%s'''\n%s\n", key, strings.Join(lines, "\n"))
}

func (f fleet) sign(subject string, lasts time.Duration) string {
	claims := jwt.MapClaims{"iss": "fleet", "sub": subject, "exp": time.Now().Add(lasts).Unix()}
	text, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims).SignedString(f.key)
	check(f.t, err)
	return text
}

// gateway is a running Registry with what it logs and measures.
type gateway struct {
	*Registry
	t        *testing.T
	measured *prometheus.Registry
	logs     logtest.Log
}

func start(t *testing.T, entries ...string) *gateway {
	t.Helper()
	return startWith(t, Config{AuthFile: newFile(t, entries...)})
}

func newFile(t *testing.T, entries ...string) string {
	path := filepath.Join(t.TempDir(), "tokens.toml")
	check(t, os.WriteFile(path, file(entries...), 0o600))
	return path
}

func startWith(t *testing.T, cfg Config) *gateway {
	t.Helper()
	g := &gateway{t: t, measured: prometheus.NewRegistry()}
	cfg.Log, cfg.Metrics = g.logs.Logger(), g.measured
	var err error
	g.Registry, err = Open(cfg)
	check(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		if err := g.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return g
}

func (g *gateway) write(entries ...string) {
	g.t.Helper()
	check(g.t, os.WriteFile(g.path, file(entries...), 0o600))
}

func (g *gateway) replace(entries ...string) {
	g.t.Helper()
	g.write(entries...)
	g.Reload()
}

// wantMetric checks a gauge, or a counter's value for one reason.
func (g *gateway) wantMetric(name, reason string, want float64) {
	g.t.Helper()
	families, err := g.measured.Gather()
	check(g.t, err)
	var got float64
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "satcast_auth_"+name && (reason == "" || m.GetLabel()[0].GetValue() == reason) {
				got = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	if got != want {
		g.t.Errorf("%s %s is %v, want %v", name, reason, got, want)
	}
}

// stream is a session with what ended it.
type stream struct {
	*Session
	t   *testing.T
	ctx context.Context
}

func (g *gateway) try(text string) (stream, error) { return g.tryNamed(text, Name{}) }

func (g *gateway) tryNamed(text string, name Name) (stream, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	session, err := g.Admit(g.t.Context(), text, name, func(cause error) {
		if ctx.Err() != nil {
			g.t.Error("a session was ended twice")
		}
		cancel(cause)
	})
	return stream{session, g.t, ctx}, err
}

func (g *gateway) open(text string) stream {
	g.t.Helper()
	s, err := g.try(text)
	check(g.t, err)
	return s
}

func (g *gateway) wantRefused(text string, want error) {
	g.t.Helper()
	if _, err := g.try(text); !errors.Is(err, want) || text != "" && strings.Contains(err.Error(), text) {
		g.t.Errorf("got the error %v, want %v", err, want)
	}
}

// wantEnded checks what ended the stream. Nil means that it is still open.
func (s stream) wantEnded(want error) {
	s.t.Helper()
	if got := context.Cause(s.ctx); !errors.Is(got, want) {
		s.t.Errorf("the stream was ended by %v, want %v", got, want)
	}
}

func (s stream) hold(units uint64) {
	s.t.Helper()
	check(s.t, s.Hold(s.t.Context(), units))
}

func (s stream) wantOverQuota(units uint64, want QuotaError) {
	s.t.Helper()
	err := s.Hold(s.t.Context(), units)
	if got, ok := errors.AsType[*QuotaError](err); !ok || *got != want {
		s.t.Errorf("holding %d: got the error %v, want %v", units, err, &want)
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
