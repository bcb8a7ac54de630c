package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// freshTokens fails the first time, and then numbers its tokens from 2 in their last part.
func freshTokens(life time.Duration) func(*Config) {
	var n atomic.Int32
	return func(cfg *Config) {
		cfg.AllowPlaintextToken, cfg.FreshToken = true, func(context.Context) (string, error) {
			if n.Add(1) == 1 {
				return "", errors.New("the backend is down")
			}
			claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(life).Unix())
			return fmt.Sprint("e30.", base64.RawURLEncoding.EncodeToString(claims), ".", n.Load()), nil
		}
	}
}

func serial(token string) string { return token[len(token)-2:] }

func (c *call) token() string {
	return metadata.ValueFromIncomingContext(c.Context(), "authorization")[0]
}

func TestAWatchRenewsItsTokenWhileItsLoopIsBusy(t *testing.T) {
	g := startGateway(t)
	release := make(chan struct{})
	w := g.client(t, freshTokens(time.Second)).Watch(WatchOptions{})
	loop := make(chan struct{})
	go func() {
		defer close(loop)
		for range w.Events(t.Context()) {
			<-release
			return
		}
	}()
	c := g.accept(t)
	same(t, serial(c.token()), ".2")
	same(t, serial(take(t, c.controls).GetAuthenticate().GetToken()), ".3")
	c.send(&pb.Ack{Error: "rate limit exceeded"})
	same(t, serial(take(t, c.controls).GetAuthenticate().GetToken()), ".4")
	close(release)
	<-loop
}

func TestAStreamThatOutlivesItsTokenReconnectsWithAFreshOne(t *testing.T) {
	g := startGateway(t)
	events := read(t, g.client(t, freshTokens(time.Hour)).Subscribe(SubscribeOptions{}).Events)
	expired := status.Error(codes.Unauthenticated, "the token has expired")
	g.accept(t).end <- expired
	c := take(t, g.calls)
	same(t, serial(c.token()), ".3")
	c.end <- expired // a fresh one that is refused at opening is final
	same(t, status.Code(events.failure()), codes.Unauthenticated)
}

func TestFreshTokensNeedTLS(t *testing.T) {
	cfg := Config{Servers: []string{"gateway:7350"}}
	freshTokens(time.Hour)(&cfg)
	cfg.AllowPlaintextToken = false
	_, err := New(cfg)
	same(t, err != nil, true)
}
