package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// JetStream domains keep each server's store to itself. A relay names the hub's to read the log.
const (
	hubDomain   = "hub"
	relayDomain = "relay"
)

const (
	// leafTimeout is for each step of connecting, across an ocean.
	leafTimeout = 2 * time.Second
	// upstreamPoll is shorter than reconnectWait, so no break goes unseen.
	upstreamPoll = 100 * time.Millisecond
)

// errNotAdmitted stands for the alert by which a hub refuses a relay, since the server does not report it.
var errNotAdmitted = errors.New("it has not admitted this relay, which needs a --bus-token in common with it")

// setLeafOptions sets up the hub's listener for relays, or a relay's link to the hub.
//
// That link starts with TLS, not with the usual greeting: a relay would parse whatever came in the
// clear along with the greeting.
func (s *Server) setLeafOptions(p *proof) (err error) {
	leaf := &s.opts.LeafNode
	leaf.PingInterval, leaf.MaxPingsOut = pingInterval, maxMissedPings
	leaf.Compression = leafCompression()
	switch {
	case s.cfg.Upstream != "":
		remote, err := s.remoteOptions(p)
		leaf.Remotes, leaf.ReconnectInterval = []*server.RemoteLeafOpts{remote}, reconnectWait
		s.opts.JetStreamDomain = relayDomain
		return err
	case s.cfg.LeafAddr != "":
		if leaf.Host, leaf.Port, err = splitAddr(s.cfg.LeafAddr); err != nil {
			return fmt.Errorf("--leaf-listen: %w", err)
		}
		if leaf.TLSConfig = s.opts.TLSConfig; leaf.TLSConfig != nil {
			// A relay that waits for a greeting gets one that demands TLS, and so can say what it lacks.
			leaf.TLSHandshakeFirst, leaf.TLSHandshakeFirstFallback = true, leafTimeout/2
		}
		leaf.NoAdvertise, leaf.IsolateLeafnodeInterest = true, true
		s.opts.JetStreamDomain = hubDomain
	}
	return nil
}

// leafCompression halves a mainnet block. By default the server would answer a long round trip, as on a
// full link, with a level that takes 70 times the CPU to save another 5%.
func leafCompression() server.CompressionOpts {
	return server.CompressionOpts{Mode: server.CompressionS2Fast}
}

func (s *Server) remoteOptions(p *proof) (*server.RemoteLeafOpts, error) {
	hub, err := parseURL("--upstream", s.cfg.Upstream)
	if err != nil {
		return nil, err
	}
	if hub.Port() == "" {
		return nil, errors.New("--upstream needs the port of the publisher's --leaf-listen")
	}
	secure, err := clientTLS(p, s.cfg.UpstreamCAFile, hub)
	if secure != nil && secure.ServerName != provenName { // a hub that proves a token will take ours
		secure.VerifyConnection = func(tls.ConnectionState) error { s.refusal.note(errNotAdmitted); return nil }
	}
	regional := []string{regionRoot + ">"}
	return &server.RemoteLeafOpts{
		URLs: []*url.URL{hub}, IgnoreDiscoveredServers: true, DenyImports: regional, DenyExports: regional,
		Compression: leafCompression(),
		TLSConfig:   secure, TLSHandshakeFirst: secure != nil,
		TLSTimeout: leafTimeout.Seconds(), DialTimeout: leafTimeout, FirstInfoTimeout: leafTimeout,
	}, err
}

// LeafAddr returns where relays connect, or nil.
func (s *Server) LeafAddr() net.Addr {
	if s.cfg.LeafAddr == "" {
		return nil
	}
	// The server has written the port that it got into its options.
	leaf := s.opts.LeafNode
	addr, _ := net.ResolveTCPAddr("tcp", net.JoinHostPort(leaf.Host, strconv.Itoa(leaf.Port))) // it is listening there
	return addr
}

// UpstreamReady says why a relay's server cannot reach the hub, or returns nil.
func (s *Server) UpstreamReady() error {
	if s.nats.NumLeafNodes() > 0 {
		s.refusal.note(nil)
		return nil
	}
	if cause := s.refusal.recent(); cause != nil {
		return fmt.Errorf("not connected to the hub: %w", cause)
	}
	return errors.New("not connected to the hub")
}

// WatchUpstream drops the link to the hub when it has carried nothing for deadLink, and tells the
// region whenever it breaks, until ctx ends. Its roles cannot see that for themselves, and would wait
// for answers that were lost.
func (s *Server) WatchUpstream(ctx context.Context, c *Conn) {
	linked, last, heard := false, upstreamSigns{}, c.clock.Now()
	every(ctx, upstreamPoll, func() {
		if signs := s.upstreamSigns(); signs != last {
			last, heard = signs, c.clock.Now()
		} else if linked && c.clock.Since(heard) > deadLink {
			_ = s.nats.DisconnectClientByID(signs.link) // it fails if the link has just closed
		}
		was := linked
		if linked = s.UpstreamReady() == nil; linked && !was {
			c.log.Info("connected to the hub")
		} else if was && !linked {
			c.log.Warn("lost the hub")
			_ = c.nats.Publish(cutSubject, nil) // without it, timeouts do the same more slowly
		}
	})
}

// upstreamSigns changes whenever something comes from the hub.
type upstreamSigns struct {
	link      uint64
	messages  int64
	roundTrip string // measured anew by each answer to a ping, which is no message
}

func (s *Server) upstreamSigns() upstreamSigns {
	state, err := s.nats.Leafz(nil)
	if err != nil || len(state.Leafs) == 0 {
		return upstreamSigns{}
	}
	hub := state.Leafs[0]
	return upstreamSigns{hub.ID, hub.InMsgs, hub.RTT}
}
