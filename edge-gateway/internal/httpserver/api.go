package httpserver

import (
	"errors"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/edge-gateway/internal/api"
)

const apiPrefix = "/v1/"

// withPreflight tells a browser what a page may send to the request API. A preflight carries no token.
func withPreflight(calls http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodOptions {
			w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
			calls.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID, Cache-Control")
		w.Header().Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	}
}

// turnAway refuses a request before it is routed, in the form that its path's clients read.
func turnAway(w http.ResponseWriter, r *http.Request, cause error, code int) {
	switch {
	case !strings.HasPrefix(r.URL.Path, apiPrefix):
		http.Error(w, cause.Error(), code)
	case errors.Is(cause, errForeignOrigin):
		api.Refuse(w, status.Error(codes.PermissionDenied, cause.Error()))
	default:
		api.Refuse(w, cause)
	}
}
