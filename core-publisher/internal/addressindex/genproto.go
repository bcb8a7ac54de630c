//go:build pin

package addressindex

// Pebble's dependencies ask for a genproto from before that was split into modules, whose packages clash with
// gRPC's. This import is never built. It makes `go mod tidy` keep a later version.
import _ "google.golang.org/genproto/googleapis/type/date"
