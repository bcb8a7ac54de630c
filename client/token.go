package client

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// minRenewal paces the renewals of a token that is about to expire, or seems so by a wrong clock.
const minRenewal = 250 * time.Millisecond

var errUnprintableToken = errors.New("the token has a line break or another character that is not printable ASCII")

// token returns the one to send now, which is empty if there is none.
func (c *Client) token(ctx context.Context) (string, error) {
	if c.cfg.FreshToken == nil {
		return c.cfg.Token, nil
	}
	token, err := c.cfg.FreshToken(ctx)
	if err != nil {
		return "", fmt.Errorf("get a fresh token: %w", err)
	} else if !printable(token) {
		return "", errUnprintableToken
	}
	return token, nil
}

// withToken returns a context whose calls carry the token, if there is one.
func withToken(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

// expiryOf returns the zero time unless the token is a JWT that has one.
func expiryOf(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct{ Exp float64 }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if cmp.Or(err, json.Unmarshal(payload, &claims)) != nil || claims.Exp == 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}

// renewTokens sends a fresh token whenever half of what was left of the last one's life has passed,
// until the link ends. It has a goroutine of its own, since the caller's loop may take any time.
func (l *link) renewTokens() {
	for expiry := expiryOf(l.token); !expiry.IsZero(); {
		wait := max(time.Until(expiry)/2, minRenewal)
		if time.Now().After(expiry) {
			wait = l.client.cfg.MaxBackoff // the link would have ended, so this clock is ahead
		}
		select {
		case <-time.After(wait):
		case <-l.ctx.Done():
			return
		}
		token, err := l.client.token(l.ctx)
		if err == nil {
			expiry = expiryOf(token)
			err = l.send(&pb.SubscribeControl{Msg: &pb.SubscribeControl_Authenticate{Authenticate: &pb.Authenticate{Token: token}}})
		}
		if err != nil && l.ctx.Err() == nil {
			l.warnUnrenewed(err.Error())
		}
	}
}

func (l *link) warnUnrenewed(cause string) {
	l.client.cfg.Logger.WarnContext(l.ctx, "satcast token not renewed", "server", l.address, "cause", cause)
}

// outlivedToken marks the end of a stream that had been admitted as passing, if another token can be had.
func (l *link) outlivedToken(err error) error {
	if l.client.cfg.FreshToken != nil && status.Code(err) == codes.Unauthenticated {
		return passing{err}
	}
	return err
}
