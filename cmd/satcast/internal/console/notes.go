package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// noteHandler prints the SDK's warnings, such as that of an unreachable server, for a person.
type noteHandler struct{ Output }

func (noteHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (h noteHandler) WithAttrs([]slog.Attr) slog.Handler             { return h }
func (h noteHandler) WithGroup(string) slog.Handler                  { return h }

func (h noteHandler) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	for attr := range r.Attrs {
		value := attr.Value.Any()
		if err, ok := value.(error); ok {
			value = plain(err)
		}
		text += fmt.Sprintf("; %s: %v", attr.Key, value)
	}
	h.note("%s", text)
	return nil
}

type statusError interface {
	error
	GRPCStatus() *status.Status
}

// plain takes gRPC's wrapping off an error.
func plain(err error) error {
	wrapped, ok := errors.AsType[statusError](err)
	if !ok {
		return err
	}
	switch s := wrapped.GRPCStatus(); s.Code() {
	case codes.Unauthenticated:
		return fmt.Errorf("the server wants a valid --token: %s", s.Message())
	case codes.Unavailable:
		return fmt.Errorf("the server is unavailable: %s", s.Message())
	default:
		return fmt.Errorf("the server refused (%s): %s", s.Code(), s.Message())
	}
}
