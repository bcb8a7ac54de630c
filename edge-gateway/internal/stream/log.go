package stream

import (
	"errors"
	"log/slog"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
)

// logAttrs say which stream a line is about.
func (i *Info) logAttrs() []any {
	attrs := []any{"stream", i.ID.String(), "transport", string(i.Transport), "address", i.Address}
	for _, a := range []slog.Attr{slog.String("tenant", i.Tenant), slog.String("token_id", i.TokenID), slog.String("subject", i.Subject)} {
		if a.Value.String() != "" {
			attrs = append(attrs, a)
		}
	}
	return attrs
}

// debug must not be called under mu.
func (s *Stream) debug(message string, attrs ...any) {
	s.engine.log.Log(slog.LevelDebug, message, "", func() []any {
		info := s.inspect()
		return append(info.logAttrs(), attrs...)
	})
}

func (e *Engine) logRefusal(info Info, cause error) {
	if refusal, ok := errors.AsType[tenant.Refusal](cause); ok {
		info.Identity = refusal.Identity
	}
	reason := streamReason(cause)
	e.log.Log(slog.LevelDebug, "stream refused", reason, func() []any {
		return append(info.logAttrs(), "reason", reason, "cause", describe(cause))
	})
}
