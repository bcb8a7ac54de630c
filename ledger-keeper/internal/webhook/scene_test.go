package webhook

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.uber.org/goleak"
	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
	"github.com/satcast/satcast/internal/testkit/logtest"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	check  = bustest.Check
	shop   = ledger.Name{Tenant: "acme", Ledger: "shop"}
	secret = secretOf("a")
)

func secretOf(letter string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
}

// scene has a ledger, a receiver on loopback, and a deliverer that may reach it.
type scene struct {
	*testing.T
	*ledgertest.Scribe
	store     *ledger.Store
	log       logtest.Log
	deliverer *Deliverer
	stop      func()
	receiver
}

type receiver struct {
	url      string
	arrivals chan delivery
}

func newReceiver(t *testing.T) receiver {
	arrivals := make(chan delivery)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		d := delivery{t, r, body, make(chan func(http.ResponseWriter), 1)}
		bustest.Send(r.Context(), arrivals, d)
		select {
		case reply := <-d.reply:
			reply(w)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return receiver{server.URL, arrivals}
}

func newScene(t *testing.T, store *ledger.Store, r receiver) *scene {
	s := &scene{T: t, store: store, receiver: r}
	s.lead(Config{AllowPrivate: true})
	s.Ledger(shop, 0)
	return s
}

// lead starts a new leader's deliverer, and leaves any other running.
func (s *scene) lead(cfg Config) {
	s.Scribe = ledgertest.NewScribe(s.T, s.store)
	cfg.Store, cfg.Log = s.store, s.log.Logger()
	d, epoch := New(cfg), s.Epoch
	d.firstRetry = time.Millisecond
	s.deliverer, s.stop = d, bustest.Go(s.T, func(ctx context.Context) { d.Run(ctx, epoch) })
}

// try puts a hook of the shop's tenant. Its URL is the receiver's unless the settings have one.
func (s *scene) try(name string, settings ledger.HookSettings, after *ledger.Place) error {
	if settings.URL == "" {
		settings.URL = s.url
	}
	_, err := s.store.PutHook(s.Context(), shop.Tenant, name, settings, after, secret)
	return err
}

func (s *scene) put(settings ledger.HookSettings, after *ledger.Place) {
	s.Helper()
	check(s, s.try("hook", settings, after))
}

func (s *scene) pay(n int) {
	s.Helper()
	s.Write(shop, slices.Repeat([]ledgertest.Event{{Status: "final", Credit: 1000}}, n)...)
}

// await waits until the hook is in a state at a seq.
func (s *scene) await(state ledger.HookState, seq uint64) (h ledger.Hook) {
	s.Helper()
	bustest.Await(s, fmt.Sprint("a hook that is ", state, " at ", seq), func() bool {
		var err error
		h, err = s.store.Hook(s.Context(), shop.Tenant, "hook")
		check(s, err)
		return h.State() == state && h.Seq == seq
	})
	return h
}

// expect takes the next delivery, which must have events with exactly these seqs.
func (s *scene) expect(seqs ...uint64) delivery {
	s.Helper()
	d := bustest.Receive(s, s.arrivals)
	var got []uint64
	for _, e := range d.message().Data.Events {
		got = append(got, e.GetSeq())
	}
	if !slices.Equal(got, seqs) {
		s.Fatalf("got the events %v, want %v", got, seqs)
	}
	return d
}

func span(first, last uint64) (seqs []uint64) {
	for seq := first; seq <= last; seq++ {
		seqs = append(seqs, seq)
	}
	return seqs
}

// delivery is a request that waits for the test's answer.
type delivery struct {
	t *testing.T
	*http.Request
	body  []byte
	reply chan func(http.ResponseWriter)
}

func (d delivery) id() string { return d.Header.Get("webhook-id") }

func (d delivery) message() *satcastv1.WebhookDelivery {
	m := &satcastv1.WebhookDelivery{}
	check(d.t, protojson.Unmarshal(d.body, m))
	return m
}

func (d delivery) signedBy(secret string) bool {
	verifier, err := standardwebhooks.NewWebhook(secret)
	check(d.t, err)
	return verifier.Verify(d.body, d.Header) == nil
}

// answer takes a header's name and value, or neither.
func (d delivery) answer(status int, header ...string) delivery {
	d.reply <- func(w http.ResponseWriter) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
	}
	return d
}

func (d delivery) repeats(first delivery) delivery {
	d.t.Helper()
	if d.id() != first.id() || string(d.body) != string(first.body) {
		d.t.Fatalf("the retry is %s %s\nwant %s %s", d.id(), d.body, first.id(), first.body)
	}
	return d
}

// loopbackResolver says that every name is 127.0.0.1, and uses no socket.
func loopbackResolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer ours.Close()
			var m dnsmessage.Message
			query := make([]byte, 1024)
			if n, err := ours.Read(query); err != nil || m.Unpack(query[2:n]) != nil { // the first two bytes are its length
				return
			}
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
			}
			reply, _ := m.Pack()
			_, _ = ours.Write(append([]byte{0, byte(len(reply))}, reply...))
		}()
		return theirs, nil
	}}
}
