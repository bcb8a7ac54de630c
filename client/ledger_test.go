package client

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// feeder gives each stream one event, that far on, and then ends it with the next code of its script.
type feeder struct {
	api.UnimplementedLedgersServer
	step   uint64
	script chan codes.Code
	asked  chan string
}

func (f feeder) FollowEvents(req *api.EventsRequest, out grpc.ServerStreamingServer[api.EventsResponse]) error {
	f.asked <- fmt.Sprint(req.After, " ", req.AfterId)
	seq := req.After + f.step
	id := fmt.Sprint("id", seq)
	if err := out.Send(&api.EventsResponse{Events: []*api.LedgerPayment{{Seq: &seq, Id: &id}}, Seq: seq, Id: id}); err != nil {
		return err
	}
	return status.Error(<-f.script, "as scripted")
}

func followFeeder(t *testing.T, step uint64, script ...codes.Code) (seqs []uint64, asked []string, err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	f, server := feeder{step: step, script: make(chan codes.Code, len(script)), asked: make(chan string, 100)}, grpc.NewServer()
	for _, code := range script {
		f.script <- code
	}
	api.RegisterLedgersServer(server, f)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	c, err := New(Config{Servers: []string{l.Addr().String()}, MaxAttempts: 1, MinBackoff: time.Microsecond, Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	for event, failure := range c.Ledger("a").Feed().Follow(t.Context(), FeedPlace{4, "id4"}) {
		if err = failure; err == nil {
			seqs = append(seqs, event.Seq)
		}
	}
	for len(f.asked) > 0 {
		asked = append(asked, <-f.asked)
	}
	return seqs, asked, err
}

func TestAFeedResumesByIDUntilItIsGone(t *testing.T) {
	seqs, asked, err := followFeeder(t, 1, codes.Unavailable, codes.OK, codes.OutOfRange)
	same(t, []any{seqs, asked, errors.Is(err, ErrFeedGone)}, []any{[]uint64{5, 6, 7}, []string{"4 id4", "5 id5", "6 id6"}, true})
}

func TestAFeedWithAGapIsRefused(t *testing.T) {
	seqs, _, err := followFeeder(t, 2, codes.NotFound)
	same(t, []any{len(seqs), fmt.Sprint(err)}, []any{0, "the server sent event 6 in place of 5"})
}

func TestALedgerIsSentNoPrivateKey(t *testing.T) {
	c, err := New(Config{Servers: []string{"127.0.0.1:0"}, MaxAttempts: 1})
	check(t, err)
	const key = "wpkh(KyZpNDKnfs94vbrwhJneDi77V6jF64PWPF8x5cdJb8ifgg2DUc9d)"
	_, addErr := c.Ledger("a").Add(t.Context(), []LedgerItem{{Item: key}}, LedgerAddOptions{})
	_, addressErr := c.Ledger("a").Address(t.Context(), "label", key)
	same(t, strings.Count(fmt.Sprint(addErr, addressErr), "holds a private key"), 2)
}
