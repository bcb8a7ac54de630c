package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/limit"
)

// Code is for the causes that calls and streams share. One that is not foreseen is taken for one that may pass.
func Code(cause error) codes.Code {
	switch {
	case errors.Is(cause, tenant.ErrUnauthenticated):
		return codes.Unauthenticated
	case errors.Is(cause, tenant.ErrPermissionDenied):
		return codes.PermissionDenied
	case errors.Is(cause, tenant.ErrRateLimited), errors.Is(cause, limit.ErrFull):
		return codes.ResourceExhausted
	case errors.Is(cause, disk.ErrDamaged):
		return codes.Internal // no retry will help
	}
	return codes.Unavailable
}

// Status says how a call ended.
func Status(cause error) *status.Status {
	if s, ok := status.FromError(cause); ok {
		return s
	}
	code := Code(cause)
	if errors.Is(cause, errTooLarge) {
		code = codes.InvalidArgument
	} else if errors.Is(cause, context.Canceled) {
		code = codes.Canceled
	}
	// The bus calls all of the publisher's answers history, and here that is the name of one call.
	return status.New(code, strings.TrimPrefix(cause.Error(), bus.ErrNoHistory.Error()+": "))
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// Refuse answers an HTTP request with an error, in JSON.
func Refuse(w http.ResponseWriter, cause error) {
	s := Status(cause)
	code := runtime.HTTPStatusFromCode(s.Code())
	switch {
	case errors.Is(cause, limit.ErrFull):
		code = http.StatusServiceUnavailable // as for a stream; 429 is the token's own rate
	case s.Code() == codes.OutOfRange:
		code = http.StatusGone
	case errors.Is(cause, errTooLarge):
		code = http.StatusRequestEntityTooLarge
	case s.Code() == codes.Unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if rate, ok := errors.AsType[tenant.RateError](cause); ok {
		w.Header().Set("Retry-After", strconv.Itoa(int((rate.RetryAfter+time.Second-1)/time.Second)))
	}
	if code >= http.StatusInternalServerError {
		w.Header().Set("Connection", "close") // so that the next try may reach another gateway
	}
	writeStatus(w, code, s)
}

func writeStatus(w http.ResponseWriter, code int, s *status.Status) {
	body, _ := codec{}.Marshal(s.Proto()) // it fails only on bad UTF-8, and the code still says enough
	writeJSON(w, code, body)
}

func writeJSON(w http.ResponseWriter, code int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_, _ = w.Write(body) // it fails only if the client has left
}
