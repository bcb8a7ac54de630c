// Package coretest stands in for a regtest Bitcoin Core: the RPC, REST and ZMQ that a follower
// uses, and the RPCs with which package regtest drives a node. A test can have it answer with a
// real Core's recorded replies instead, and can break it in the ways that a real one breaks.
package coretest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/regtest"
)

// Users have Password. The driver's calls pass by the hooks and by Down.
const (
	User     = "follower"
	Password = "correct horse"
	driver   = "driver"
)

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Response is an HTTP response.
type Response struct {
	Status int
	Body   string
}

// Settings say what kind of Core it is just now. Hooks run without the server's lock, so they may
// block or change the chain.
type Settings struct {
	Version            int    // 0 is 31.0
	Chain              string // empty is regtest
	REST, ZMQ, TxIndex bool
	IndexedBelow       uint32 // if not 0, -txindex is being built, and has the blocks below this height
	PruneHeight        uint32
	NoUndo             bool // blocks come without prevouts
	Downloading        bool
	HeadersAhead       uint32
	LoadingMempool     bool
	NoPeers            bool
	NetworkOff         bool // as setnetworkactive leaves it
	BuildingSpenders   bool // -txospenderindex is on, and not yet synced
	Down               bool // hang up on every request

	// FeeRates are its estimates by target, in satoshis for 1,000 virtual bytes.
	FeeRates map[int]int64

	// OnRequest may answer an HTTP request in the server's place.
	OnRequest func(path, body string) *Response
	// OnCall may answer one call, with a JSON-RPC reply of any id.
	OnCall func(method, params string) (reply string)
	// Mute keeps the server's own changes off ZMQ. Their counters are still used up.
	Mute bool
}

// Core is a running server. It is safe for concurrent use.
type Core struct {
	URL, CookiePath string
	// RPC drives it.
	RPC *regtest.Client

	t   T
	pub *pub

	serving sync.RWMutex // held for reading over each request but the driver's; taken first

	mu       sync.Mutex // taken before pub's
	settings Settings
	cookie   string
	counter  uint32
	disk     disk
	state
}

// Start serves a chain of the genesis block alone, until the test ends.
func Start(t T, settings Settings) *Core {
	t.Helper()
	dir, err := os.MkdirTemp("", "coretest")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	c := &Core{CookiePath: filepath.Join(dir, ".cookie"), t: t, pub: startPub(t), settings: settings, state: newState()}
	c.announce = c.publish
	c.Restart()
	server := httptest.NewServer(http.HandlerFunc(c.serve))
	t.Cleanup(server.Close)
	c.URL, c.RPC = server.URL, regtest.NewClient(server.Listener.Addr().String(), driver, Password)
	return c
}

// Set changes the settings.
func (c *Core) Set(change func(*Settings)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.settings)
}

// Exclusively makes several changes between two requests.
func (c *Core) Exclusively(change func()) {
	c.serving.Lock()
	defer c.serving.Unlock()
	change()
}

// Restart writes a new cookie, cuts the subscribers off and starts the counters again.
func (c *Core) Restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cookie, c.counter, c.sequence = "__cookie__:"+rand.Text(), 0, 1
	if err := os.WriteFile(c.CookiePath, []byte(c.cookie), 0o600); err != nil {
		c.t.Fatalf("%v", err)
	}
	c.pub.disconnect()
}

// Evict removes a transaction and its descendants, as expiry or a full mempool does.
func (c *Core) Evict(txid chainhash.Hash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(c.pool[txid])
}

func (c *Core) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of one is no JSON
	user, password, _ := r.BasicAuth()
	if user != driver {
		c.serving.RLock()
		defer c.serving.RUnlock()
	}
	c.mu.Lock()
	hooks, known := c.settings, user+":"+password == c.cookie || password == Password && (user == User || user == driver)
	c.mu.Unlock()
	if user == driver {
		hooks = Settings{}
	}
	if hooks.Down {
		panic(http.ErrAbortHandler)
	}
	var resp *Response
	if hooks.OnRequest != nil {
		resp = hooks.OnRequest(r.URL.Path, string(body))
	}
	switch {
	case resp != nil:
	case r.Method == http.MethodGet:
		resp = c.rest(r.URL)
	case !known:
		resp = &Response{Status: http.StatusUnauthorized}
	default:
		resp = c.answer(body, hooks.OnCall)
	}
	w.WriteHeader(resp.Status)
	_, _ = io.WriteString(w, resp.Body) // the client may have left
}

type request struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
}

type reply struct {
	Result any             `json:"result"`
	Error  *regtest.Error  `json:"error,omitempty"`
	ID     json.RawMessage `json:"id"`
}

// answer lets go of the lock between the calls of a batch, as Core does.
func (c *Core) answer(body []byte, hook func(method, params string) string) *Response {
	batch := bytes.HasPrefix(body, []byte("["))
	if !batch {
		body = []byte("[" + string(body) + "]")
	}
	var requests []request
	if json.Unmarshal(body, &requests) != nil {
		return &Response{Status: http.StatusBadRequest}
	}
	replies := make([]reply, len(requests))
	for i, r := range requests {
		var canned string
		if hook != nil {
			canned = hook(r.Method, string(r.Params))
		}
		if canned == "" {
			replies[i].Result, replies[i].Error = c.call(r)
		} else {
			replies[i].Result = new(json.RawMessage) // keeps amounts as they were written
			mustDecode([]byte(canned), &replies[i])
		}
		replies[i].ID = r.ID
	}
	text := must(json.Marshal(replies))
	if !batch {
		text = text[1 : len(text)-1]
	}
	return &Response{http.StatusOK, string(text)}
}

// must and mustDecode panic on what only a broken test can cause. The server logs it and hangs up.
func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func mustDecode(text []byte, into any) { must(0, json.Unmarshal(text, into)) }
