package client

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// historian gives a history of two pages. Each code in its script fails one call first, unless it is OK.
type historian struct {
	api.UnimplementedChainServer
	script chan codes.Code
	pages  chan string // that were asked for
}

func (h historian) History(_ context.Context, req *api.HistoryRequest) (*api.HistoryResponse, error) {
	h.pages <- req.Page
	select {
	case code := <-h.script:
		if code != codes.OK {
			return nil, status.Error(code, "as scripted")
		}
	default:
	}
	if req.Page == "" {
		return &api.HistoryResponse{Cursor: &api.Cursor{}, NextPage: "second"}, nil
	}
	return &api.HistoryResponse{Cursor: &api.Cursor{}, Balance: &api.Balance{}}, nil
}

func startHistorian(t *testing.T, script ...codes.Code) (addr string, pages chan string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	h, server := historian{script: make(chan codes.Code, len(script)), pages: make(chan string, 100)}, grpc.NewServer()
	for _, code := range script {
		h.script <- code
	}
	api.RegisterChainServer(server, h)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return l.Addr().String(), h.pages
}

func readHistory(t *testing.T, servers ...string) (pages int, _ error) {
	c, err := New(Config{Servers: servers, MinBackoff: time.Microsecond, Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	for _, err := range c.History(t.Context(), HistoryOptions{}) {
		if err != nil {
			return pages, err
		}
		pages++
	}
	return pages, nil
}

func TestAHistoryGoesOnAtTheNextServer(t *testing.T) {
	first, _ := startHistorian(t, codes.OK, codes.Unavailable)
	second, asked := startHistorian(t)
	pages, err := readHistory(t, first, second)
	check(t, err)
	same(t, []any{pages, take(t, asked), len(asked)}, []any{2, "second", 0})
}

func TestCallsRepeatOnlyWhatMayPass(t *testing.T) {
	for code, calls := range map[codes.Code]int{codes.ResourceExhausted: callRounds, codes.Aborted: 1, codes.InvalidArgument: 1} {
		addr, asked := startHistorian(t, codes.OK, code, code, code, code, code)
		pages, err := readHistory(t, addr)
		same(t, []any{pages, len(asked) - 1, status.Code(err), errors.Is(err, ErrHistoryChanged)}, []any{1, calls, code, code == codes.Aborted})
	}
}

func TestFeesWithin(t *testing.T) {
	fees := Fees{Estimates: []FeeEstimate{{Blocks: 1, Rate: 90}, {Blocks: 6, Rate: 50}, {Blocks: 144, Rate: 20}}}
	same(t, []uint64{fees.Within(0), fees.Within(5), fees.Within(6), fees.Within(1000)}, []uint64{90, 90, 50, 20})
}
