package record

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
)

// NodeID names the process that stamps an event.
type NodeID [16]byte

// NewNodeID derives an id from the host's name and what tells its processes apart. It is the same
// after a restart in the same place, though nothing is stored.
func NewNodeID(place ...string) NodeID {
	host, _ := os.Hostname() // without it, the place still tells a machine's processes apart
	sum := sha256.Sum256(fmt.Appendln(nil, host, strings.Join(place, " ")))
	return NodeID(sum[:])
}
