package noderpc

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is a regtest node behind a real listener.
type server struct {
	*regtest.Client
	addr string
	sink *nodetest.Recorder
}

func serve(t *testing.T, cfg node.Config) *server {
	n, sink := nodetest.Open(t, cfg)
	peers, err := p2p.Open(p2p.Config{Options: p2p.Options{BanTime: 86400}, Node: n, Dir: cfg.Dir, Log: cfg.Log}) // never run
	check(t, err)
	methods := Methods(n, peers, chain.Regtest, func() []string { return nil })
	s, err := rpc.Listen(rpc.Config{Addr: "127.0.0.1:0", User: "u", Password: "p", Log: cfg.Log}, methods)
	check(t, err)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx) }()
	t.Cleanup(func() {
		stop()
		check(t, errors.Join(<-done, s.Close()))
	})
	return &server{regtest.NewClient(s.Addr().String(), "u", "p"), s.Addr().String(), sink}
}

func (s *server) request(t *testing.T, method, body string) (status int, reply string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, "http://u:p@"+s.addr+"/", strings.NewReader(body))
	check(t, err)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(text)
}
