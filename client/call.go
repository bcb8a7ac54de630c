package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	// callRounds is how often a call tries each server, unless Config.MaxAttempts says otherwise.
	callRounds = 4
	// callTimeout outlasts a gateway's own.
	callTimeout = 130 * time.Second
	// flowWindow is how far a gateway may send ahead of the reader. A block's events fit, so the gateway writes them without
	// waiting, and a fixed size spares it gRPC's probes of the link.
	flowWindow = 4 << 20
)

// caller makes calls of the request API on one connection, for as long as they succeed. It belongs to one
// goroutine, which must hangUp.
type caller struct {
	client *Client
	server int
	conn   *grpc.ClientConn // nil between connections
}

func (c *caller) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close() // it fails only if it is closed
		c.conn = nil
	}
}

// services has the generated clients.
type services struct {
	api.ChainClient
	api.LedgersClient
	api.WebhooksClient
	api.AdminClient
}

func (c *caller) services() services {
	return services{api.NewChainClient(c.conn), api.NewLedgersClient(c.conn), api.NewWebhooksClient(c.conn), api.NewAdminClient(c.conn)}
}

// method is one of theirs.
type method[Request, Reply any] func(services, context.Context, Request, ...grpc.CallOption) (Reply, error)

// callOnce makes a call on a connection of its own.
func callOnce[Request, Reply any](ctx context.Context, client *Client, m method[Request, Reply], req Request) (Reply, error) {
	c := caller{client: client}
	defer c.hangUp()
	return ask(ctx, &c, m, req)
}

// ask goes on to the next server after a failure that may pass. Every call is safe to repeat.
func ask[Request, Reply any](ctx context.Context, c *caller, m method[Request, Reply], req Request) (reply Reply, _ error) {
	cfg := &c.client.cfg
	pace, attempts := redials{len(cfg.Servers), c.client.newBackoff()}, cmp.Or(cfg.MaxAttempts, callRounds*len(cfg.Servers))
	for failures := 1; ; failures++ {
		address := cfg.Servers[c.server]
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		err := c.attempt(bounded, func(ctx context.Context) (err error) {
			reply, err = m(c.services(), ctx, req)
			return err
		})
		cancel()
		cause, retry := errors.AsType[passing](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return reply, ctx.Err()
		case !retry:
			return reply, err
		case failures == attempts:
			return reply, fmt.Errorf("%s: %w", address, cause.error)
		}
		if err := c.moveOn(ctx, "satcast call failed", err, pace.wait(failures)); err != nil {
			return reply, err
		}
	}
}

// moveOn logs a failure, turns to the next server, and waits.
func (c *caller) moveOn(ctx context.Context, message string, cause error, wait time.Duration) error {
	cfg := &c.client.cfg
	cfg.Logger.WarnContext(ctx, message, "server", cfg.Servers[c.server], "cause", cause, "retry_in", wait.Round(time.Millisecond))
	c.hangUp()
	c.server = (c.server + 1) % len(cfg.Servers)
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *caller) attempt(ctx context.Context, invoke func(context.Context) error) (err error) {
	if c.conn == nil {
		if c.conn, err = c.client.dial(c.client.cfg.Servers[c.server]); err != nil {
			return err
		}
	}
	token, err := c.client.token(ctx)
	if err != nil {
		return passing{err}
	}
	if err = invoke(withToken(ctx, token)); status.Code(err) == codes.Aborted {
		return err // the same request would be overtaken again
	}
	return classify(err)
}

// dial returns a connection that is made when it is first used.
func (c *Client) dial(address string) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if c.cfg.TLS != nil {
		security = credentials.NewTLS(c.cfg.TLS)
	}
	return grpc.NewClient(address,
		grpc.WithTransportCredentials(security),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxEventSize)),
		grpc.WithStaticStreamWindowSize(flowWindow), grpc.WithStaticConnWindowSize(flowWindow),
		grpc.WithDisableServiceConfig(),
		grpc.WithStatsHandler(&c.contact),
	)
}

// hashReader reads the hashes of one reply, and keeps the first failure.
type hashReader struct{ err error }

// read gives the zero Hash for one that is absent.
func (r *hashReader) read(text string) (h Hash) {
	if text != "" && h.UnmarshalText([]byte(text)) != nil {
		r.err = errors.New("the server sent a malformed hash")
	}
	return h
}
