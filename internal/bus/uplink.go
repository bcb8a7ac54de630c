package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/internal/wake"
)

// uplinkPoll is shorter than reconnectWait, so no break goes unseen.
const uplinkPoll = 100 * time.Millisecond

// errNotAdmitted stands for the alert by which a hub refuses a relay, since the server does not report it.
var errNotAdmitted = errors.New("it has not admitted this relay, which needs a --bus-token in common with it")

// uplink is a relay's link to one publisher. It is a leaf node of that publisher's, with no client but the relay, so
// that nothing passes between two publishers, or reaches the region from one that is not in use.
type uplink struct {
	nats    *server.Server
	conn    *Conn
	hub     jetstream.JetStream
	log     *slog.Logger
	refusal refusal // of the last handshake
}

func startUplink(hub *url.URL, p *proof, caFile string, log *slog.Logger) (_ *uplink, err error) {
	if hub.Port() == "" {
		return nil, errors.New("--upstream needs the port of the publisher's --leaf-listen")
	}
	u := &uplink{log: log.With("server", hub.Host)}
	secure, err := clientTLS(p, caFile, hub)
	if err != nil {
		return nil, err
	}
	if secure != nil && secure.ServerName != provenName { // a hub that proves a token will take ours
		secure.VerifyConnection = func(tls.ConnectionState) error { u.refusal.note(errNotAdmitted); return nil }
	}
	leaf, regional := leafOptions(), []string{regionRoot + ">"}
	leaf.ReconnectInterval, leaf.Remotes = reconnectWait, []*server.RemoteLeafOpts{{
		URLs: []*url.URL{hub}, IgnoreDiscoveredServers: true, DenyImports: regional, DenyExports: regional, Compression: leaf.Compression,
		TLSConfig: secure, TLSHandshakeFirst: secure != nil,
		TLSTimeout: leafTimeout.Seconds(), DialTimeout: leafTimeout, FirstInfoTimeout: leafTimeout,
	}}
	if u.nats, err = server.NewServer(&server.Options{NoSigs: true, DontListen: true, LeafNode: leaf}); err != nil {
		return nil, err
	}
	serverLog := newServerLog(u.log, &storeHealth{log: u.log})
	serverLog.refusal = &u.refusal
	u.nats.SetLoggerV2(serverLog, true, false, false) // only its debug messages tell of a hub without TLS
	u.nats.Start()
	if u.conn, err = dial("", u.log, nats.InProcessServer(u.nats)); err == nil {
		u.hub, err = jetstream.NewWithDomain(u.conn.nats, hubDomain)
	}
	if err != nil {
		u.close()
	}
	return u, err
}

func (u *uplink) close() {
	if u.conn != nil {
		u.conn.Close()
	}
	u.nats.Shutdown()
	u.nats.WaitForShutdown()
}

func (u *uplink) ready() error {
	if u.nats.NumLeafNodes() > 0 {
		u.refusal.note(nil)
		return nil
	}
	if cause := u.refusal.recent(); cause != nil {
		return fmt.Errorf("not connected to the hub: %w", cause)
	}
	return errors.New("not connected to the hub")
}

// watch drops the link when it has carried nothing for deadLink, and calls lost whenever it breaks, until ctx ends.
func (u *uplink) watch(ctx context.Context, lost func()) {
	clock := &u.conn.clock
	linked, last, heard := false, linkSigns{}, clock.Now()
	wake.Every(ctx, uplinkPoll, func() {
		if signs := u.signs(); signs != last {
			last, heard = signs, clock.Now()
		} else if linked && clock.Since(heard) > deadLink {
			_ = u.nats.DisconnectClientByID(signs.link) // it fails if the link has just closed
		}
		was := linked
		if linked = u.ready() == nil; linked && !was {
			u.log.Info("connected to the hub")
		} else if was && !linked {
			u.log.Warn("lost the hub")
			u.conn.interrupt()
			lost()
		}
	})
}

// linkSigns changes whenever something comes from the hub.
type linkSigns struct {
	link      uint64
	messages  int64
	roundTrip string // measured anew by each answer to a ping, which is no message
}

func (u *uplink) signs() linkSigns {
	state, err := u.nats.Leafz(nil)
	if err != nil || len(state.Leafs) == 0 {
		return linkSigns{}
	}
	hub := state.Leafs[0]
	return linkSigns{hub.ID, hub.InMsgs, hub.RTT}
}
