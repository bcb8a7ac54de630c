package webhook

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestSignatureHasSatdsCheckValue(t *testing.T) {
	got := sign("example", "1800000000", "00112233445566778899aabbccddeeff-5-9", "ops", []byte(`{"a":1}`))
	if want := "sha256=015d463815aba60bcc32b4fdc953c2b67adf8f6351a6241f44ee52a2c96d65f1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// rig runs a dispatcher on a made-up clock, so that minutes of retries take no time. The tests of
// the built binary use real sockets.
type rig struct {
	*Dispatcher
	t   *testing.T
	seq uint64

	mu sync.Mutex
	// answer gives the status for an attempt; 0 never answers.
	answer   func(hook string, attempt int) int
	attempts []string // "hook seq attempt", in order
	times    []time.Time
}

func newRig(t *testing.T, hooks ...string) *rig {
	r := &rig{t: t, answer: func(string, int) int { return http.StatusNoContent }}
	path := filepath.Join(t.TempDir(), "hooks.toml")
	writeHooks(t, path, hooks...)
	var err error
	r.Dispatcher, err = Open(Config{File: path, Synced: func(height uint32) bool { return height >= 10 }, Log: slog.New(slog.DiscardHandler), transport: r})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// writeHooks takes each hook as its id, a space, and its other lines.
func writeHooks(t *testing.T, path string, hooks ...string) {
	text := "version = 1\n"
	for _, hook := range hooks {
		id, lines, _ := strings.Cut(hook, " ")
		text += fmt.Sprintf("[[webhook]]\nid = %q\nurl = 'http://localhost/'\nsecret = 's'\n%s\n", id, lines)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	hook, id := req.Header.Get("X-Satd-Hook"), req.Header.Get("X-Satd-Delivery")
	var attempt int
	_, _ = fmt.Sscan(req.Header.Get("X-Satd-Attempt"), &attempt)
	r.mu.Lock()
	r.attempts, r.times = append(r.attempts, fmt.Sprint(hook, " ", id[strings.LastIndex(id, "-")+1:], " ", attempt)), append(r.times, time.Now())
	status := r.answer(hook, attempt)
	r.mu.Unlock()
	if status == 0 {
		<-req.Context().Done()
		return nil, errors.New("no answer")
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Location": {"/elsewhere"}}, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func (r *rig) publish(events ...*eventsv1.NodeEvent) {
	for _, e := range events {
		r.seq++
		e.Stamp = &eventsv1.EdgeStamp{Seq: r.seq, EdgeWallNs: uint64(time.Now().UnixNano())}
		r.Publish(5, e)
	}
	synctest.Wait()
}

// take returns the attempts since the last call. Each hook's are in order.
func (r *rig) take() []string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	got := r.attempts
	r.attempts = nil
	slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) })
	return got
}

func (r *rig) want(want ...string) {
	r.t.Helper()
	if got := r.take(); !slices.Equal(got, want) {
		r.t.Fatalf("got attempts %q, want %q", got, want)
	}
}

const ofChain = "categories = ['chain']"

func block(height uint32) *eventsv1.NodeEvent {
	return record.ConnectedEvent(record.Point{Tip: chain.BlockRef{Height: height}})
}

func TestWhichAnswersAreRetried(t *testing.T) {
	for status, retried := range map[int]bool{200: false, 302: false, 400: false, 404: false, 0: true, 408: true, 429: true, 500: true, 503: true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, "a "+ofChain)
			r.answer = func(_ string, attempt int) int { return map[bool]int{true: status, false: 200}[attempt == 1] }
			r.publish(block(10), block(11))
			time.Sleep(time.Minute)
			if retried {
				r.want("a 1 1", "a 1 2", "a 2 1", "a 2 2")
			} else {
				r.want("a 1 1", "a 2 1")
			}
		})
	}
}

func TestRetriesBackOffAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "a "+ofChain)
		r.answer = func(string, int) int { return http.StatusBadGateway }
		r.publish(block(10))
		time.Sleep(time.Hour)
		if n := len(r.take()); n < 9 || r.times[n-1].Sub(r.times[0]) >= maxAge {
			t.Fatalf("%d attempts, at %v", n, r.times)
		}
		for i := range len(r.times) - 1 {
			if wait, usual := r.times[i+1].Sub(r.times[i]), min(firstRetry<<i, longestRetry); wait < usual*3/4 || wait > usual*5/4 {
				t.Errorf("retry %d came after %s", i+1, wait)
			}
		}
	})
}

func TestADeadReceiverCostsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "dead "+ofChain, "live "+ofChain)
		r.answer = func(hook string, _ int) int { return map[string]int{"live": 200}[hook] }
		began := time.Now()
		for range 2 * hookBacklog {
			r.publish(block(10))
		}
		if got := r.take(); len(got) != 1+2*hookBacklog || time.Since(began) != 0 {
			t.Fatalf("%d attempts in %s", len(got), time.Since(began))
		}
		r.mu.Lock()
		r.answer = func(string, int) int { return 200 }
		r.mu.Unlock()
		time.Sleep(time.Minute)
		if got := r.take(); len(got) != 1+hookBacklog || got[0] != "dead 1 2" {
			t.Fatalf("the receiver came back to %d events, first %q", len(got), got[0])
		}
	})
}

func TestFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t,
			"all categories = ['status', 'chain', 'mempool', 'heartbeat']",
			"beat categories = ['heartbeat']\nheartbeat_interval_secs = 3",
			"disk categories = ['status']\nkinds = ['disk_low']",
			"loud categories = ['status']\nmin_severity = 'warning'",
		)
		status := func(k, s string) *eventsv1.NodeEvent {
			return record.StatusEvent(&eventsv1.StatusEvent{Kind: kind(k), Severity: severity(s)})
		}
		r.publish(status("ibd_complete", "info"), status("peer_floor", "warning"), status("disk_low", "critical"))
		r.want("all 1 1", "all 2 1", "all 3 1", "disk 3 1", "loud 2 1", "loud 3 1")

		// Blocks are withheld until the download is over, and never again.
		r.publish(block(9), &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Mempool{}}, block(10), block(9))
		r.want("all 5 1", "all 6 1", "all 7 1")

		for range 7 {
			r.publish(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Heartbeat{Heartbeat: &eventsv1.Heartbeat{}}})
			time.Sleep(time.Second - time.Millisecond)
		}
		r.want("beat 8 1", "beat 11 1", "beat 14 1")
	})
}

func TestReloadKeepsQueuesAndSurvivesABadFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "gone "+ofChain, "kept "+ofChain)
		r.answer = func(_ string, attempt int) int { return map[bool]int{true: 500, false: 200}[attempt == 1] }
		r.publish(block(10))
		r.want("gone 1 1", "kept 1 1")

		writeHooks(t, r.cfg.File, "kept "+ofChain, "new "+ofChain)
		if err := r.Reload(); err != nil {
			t.Fatal(err)
		}
		writeHooks(t, r.cfg.File, "bad ")
		if err := r.Reload(); err == nil {
			t.Fatal("a bad file was taken")
		}
		r.publish(block(11))
		time.Sleep(time.Minute)
		r.want("kept 1 2", "kept 2 1", "kept 2 2", "new 2 1", "new 2 2")
	})
}
