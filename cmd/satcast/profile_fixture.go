//go:build fixture

package main

import (
	"net/http"
	"net/http/pprof"

	"github.com/satcast/satcast/internal/limit"
)

// serveProfiles is for benchmarks. A release has none, since the metrics listener needs no credentials.
func serveProfiles(mux *http.ServeMux) {
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", func(w http.ResponseWriter, r *http.Request) {
		defer limit.Claim(limit.LocalAddr(r))() // or idle connections would push it out
		pprof.Profile(w, r)
	})
}
