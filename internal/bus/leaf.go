package bus

import (
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// hubDomain is the JetStream domain that a relay names to read the log.
const hubDomain = "hub"

// leafTimeout is for each step of connecting, across an ocean.
const leafTimeout = 2 * time.Second

// setLeafOptions sets up the hub's listener for relays.
//
// A relay's link starts with TLS, not with the usual greeting: the relay would parse whatever came in the
// clear along with the greeting.
func (s *Server) setLeafOptions() (err error) {
	if s.cfg.LeafAddr == "" {
		return nil
	}
	s.opts.LeafNode, s.opts.JetStreamDomain = leafOptions(), hubDomain
	leaf := &s.opts.LeafNode
	if leaf.Host, leaf.Port, err = splitAddr(s.cfg.LeafAddr); err != nil {
		return fmt.Errorf("--leaf-listen: %w", err)
	}
	if leaf.TLSConfig = s.opts.TLSConfig; leaf.TLSConfig != nil {
		// A relay that waits for a greeting gets one that demands TLS, and so can say what it lacks.
		leaf.TLSHandshakeFirst, leaf.TLSHandshakeFirstFallback = true, leafTimeout/2
	}
	leaf.NoAdvertise, leaf.IsolateLeafnodeInterest = true, true
	return nil
}

// leafOptions are those of both ends. Their compression halves a mainnet block. By default the server would answer
// a long round trip, as on a full link, with a level that takes 70 times the CPU to save another 5%.
func leafOptions() server.LeafNodeOpts {
	return server.LeafNodeOpts{
		PingInterval: pingInterval, MaxPingsOut: maxMissedPings, Compression: server.CompressionOpts{Mode: server.CompressionS2Fast},
	}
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
