package integration

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// token is a secret and the entry of the token file that admits it.
type token struct{ secret, entry string }

var mayWatch = []string{"--capability", "stream:subscribe", "--capability", "stream:watch"}

func newToken(t *testing.T, id string, options ...string) token {
	t.Helper()
	p := cluster.Start(t, append([]string{"token", "new", "--id", id}, options...)...)
	code := p.Wait(t)
	first, entry, _ := strings.Cut(p.Stdout(), "\n")
	secret, ok := strings.CutPrefix(first, "# token: ")
	if code != 0 || !ok || strings.Contains(entry, secret) {
		t.Fatalf("exit code %d and output %q", code, p.Stdout())
	}
	return token{secret, entry}
}

func watchToken(t *testing.T, id string, options ...string) token {
	t.Helper()
	return newToken(t, id, slices.Concat(mayWatch, options)...)
}

func (k token) on(clients ...probe.Client) []probe.Client {
	return each(clients, func(c *probe.Client) { c.Token = k.secret })
}

func (k token) open(t *testing.T, at probe.Endpoint, clients ...probe.Client) probe.Group {
	t.Helper()
	return probe.OpenGroup(t, k.on(clients...), at, matchesOnly)
}

func (k token) refused(t *testing.T, at probe.Endpoint, refusal probe.Refusal) {
	t.Helper()
	for _, c := range k.on(transports...) {
		c.Refused(t, at, matchesOnly, refusal)
	}
}

func tokenFile(tokens ...token) string {
	text := "version = 1\n"
	for _, k := range tokens {
		text += k.entry + "\n"
	}
	return text
}

func overQuota(required, held, quota uint64, refused ...regtest.Address) *pb.WatchAddRejected {
	return &pb.WatchAddRejected{
		Kind: pb.WatchAddRejected_SCRIPTS, Reason: pb.WatchAddRejected_QUOTA_EXCEEDED,
		Required: required, Held: held, Quota: quota, Scripthashes: hashes(refused...),
	}
}

// awaitApplied repeats an add until units that are on their way back let it through.
func awaitApplied(t *testing.T, g *cluster.Gateway, s *probe.Stream, add *pb.AddScripts) {
	t.Helper()
	g.Await(t, "units to come back", func() bool {
		ack, _ := s.Ask(t, add)
		return ack.Applied
	})
}

func TestTokens(t *testing.T) {
	t.Parallel()
	reader, mute := newToken(t, "reader", "--capability", "stream:subscribe"), newToken(t, "mute", "--capability", "stream:watch")
	small, slow := watchToken(t, "small", "--watch-quota", "3"), watchToken(t, "slow", "--rate-limit", "1/s")
	fleet := newFleet(t)
	s := runScene(t, "--log-level", "debug", "--authfile", tempFile(t, "tokens.toml", tokenFile(reader, mute, small, slow, fleet.token)))
	at := s.gateway.Endpoint

	t.Run("opening", func(t *testing.T) {
		token{}.refused(t, at, probe.Unauthenticated)
		token{secret: "guess"}.refused(t, at, probe.Unauthenticated)
		mute.refused(t, at, probe.Forbidden)
		for _, c := range []probe.Client{webSocket, sse} {
			c.Open(t, at, probe.Request{Categories: probe.Heartbeats, Query: "access_token=" + reader.secret}).Heartbeat(t)
		}
	})
	t.Run("watching needs its capability", func(t *testing.T) {
		shop := regtest.NewAddress()
		reader.open(t, at, watchers...).Refuse(t, addScripts(shop), &pb.WatchAddRejected{
			Kind: pb.WatchAddRejected_SCRIPTS, Reason: pb.WatchAddRejected_PERMISSION_DENIED, Scripthashes: hashes(shop),
		})
	})
	t.Run("quota", func(t *testing.T) { s.quota(t, small) })
	t.Run("rate limit", func(t *testing.T) { s.rateLimit(t, slow) })
	t.Run("signed tokens", func(t *testing.T) { s.signedTokens(t, fleet) })

	for _, k := range []token{reader, mute, small, slow} {
		if strings.Contains(s.gateway.Log(), k.secret) {
			t.Error("a secret is in the log")
		}
	}
}

func (s scene) quota(t *testing.T, ofThree token) {
	g, a := ofThree.open(t, s.gateway.Endpoint, watchers...), newAddresses(4)
	first, second := g[:1], g[1:]
	first.Apply(t, addScripts(a[0], a[1]))
	second.Refuse(t, addScripts(a[2], a[3]), overQuota(2, 2, 3, a[2], a[3]))
	second.Apply(t, addScripts(a[2]))
	first.Refuse(t, addScripts(a[0], a[3]), overQuota(1, 3, 3, a[3]))
	first.Apply(t, addScripts(a[0]))

	s.Pay(t, a[3].Output(1000))
	s.paid(t, first, a[0])
	s.paid(t, second, a[2])

	first.Apply(t, &pb.RemoveScripts{Scripthashes: hashes(a[0])})
	second.Apply(t, addScripts(a[3]))
	first.Close()
	awaitApplied(t, s.gateway, second[0], addScripts(a[0]))
}

