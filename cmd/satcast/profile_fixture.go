//go:build fixture

package main

import (
	"net/http"
	"net/http/pprof"
)

// serveProfiles is for benchmarks. A release has none, since the metrics listener needs no credentials.
func serveProfiles(mux *http.ServeMux) {
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
}
