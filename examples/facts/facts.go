// Package facts keeps, in memory, what an assured stream says is true.
package facts

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satcast/satcast/client"
)

// Set says where each fact, such as a payment, is now. A fact must name its transaction, and be
// equal in the mempool and in a block: storing a confirmed match then replaces its pending twin,
// and a repeat changes nothing.
type Set[Fact comparable] map[Fact]client.Match

// Undo forgets what an event takes back, if anything.
func (s Set[Fact]) Undo(event client.Event) {
	switch e := event.(type) {
	case *client.Rewound:
		maps.DeleteFunc(s, func(_ Fact, m client.Match) bool { return !m.Confirmed || m.Height > e.Height })
	case *client.Retracted:
		maps.DeleteFunc(s, func(_ Fact, m client.Match) bool { return !m.Confirmed && m.Txid == e.Txid })
	}
}

// PrintChanges prints how the set differs from shown, and makes that equal to it. Call it only
// once the stream has caught up, since each reconnect takes back much that is then sent again.
func (s Set[Fact]) PrintChanges(shown Set[Fact]) {
	var lines []string
	for fact := range shown {
		if _, holds := s[fact]; !holds {
			lines = append(lines, fmt.Sprintf("withdrawn: %v", fact))
		}
	}
	for fact, m := range s {
		switch {
		case m == shown[fact]:
		case m.Confirmed:
			lines = append(lines, fmt.Sprintf("block %d: %v", m.Height, fact))
		default:
			lines = append(lines, fmt.Sprintf("pending: %v", fact))
		}
	}
	slices.Sort(lines)
	for _, line := range lines {
		fmt.Println(line)
	}
	clear(shown)
	maps.Copy(shown, s)
}
