package main

import (
	"context"
	"net/http"
	"sync"
	"time"

	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// newcomer is something that must get through at its first try, on a new connection.
type newcomer struct {
	name string
	try  func(*scene, *trial)
}

var newcomers = []newcomer{
	{"a new wallet", (*scene).newWallet},
	{"a new rescan", (*scene).newRescan},
	{"the gateway's gRPC health check", (*scene).checkGateway},
	{"the publisher's /readyz", (*scene).checkPublisher},
}

func (s *scene) newWallet(t *trial) {
	w := probe.Client{Transport: probe.WebSocket, Token: s.secret}.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Muted})
	w.Apply(t, &pb.AddScripts{Scripthashes: madeUp(0, walletScripts)})
	w.Send(t, &pb.Assure{})
	w.Until(t, func(e *pb.NodeEvent) bool { return e.GetCheckpoint().GetLive() })
}

func (s *scene) newRescan(t *trial) {
	w := probe.Client{Transport: probe.Watch, Token: s.secret}.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Muted})
	t.add(w, append(madeUp(0, walletScripts-1), s.old.script[:]))
	from, to := s.plan.BusyBlock, s.plan.WideBlock
	w.Apply(t, &pb.RescanBlocks{FromHeight: from, ToHeight: to}, &pb.RescanAccepted{FromHeight: from, ToHeight: to})
	t.expectMatches(w, []payment{s.old})
	w.Expect(t, &pb.RescanComplete{FromHeight: from, ToHeight: to, Matches: 1})
}

func (s *scene) checkGateway(t *trial) {
	conn, err := probe.Client{}.Connect(s.gateway.GRPC)
	t.check(err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.ctx, probe.Patience)
	defer cancel()
	answer, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{})
	t.check(err)
	if answer.Status != health.HealthCheckResponse_SERVING {
		t.Fatal(answer.Status)
	}
}

func (s *scene) checkPublisher(t *trial) {
	client := http.Client{Timeout: probe.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://" + s.plan.Metrics + "/readyz")
	t.check(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Fatal(resp.Status)
	}
}

// arrival is how a newcomer fared.
type arrival struct {
	took time.Duration
	err  error
}

// amidNewcomers runs work while each of them tries once.
func (t *trial) amidNewcomers(s *scene, work func()) []arrival {
	arrivals := make([]arrival, len(newcomers))
	var all sync.WaitGroup
	defer all.Wait()
	for i, n := range newcomers {
		all.Go(func() {
			began := time.Now()
			arrivals[i].err = attempt(t.options, t.name, t.notes, func(t *trial) { n.try(s, t) })
			arrivals[i].took = time.Since(began)
		})
	}
	work()
	return arrivals
}
