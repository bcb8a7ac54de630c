package bus

import (
	"context"
	"errors"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	retryWait = 100 * time.Millisecond
	// complainEvery spaces out the warnings of a follower that cannot reach the log.
	complainEvery = 10 * time.Second
)

// Start is where a follower begins, or begins again.
type Start struct {
	record.Point
	Network chain.Network
	// TxIndex says whether the publisher can find a transaction's block.
	TxIndex bool
}

// Follower receives the log from one goroutine.
type Follower interface {
	// Begin comes first, and again after each gap or new run: what follows does not continue
	// what came before, not even in its tip. Within a run it never goes back.
	Begin(Start)
	// Append gives the record that follows the last.
	Append(*record.Record)
}

// Follow feeds the log to f until ctx ends, through outages and publisher restarts.
func (c *Conn) Follow(ctx context.Context, f Follower) {
	state := following{conn: c, follower: f}
	complained := time.Now().Add(time.Second - complainEvery) // a start-up race deserves no warning
	for {
		err := state.read(ctx)
		state.gap = state.gap || errors.Is(err, ErrGap)
		if ctx.Err() == nil && time.Since(complained) > complainEvery {
			complained = time.Now()
			c.log.Warn("waiting for the log", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryWait):
		}
	}
}

type following struct {
	conn     *Conn
	follower Follower
	at       record.Position // zero before the first Begin
	gap      bool
}

func (s *following) read(ctx context.Context) error {
	head, err := Head.Call(ctx, s.conn, &clusterv1.HeadRequest{})
	if err != nil {
		return err
	}
	at, tip := record.DecodePosition(head.Position), head.Tip
	newRun := at.Instance != s.at.Instance
	if s.gap && !newRun && at.Seq <= s.at.Seq {
		// The head moves only after a whole batch. Beginning there would repeat records.
		return ErrGap
	}
	if newRun || s.gap {
		if newRun && s.at.Instance != 0 {
			// Streams are open, and a run begins with what changed while the publisher was down.
			at.Seq, tip = 0, head.FirstTip
		}
		ref, err := record.DecodeBlockRef(tip)
		if err != nil {
			return err
		}
		s.at, s.gap = at, false
		s.follower.Begin(Start{record.Point{Position: at, Tip: ref}, chain.Network(head.Network), head.TxIndex})
	}
	return s.conn.ReadLog(ctx, s.at, func(r *record.Record) bool {
		s.at = r.End.Position
		s.follower.Append(r)
		return true
	})
}