// rateLimit repeats itself until it is refused, since the bucket fills while the test runs.
func (s scene) rateLimit(t *testing.T, slow token) {
	for _, c := range slow.on(subscribe, sse) {
		s.gateway.Await(t, "a refused open", func() bool {
			_, err := c.Dial(t, s.gateway.Endpoint, matchesOnly)
			return probe.RateLimited.Is(err)
		})
	}
	for _, c := range slow.on(watchers...) {
		var stream *probe.Stream
		s.gateway.Await(t, "an accepted open", func() bool {
			stream, _ = c.Dial(t, s.gateway.Endpoint, matchesOnly)
			return stream != nil
		})
		s.gateway.Await(t, "a refused add", func() bool {
			shop := regtest.NewAddress()
			ack, events := stream.Ask(t, addScripts(shop))
			if !ack.Applied {
				stream.Compare(t, events, &pb.WatchAddRejected{
					Kind: pb.WatchAddRejected_SCRIPTS, Reason: pb.WatchAddRejected_RATE_LIMITED, RetryAfterSecs: 1, Scripthashes: hashes(shop),
				})
			}
			return !ack.Applied
		})
	}
}

// fleet is a tenant that signs its wallets' tokens. Each may hold two units, and all of them three.
type fleet struct {
	token
	id  string
	key ed25519.PrivateKey
}

func newFleet(t *testing.T) fleet {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	der, err := x509.MarshalPKIXPublicKey(public)
	check(t, err)
	entry := fmt.Sprintf(`[[token]]
id = "fleet"
public_key = """%s"""
capabilities = ["stream:subscribe", "stream:watch"]
watch_quota = 3
subject_watch_quota = 2
`, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	return fleet{token{entry: entry}, "fleet", private}
}

func (f fleet) renamed(id string) fleet {
	f.id, f.entry = id, strings.Replace(f.entry, `"`+f.id+`"`, `"`+id+`"`, 1)
	return f
}

func (f fleet) sign(t *testing.T, subject string, lifetime time.Duration) token {
	claims := jwt.RegisteredClaims{Issuer: f.id, Subject: subject, ExpiresAt: jwt.NewNumericDate(time.Now().Add(lifetime))}
	secret, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims).SignedString(f.key)
	check(t, err)
	return token{secret: secret}
}

func (s scene) signedTokens(t *testing.T, f fleet) {
	at, a := s.gateway.Endpoint, newAddresses(3)
	newFleet(t).sign(t, "phone", time.Hour).refused(t, at, probe.Unauthenticated)
	f.sign(t, "phone", -time.Hour).refused(t, at, probe.Unauthenticated)
	renewed := f.sign(t, "tablet", 7*time.Second).open(t, at, watchers...)
	brief := f.sign(t, "watch", 8*time.Second).open(t, at, transports...)
	for _, s := range renewed {
		s.Send(t, &pb.Authenticate{Token: f.sign(t, "phone", time.Hour).secret})
		s.Expect(t, &pb.Ack{Error: "the token is of another tenant or subject than the stream's"})
	}
	renewed.Apply(t, &pb.Authenticate{Token: f.sign(t, "tablet", time.Hour).secret})

	phone, laptop := f.sign(t, "phone", time.Hour).open(t, at, webSocket), f.sign(t, "laptop", time.Hour).open(t, at, watch)
	phone.Apply(t, addScripts(a[0], a[1]))
	phone.Refuse(t, addScripts(a[2]), overQuota(1, 2, 2, a[2]))
	laptop.Apply(t, addScripts(a[0]))
	laptop.Refuse(t, addScripts(a[2]), overQuota(1, 3, 3, a[2]))
	s.paid(t, slices.Concat(phone, laptop), a[0])
	expectRevoked(t, brief)
	renewed.Apply(t, &pb.SetWatchOptions{})
}

func expectRevoked(t *testing.T, g probe.Group) {
	t.Helper()
	for _, s := range g {
		s.ExpectEnd(t, codes.Unauthenticated, websocket.StatusPolicyViolation)
	}
}

func TestTokenFileIsReloaded(t *testing.T) {
	t.Parallel()
	stays, first, second := watchToken(t, "stays"), watchToken(t, "first"), watchToken(t, "second")
	path := tempFile(t, "tokens.toml", tokenFile(stays, first))
	s, shop := runScene(t, "--authfile", path), regtest.NewAddress()
	at := s.gateway.Endpoint
	staying, leaving := stays.open(t, at, watchers...), first.open(t, at, transports...)
	staying.Apply(t, addScripts(shop))

	replaceFile(t, path, tokenFile(stays, second))
	s.gateway.Signal(t, syscall.SIGHUP)
	expectRevoked(t, leaving)
	first.refused(t, at, probe.Unauthenticated)

	// A change is noticed without a signal too, and a broken file changes nothing.
	replaceFile(t, path, "version = ")
	s.gateway.AwaitLog(t, "not reloaded")
	leaving = second.open(t, at, transports...)
	replaceFile(t, path, tokenFile(stays))
	expectRevoked(t, leaving)
	s.paid(t, staying, shop)
}
