package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxAbsence is long enough to miss several blocks and a reorg.
const maxAbsence = 1500 * time.Millisecond

// Keepers is the assured clients of one test.
type Keepers struct {
	seed        uint64
	start       *pb.Cursor
	fence, last chainhash.Hash
	fenced      atomic.Bool // A client has had the fence.
	clients     []*keeper

	ctx  context.Context
	stop context.CancelFunc
	wg   sync.WaitGroup
}

// NewKeepers takes the cursor from which all start, and the workload's last two transactions,
// which each of them must match.
func NewKeepers(t testing.TB, seed uint64, start *pb.Cursor, fence, last chainhash.Hash) *Keepers {
	all := &Keepers{seed: seed, start: start, fence: fence, last: last}
	all.ctx, all.stop = context.WithCancel(t.Context())
	t.Cleanup(func() { all.stop(); all.wg.Wait() })
	return all
}

// Add starts a client that moves among the gateways. It has no limit on silence, so a stream
// that stays stuck after the faults fails the test.
func (all *Keepers) Add(c probe.Client, w *replica.Watches, restless bool, gateways ...*Gateway) {
	n := len(all.clients)
	k := &keeper{
		Client: c, all: all, restless: restless,
		rover:     rover{gateways, rand.New(rand.NewPCG(all.seed, uint64(1000+n)))},
		recording: replica.Recording{Client: fmt.Sprintf("assured client %d (%s with %s)", n, c, w.Name), Watches: w},
	}
	all.clients = append(all.clients, k)
	ctx, finish := context.WithCancelCause(all.ctx)
	k.finish = finish
	all.wg.Go(func() {
		k.roam(ctx, n, k.visit)
		k.outcome = context.Cause(ctx)
	})
}

// AwaitFence waits until a client has the last transaction but one. Core's mempool has no order, so
// the last one could otherwise be published before those that were sent earlier.
func (all *Keepers) AwaitFence(t testing.TB) {
	t.Helper()
	for deadline := time.Now().Add(probe.Patience); !all.fenced.Load(); time.Sleep(retryPause) {
		if time.Now().After(deadline) {
			t.Errorf("no client got %s", all.fence) // Their recordings say why.
			return
		}
	}
}

// Await waits until every client is live with the last transaction, and returns what they read.
func (all *Keepers) Await(t testing.TB) (recordings []replica.Recording) {
	t.Helper()
	defer time.AfterFunc(probe.Patience, all.stop).Stop()
	all.wg.Wait()
	for _, k := range all.clients {
		if !errors.Is(k.outcome, errComplete) {
			t.Errorf("%s did not get the last transaction: %v; its last stream ended with: %v", k.recording.Client, k.outcome, k.ended)
		}
		recordings = append(recordings, k.recording)
	}
	return recordings
}

var errComplete = errors.New("the replica is complete")

// keeper keeps a replica, and knows no other way to recover than its last Checkpoint's cursor.
type keeper struct {
	probe.Client
	rover
	all      *Keepers
	restless bool
	finish   context.CancelCauseFunc
	run      atomic.Uint64 // of its cursor

	replica        replica.Replica
	recording      replica.Recording
	ended, outcome error
}

func (k *keeper) visit(ctx context.Context, _ string, at probe.Endpoint) {
	err := k.stream(ctx, at)
	if ctx.Err() != nil {
		return
	}
	if k.ended = err; errors.Is(err, errRestless) {
		time.Sleep(upTo(k.rng, 1+upTo(k.rng, maxAbsence)))
	} else if !k.Retryable(err) {
		k.finish(err)
	}
}

func (k *keeper) stream(ctx context.Context, at probe.Endpoint) error {
	categories := []uint32{probe.Muted, probe.Chain, probe.Mempool | probe.Chain}[k.rng.IntN(3)]
	s, err := k.DialRaw(ctx, at, probe.Request{})
	if err != nil {
		return err
	}
	defer s.Close()
	// A send that fails leaves the broken stream for the next read to report, which has its code.
	_ = s.Send(&pb.SetCategories{Categories: categories})
	for _, add := range k.recording.Watches.Adds() {
		_ = s.Send(probe.Control(add, 1))
		if _, err := answer(s); err != nil {
			return err
		}
	}
	_ = s.Send(&pb.Assure{Cursor: cmp.Or(k.replica.Cursor, k.all.start)})
	e, err := answer(s)

	// Short stays cut a catch-up anywhere, and long ones let it finish however much it has to tell.
	stay := 1 + k.rng.IntN(4<<k.rng.IntN(8))
	for ; err == nil; e, err = s.Recv() {
		if e.GetLagged() != nil {
			return errors.New("an assured stream was lagged")
		}
		k.recording.Add(e)
		if k.replica.Read(e) {
			k.run.Store(e.Cursor.InstanceId)
			if k.replica.Awaits(k.all.fence) {
				k.all.fenced.Store(true)
			}
			if k.replica.Live && k.replica.Awaits(k.all.last) {
				return errComplete
			}
		}
		if stay--; stay == 0 && k.restless {
			return errRestless
		}
	}
	return err
}

// answer reads up to the answer to an add or to Assure, which no fault may turn into a refusal.
func answer(s *probe.Raw) (*pb.NodeEvent, error) {
	for {
		e, err := s.Recv()
		switch ack, result := e.GetAck(), e.GetSetCursorResult(); {
		case err != nil, ack.GetApplied() && ack.Skipped == 0, result.GetAccepted() != nil:
			return e, err
		case ack != nil, result != nil:
			return nil, fmt.Errorf("%w: %s", errRefused, probe.Describe(e))
		}
	}
}
