package main

import (
	"context"
	"errors"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"
	"google.golang.org/protobuf/proto"

	sdk "github.com/satcast/satcast/client"
)

// sdkClient is a subscription of the Go SDK's, with its defaults.
type sdkClient struct {
	connected chan struct{}
	// events is closed when the subscription ends. While it is full, the SDK is not read.
	events chan *sdk.MempoolConfirmed
	err    error // why it ended; read it only after that
	event  *sdk.MempoolConfirmed
	cancel context.CancelFunc
}

func (t *trial) dialSDK(addr string) client {
	ctx, cancel := context.WithCancel(t.ctx)
	c := &sdkClient{connected: make(chan struct{}), events: make(chan *sdk.MempoolConfirmed, 64), cancel: cancel}
	connected := sync.OnceFunc(func() { close(c.connected) })
	satcast, err := sdk.New(sdk.Config{Servers: []string{addr}, MaxAttempts: 1, OnConnect: func(sdk.Server) { connected() }})
	t.check(err)
	var reader sync.WaitGroup
	t.Cleanup(reader.Wait)
	reader.Go(func() {
		defer connected()
		defer close(c.events)
		for event, err := range satcast.Subscribe(sdk.SubscribeOptions{Categories: sdk.CategoryMempool}).Events(ctx) {
			c.err = err
			if confirmed, ok := event.(*sdk.MempoolConfirmed); ok {
				select {
				case c.events <- confirmed:
				case <-ctx.Done():
				}
			}
		}
	})
	return c
}

// await leaves a failure to next.
func (c *sdkClient) await() error {
	<-c.connected
	return nil
}

func (c *sdkClient) next() (txid chainhash.Hash, _ error) {
	if c.event = <-c.events; c.event == nil {
		return txid, errors.Join(errors.New("the subscription has ended"), c.err)
	}
	return chainhash.Hash(c.event.Txid), nil
}

func (c *sdkClient) encoded() ([]byte, error) { return proto.Marshal(c.event.Proto()) }

func (c *sdkClient) close() { c.cancel() }
