//go:build !fixture

package main

import "net/http"

func serveProfiles(*http.ServeMux) {}
