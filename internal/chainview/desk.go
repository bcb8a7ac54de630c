package chainview

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// shelfLife is how long fees and features are given out again without asking.
	shelfLife = 2 * time.Second
	// sentWait bounds the wait for the log to tell of what was sent. It never does if the node relays privately.
	sentWait = 3 * time.Second
)

var (
	// ErrNoTx is wrapped by the answer about a transaction that is not there.
	ErrNoTx = errors.New("the transaction was not found")

	errLoadingMempool = errors.New("the gateway is still loading the mempool")
)

// Desk puts the request API's questions to the publisher. Each kind has a line of its own, so none holds up a
// stream or another kind. It is safe for concurrent use.
type Desk struct {
	view           *View
	fees           *shelf[*clusterv1.FeesReply]
	features       *shelf[*clusterv1.FeaturesReply]
	sends, lookups *semaphore.Weighted
}

// NewDesk returns the one for a view.
func NewDesk(v *View) *Desk {
	return &Desk{
		view: v, fees: newShelf[*clusterv1.FeesReply](), features: newShelf[*clusterv1.FeaturesReply](),
		sends: semaphore.NewWeighted(maxInFlight), lookups: semaphore.NewWeighted(maxInFlight),
	}
}

// Features returns the publisher's. Callers must not change them.
func (d *Desk) Features(ctx context.Context) (*clusterv1.FeaturesReply, error) {
	return d.features.get(ctx, func() (*clusterv1.FeaturesReply, error) {
		return bus.Features.Call(ctx, d.view.cfg.Bus, &clusterv1.FeaturesRequest{})
	})
}

// Fees returns the estimates, which callers must not change. It fails while the source is out of sync, since
// half a mempool would make them too low.
func (d *Desk) Fees(ctx context.Context) (*clusterv1.FeesReply, error) {
	if err := d.view.Head().SyncError(); err != nil {
		return nil, err
	}
	return d.fees.get(ctx, func() (*clusterv1.FeesReply, error) {
		return bus.Fees.Call(ctx, d.view.cfg.Bus, &clusterv1.FeesRequest{})
	})
}

// Send offers transactions to the node, and then to the standbys. If it takes them, Send waits until the view has them, so that the
// sender's next question finds them.
func (d *Desk) Send(ctx context.Context, req *clusterv1.SendRequest) (*clusterv1.SendReply, []chainhash.Hash, error) {
	before := d.view.Head()
	reply, err := askInLine(ctx, d, d.sends, bus.Send, req)
	// What the client is told was refused must not go out through a node with other rules.
	if outcome := reply.GetOutcome(); !req.DryRun && (errors.Is(err, bus.ErrNoHistory) || outcome == clusterv1.SendReply_OUTCOME_TAKEN || outcome == clusterv1.SendReply_OUTCOME_KNOWN) {
		d.view.cfg.Bus.Spread(&clusterv1.Spread{Send: req, AskedInstanceId: uint64(before.Instance)})
	}
	if err != nil {
		return nil, nil, err
	}
	txids, err := record.DecodeHashes(reply.Txids)
	if err == nil && reply.Outcome == clusterv1.SendReply_OUTCOME_TAKEN && !req.DryRun {
		wait, cancel := context.WithTimeout(ctx, sentWait)
		defer cancel()
		_, _ = d.view.Await(wait, func(p record.Place) bool { // they are sent either way
			raw, at, _ := d.view.mempool.Find(txids[len(txids)-1])
			return raw != nil && p.Offset().Compare(at) >= 0 || p.Tip != before.Tip
		})
	}
	return reply, txids, err
}

// Tx is a transaction, and where it stands.
type Tx struct {
	Raw []byte
	// The rest are zero while it is in the mempool.
	Block                    chain.BlockRef
	BlockTime, Confirmations uint32
}

// Tx finds a transaction in the mempool or the chain, or else only in the block that is given. It gives ErrNoTx
// only while the source is in sync.
func (d *Desk) Tx(ctx context.Context, txid chainhash.Hash, block *chainhash.Hash) (none Tx, _ error) {
	raw, at, loaded := d.view.mempool.Find(txid)
	if raw != nil && block == nil {
		return Tx{Raw: raw}, nil
	}
	// The mirror takes a record before the head does. A block that has taken the transaction must be searched.
	head, err := d.view.Await(ctx, func(p record.Place) bool { return p.Offset().Compare(at) >= 0 })
	if err != nil {
		return none, err
	}
	req := &clusterv1.MinedTxRequest{Tip: record.EncodeBlockRef(head.Tip), Txid: txid[:]}
	if block != nil {
		req.BlockHash = block[:]
	}
	reply, err := askInLine(ctx, d, d.lookups, bus.MinedTx, req)
	switch {
	case err != nil:
		return none, err
	case reply.Missing == "":
		ref, err := record.DecodeBlockRef(reply.Block)
		return Tx{reply.Raw, ref, reply.BlockTime, head.Tip.Height - ref.Height + 1}, err
	case !head.InSync():
		return none, head.SyncError()
	case !loaded && block == nil:
		return none, errLoadingMempool
	}
	return none, fmt.Errorf("%w: %s", ErrNoTx, reply.Missing)
}

func askInLine[Request, Reply proto.Message](
	ctx context.Context, d *Desk, line *semaphore.Weighted, m bus.Method[Request, Reply], req Request,
) (reply Reply, _ error) {
	if err := line.Acquire(ctx, 1); err != nil {
		return reply, err
	}
	defer line.Release(1)
	return m.Call(ctx, d.view.cfg.Bus, req)
}

// shelf keeps an answer for shelfLife. It keeps a failure too, or callers would each wait for their own in turn.
type shelf[T any] struct{ kept *latest[shelved[T]] }

type shelved[T any] struct {
	value T
	err   error
	at    time.Time
}

func newShelf[T any]() *shelf[T] { return &shelf[T]{newLatest[shelved[T]]()} }

func (s *shelf[T]) get(ctx context.Context, fetch func() (T, error)) (T, error) {
	answer, err := s.kept.get(ctx, func(old shelved[T]) (shelved[T], error) {
		if time.Since(old.at) < shelfLife {
			return old, nil
		}
		value, err := fetch()
		return shelved[T]{value, err, time.Now()}, ctx.Err() // a caller's leaving says nothing to the next
	})
	if err != nil {
		return answer.value, err
	}
	return answer.value, answer.err
}
