package main

import (
	"bytes"
	"encoding/gob"
	"net/http"
	"path/filepath"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// region is a publisher, its shards and one gateway.
type region struct {
	publisher *cluster.Publisher
	shards    []*cluster.Process
	gateway   *cluster.Gateway
	dataDir   string
	height    uint32 // of the last block fed
}

// fixture makes a publisher take the blocks that it is fed.
var fixture = []string{"--fixture", "--network", "mainnet"}

func (t *trial) startRegion(shards int, publisherOptions ...string) *region {
	r := &region{dataDir: t.TempDir()}
	r.publisher = cluster.StartPublisher(t, r.dataDir, publisherOptions...)
	for range shards {
		r.shards = append(r.shards, cluster.StartMatcher(t, r.publisher.Bus))
	}
	r.gateway = t.startGateway(r)
	return r
}

// startGateway lifts the limits on connections, and leaves every other option alone.
func (t *trial) startGateway(r *region, options ...string) *cluster.Gateway {
	g := cluster.StartGateway(t, r.publisher.Bus, append(options, "--streamwsmaxconns", "0", "--streamwsmaxsockets", "0",
		"--eventsgrpcmaxconns", "0", "--eventsgrpcmaxsubscriptions", "0")...)
	g.AwaitShards(t, len(r.shards))
	return g
}

func (t *trial) profileRegion(r *region) {
	t.profile("publisher", r.publisher.Process)
	t.profile("shard", r.shards[0])
	t.profile("gateway", r.gateway.Process)
}

// peer is a server that sends what it is given to all of its clients.
type peer struct {
	*cluster.Process
	clients, control string
}

func (t *trial) buildPeer() string {
	return filepath.Join(cluster.BuildPrograms(t, "integration", "./bench/peer"), "peer")
}

func (t *trial) startPeer(program, kind string, options ...string) peer {
	p := cluster.StartOther(t, program, nil, append(options, kind)...)
	return peer{p, p.Addr(t, "clients"), p.Addr(t, "control")}
}

func (t *trial) publish(p peer, events [][]byte) {
	var body bytes.Buffer
	t.check(gob.NewEncoder(&body).Encode(events))
	resp, err := http.Post("http://"+p.control, "", &body)
	t.check(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("the peer answered %s", resp.Status)
	}
}
