package publisher

import (
	"context"
	"net"
	"os"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/peer"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// handoverWait is for a standby that lacks the newest block, or a role that is slow.
const handoverWait = 5 * time.Second

// name tells publishers apart for their operator.
func (p *Publisher) name() string {
	host, _ := os.Hostname() // without it, the port still tells a machine's apart
	_, port, _ := net.SplitHostPort(p.server.Addr().String())
	return net.JoinHostPort(host, port)
}

// answerSurveys tells the roles that have several publishers how this one stands, until ctx ends.
func (p *Publisher) answerSurveys(ctx context.Context) error {
	var work chain.Work // of the published chain
	return p.post.Serve(ctx, p.conn, p.writer.Meter(), func() *clusterv1.SurveyReply {
		head, err := p.writer.Head()
		if err != nil {
			return &clusterv1.SurveyReply{Network: string(p.cfg.Network), Stopped: err.Error()}
		}
		if height, nodes := p.judge.Chain(); height == head.Tip.Height {
			work = nodes
		}
		return &clusterv1.SurveyReply{
			Network: string(p.cfg.Network), InstanceId: uint64(head.Instance), Tip: record.EncodeBlockRef(head.Tip), Work: float64(work), Unsynced: head.Unsynced,
		}
	})
}

// HandOver returns once the roles that have a standby have moved to it. Run must go on meanwhile.
func (p *Publisher) HandOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handoverWait)
	defer cancel()
	if left := p.post.Leave(ctx); left > 0 {
		p.cfg.Log.Warn("stopping although some roles have found no standby", "roles", left)
	}
}

func (c *Config) peers() bus.ClientConfig {
	return bus.ClientConfig{Bus: c.PeerPublishers, BusToken: c.BusToken, BusSecondToken: c.BusSecondToken, BusTLSCA: c.BusTLSCA}
}

func (p *Publisher) dialPeers() (err error) {
	p.peers, err = bus.DialPeers(p.cfg.peers(), p.cfg.Log)
	for _, conn := range p.peers {
		p.closers = append(p.closers, func() error { conn.Close(); return nil })
	}
	return err
}

func (p *Publisher) newCopies() *peer.Copies {
	return peer.New(p.peers, peer.Config{Journal: p.journal, Network: p.cfg.Network, Own: p.ownRun, Log: p.cfg.Log, Metrics: p.cfg.Metrics})
}

func (p *Publisher) ownRun(run record.Instance) bool {
	head, err := p.writer.Head()
	return err == nil && head.Instance == run
}
