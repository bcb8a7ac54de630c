package stream

import (
	"time"

	"github.com/satcast/satcast/internal/schedule"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// verifyCost is about what checking a token's signature takes.
const verifyCost = 100 * time.Microsecond

// authenticate is for the transport's reader. Left to the pump, a fresh token could wait behind a
// catch-up until the old one had expired.
func (s *Stream) authenticate(m *eventsv1.Authenticate) (refused error) {
	token := m.Token
	m.Token = ""
	// The turn is only waited for, since Renew may wait for Redis.
	var turn schedule.Turn
	err := turn.Take(s.life.ctx, verifyCost)
	turn.End()
	if err != nil {
		return err
	}
	return s.life.session.Renew(s.life.ctx, token)
}
