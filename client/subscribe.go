package client

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"google.golang.org/grpc"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

var errLagged = passing{errors.New("the stream lagged")}

// SubscribeOptions shape a [Subscription]. The zero value follows blocks and the mempool from now.
type SubscribeOptions struct {
	// Categories is CategoryMempool|CategoryChain if zero.
	Categories Categories
	// From is where to start unless Store has a cursor. Nil means now.
	From *Cursor
	// Store, if set, is given each event's cursor once the loop has dealt with the event.
	Store CursorStore
	// ReportLag hands over [Lagged] and goes on. Otherwise the stream reconnects from before the
	// hole, which recovers every block but only those mempool events that the gateway still has.
	ReportLag bool
	// Tweaks applies to CategoryTweaks.
	Tweaks TweakOptions
	// Session is as in [AssureOptions].
	Session string
}

// TweakOptions shape the silent-payment tweaks of a [Subscription].
type TweakOptions struct {
	DustLimit   uint64 // drops a tweak whose MaxAmount is lower
	Compact     bool   // leaves Txid and MaxAmount out of a block's tweaks
	Outputs     bool   // fills Outputs in a block's tweaks
	Mempool     bool   // adds [MempoolTweak] events, which are never replayed
	UnspentOnly bool   // drops a tweak whose outputs are all spent by now, so it cannot restore a history
}

// Subscription is a firehose stream. Its methods are safe for concurrent use.
type Subscription struct {
	*feed
	client  *Client
	options SubscribeOptions
}

// Subscribe returns a stream that connects when it is read.
func (c *Client) Subscribe(options SubscribeOptions) *Subscription {
	shown := cmp.Or(options.Categories, CategoryMempool|CategoryChain)
	return &Subscription{newFeed(shown, options.From, options.Store), c, options}
}

// Events reads the stream, and can be ranged over once. An error is final, and is ctx's if that
// has ended. Delivery is at least once: a reconnect repeats what came after the last cursor.
func (s *Subscription) Events(ctx context.Context) iter.Seq2[Event, error] {
	return s.events(ctx, s.client, s.options.Session, func(l *link) error {
		err := l.open(s.shown, func(ctx context.Context, rpc pb.NodeEventStreamClient) (grpc.ClientStream, error) {
			return rpc.Subscribe(ctx, s.request())
		})
		if err != nil {
			return err
		}
		// Without this, a reconnect before the first block would skip what it had missed.
		s.move(cmp.Or(s.cursor(), l.head))
		for {
			event, err := l.next(nil, nil)
			if err != nil {
				return err
			}
			if lag, ok := event.(*Lagged); ok && !s.options.ReportLag {
				s.move(&lag.From)
				return errLagged
			}
			if err := s.deliver(event, true); err != nil {
				return err
			}
			if err := s.Commit(ctx); err != nil {
				return err
			}
		}
	})
}

func (s *Subscription) request() *pb.SubscribeRequest {
	// Heartbeats show silence. Mempool events have no cursor, so blocks must move it for them.
	asked := s.shown | CategoryHeartbeat
	if asked&CategoryMempool != 0 {
		asked |= CategoryChain
	}
	t := s.options.Tweaks
	return &pb.SubscribeRequest{
		Categories: uint32(asked), FromCursor: s.cursor().message(),
		TweakDustLimit: &t.DustLimit, TweaksOnly: &t.Compact, TweakOutputs: &t.Outputs, MempoolTweaks: &t.Mempool, TweakUnspentOnly: &t.UnspentOnly,
	}
}
