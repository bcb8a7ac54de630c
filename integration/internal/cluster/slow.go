package cluster

import (
	"flag"
	"os"
	"testing"
)

// Slow keeps a test out of a plain `go test`, which should be quick. CI runs it.
func Slow(t *testing.T) {
	if flag.Lookup("test.run").Value.String() == "" && os.Getenv("SATCAST_LONG") == "" {
		t.Skip("it is slow: pick it with -run, or set SATCAST_LONG")
	}
}
