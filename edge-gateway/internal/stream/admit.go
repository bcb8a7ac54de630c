package stream

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
)

// Bearer returns the token of an Authorization header, or "" if it has none.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Admit checks a token and returns a stream, which the caller must Close. The address is the client's.
func (e *Engine) Admit(ctx context.Context, transport Transport, address, token string, name tenant.Name) (*Stream, error) {
	s := &Stream{engine: e, transport: transport, life: life{id: ID(rand.Uint64()), address: address, opened: time.Now()}}
	s.out, s.firehose = outbox{engine: e, life: &s.life, stream: s}, firehose{out: &s.out}
	err := s.life.begin(ctx, e.cfg.Tenants, token, name, s.noteEnd)
	if err != nil {
		e.logRefusal(Info{ID: s.life.id, Transport: transport, Address: address}, err)
		err = cmp.Or(e.caps.streams[transport].Check(), err) // as in satd, the cap comes first
	} else if err = s.life.takeShare(e, transport); err == nil {
		err = e.streams.join(s)
	}
	if err != nil {
		s.life.finish(err)
		e.metrics.countRefusal(err)
		return nil, err
	}
	return s, nil
}
