package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Crowd is the clients of one test. All start from the same cursor.
type Crowd struct {
	token   string
	seed    uint64
	base    chain.BlockRef
	start   *pb.Cursor
	clients []*client

	ctx  context.Context
	stop context.CancelFunc
	wg   sync.WaitGroup
}

// NewCrowd takes the cursor of a block, which must be the tip.
func NewCrowd(t testing.TB, c *Cluster, token string, seed uint64, base chain.BlockRef) *Crowd {
	t.Helper()
	s := probe.Client{Transport: probe.Subscribe, Token: token}.Open(t, c.Steady().Ready(t).Endpoint,
		probe.Request{Categories: probe.Chain, From: &pb.Cursor{Height: base.Height - 1}})
	defer s.Close()
	s.UntilBlock(t, base)

	crowd := &Crowd{token: token, seed: seed, base: base, start: s.Cursor()}
	crowd.ctx, crowd.stop = context.WithCancel(t.Context())
	t.Cleanup(func() { crowd.Stop() })
	return crowd
}

// Add starts a client that moves among the gateways. Successive clients begin on successive ones.
func (c *Crowd) Add(h Habits, gateways ...*Gateway) {
	n := len(c.clients)
	h.Token = c.token
	cl := &client{
		Habits: h, rover: rover{gateways, rand.New(rand.NewPCG(c.seed, uint64(2+n)))}, slack: 1,
		recovery: recovery{cursor: c.start, first: c.base.Height, tip: c.base.Hash, owed: nothingOwed},
		recording: audit.Recording{
			Client: fmt.Sprintf("client %d (%s)", n, h.Client), OpensLive: h.Transport == probe.Watch, NoMempool: h.NoMempool,
			FourNumbers: h.Legacy,
		},
	}
	if h.CanWatch() {
		for _, a := range h.Watches {
			cl.recording.Watched = append(cl.recording.Watched, a.ScriptHash())
		}
	}
	c.clients = append(c.clients, cl)
	c.wg.Go(func() { cl.roam(c.ctx, n, cl.visit) })
}

// Await waits until every client is live at a block, with no rescan owed. It fails the test but
// returns if some never are, since their recordings say why.
func (c *Crowd) Await(t testing.TB, block chain.BlockRef) {
	t.Helper()
	deadline := time.Now().Add(probe.Patience)
	for _, cl := range c.clients {
		for !cl.hasReached(block.Hash) && time.Now().Before(deadline) {
			time.Sleep(retryPause)
		}
		if !cl.hasReached(block.Hash) {
			t.Errorf("%s did not reach block %s", cl.recording.Client, block)
		}
	}
}

// Stop ends the clients and returns what they saw.
func (c *Crowd) Stop() []audit.Recording {
	c.stop()
	c.wg.Wait()
	var recordings []audit.Recording
	for _, cl := range c.clients {
		recordings = append(recordings, cl.recording)
	}
	return recordings
}
