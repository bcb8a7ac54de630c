package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/centrifugal/centrifuge"
)

const channel = "events"

// centrifugePeer subscribes each client to one channel as it connects.
type centrifugePeer struct{ node *centrifuge.Node }

// newCentrifuge has the library's defaults, or if batched, the settings under which it sends a burst cheapest.
func newCentrifuge(batched bool) (server, error) {
	var cfg centrifuge.Config
	var reply centrifuge.ConnectReply
	if batched {
		cfg.ClientQueueMaxSize = 64 << 20 // a burst is over the default, which drops the client
		reply.WriteDelay, reply.MaxMessagesInFrame = 50*time.Millisecond, -1
	}
	node, err := centrifuge.New(cfg)
	if err != nil {
		return nil, err
	}
	node.OnConnecting(func(context.Context, centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		own := reply
		own.Credentials, own.Subscriptions = &centrifuge.Credentials{}, map[string]centrifuge.SubscribeOptions{channel: {}}
		return own, nil
	})
	return centrifugePeer{node}, node.Run()
}

func (p centrifugePeer) serve(l net.Listener) error {
	// The load client does not answer centrifuge's own kind of ping.
	return http.Serve(l, centrifuge.NewWebsocketHandler(p.node, centrifuge.WebsocketConfig{
		PingPongConfig: centrifuge.PingPongConfig{PongTimeout: -1},
		WriteTimeout:   time.Minute, // and it shares its processors, so it can be over the default second late
	}))
}

func (p centrifugePeer) publish(events [][]byte) error {
	for _, e := range events {
		if _, err := p.node.Publish(channel, e); err != nil {
			return err
		}
	}
	return nil
}
