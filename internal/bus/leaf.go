package bus

import (
	"context"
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
	// leafUser goes with the cluster's token as its password, which unlike a user is never logged.
	leafUser = "relay"
	// leafTimeout is for each step of connecting, across an ocean.
	leafTimeout = 2 * time.Second
	// upstreamPoll is shorter than reconnectWait, so no break goes unseen.
	upstreamPoll = 100 * time.Millisecond
)

// leafOptions sets up the hub's listener for relays, or a relay's link to the hub.
func leafOptions(cfg *ServerConfig, opts *server.Options) (err error) {
	leaf := &opts.LeafNode
	leaf.PingInterval, leaf.MaxPingsOut = pingInterval, maxMissedPings
	switch {
	case cfg.Upstream != "":
		remote, err := remoteOptions(cfg)
		leaf.Remotes, leaf.ReconnectInterval = []*server.RemoteLeafOpts{remote}, reconnectWait
		opts.JetStreamDomain = relayDomain
		return err
	case cfg.LeafAddr != "":
		if leaf.Host, leaf.Port, err = splitAddr(cfg.LeafAddr); err != nil {
			return fmt.Errorf("--leaf-listen: %w", err)
		}
		if cfg.Token != "" {
			leaf.Username, leaf.Password = leafUser, cfg.Token
		}
		leaf.TLSConfig, leaf.NoAdvertise, leaf.IsolateLeafnodeInterest = opts.TLSConfig, true, true
		opts.JetStreamDomain = hubDomain
	}
	return nil
}

func remoteOptions(cfg *ServerConfig) (*server.RemoteLeafOpts, error) {
	hub, err := parseURL("--upstream", cfg.Upstream)
	if err != nil {
		return nil, err
	}
	if hub.User != nil || hub.Port() == "" {
		return nil, errors.New("--upstream needs the port of the publisher's --leaf-listen, and no credentials: those go in --bus-token")
	}
	if cfg.Token != "" {
		hub.User = url.UserPassword(leafUser, cfg.Token)
	}
	secure, err := clientTLS(cfg.UpstreamCAFile, hub)
	regional := []string{regionRoot + ">"}
	return &server.RemoteLeafOpts{
		URLs: []*url.URL{hub}, IgnoreDiscoveredServers: true, DenyImports: regional, DenyExports: regional,
		TLSConfig: secure, TLSTimeout: leafTimeout.Seconds(), DialTimeout: leafTimeout, FirstInfoTimeout: leafTimeout,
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
		return nil
	}
	if s.upstreamTLS { // the server logs every cause but this one
		return errors.New("not connected to the hub, which must offer TLS")
	}
	return errors.New("not connected to the hub")
}

// WatchUpstream tells the region whenever the link to the hub breaks, until ctx ends. Its roles
// cannot see that for themselves, and would wait for answers that were lost.
func (s *Server) WatchUpstream(ctx context.Context, c *Conn) {
	linked := false
	every(ctx, upstreamPoll, func() {
		was := linked
		if linked = s.UpstreamReady() == nil; linked && !was {
			c.log.Info("connected to the hub")
		} else if was && !linked {
			c.log.Warn("lost the hub")
			_ = c.nats.Publish(cutSubject, nil) // without it, timeouts do the same more slowly
		}
	})
}
