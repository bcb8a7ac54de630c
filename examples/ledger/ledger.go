// Package ledger keeps, in memory, what an assured stream says is true.
package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satcast/satcast/client"
)

// Ledger says where each fact, such as a payment, is now. A fact must name its transaction, and be
// equal in the mempool and in a block: storing a confirmed match then replaces its pending twin,
// and a repeat changes nothing.
type Ledger[Fact comparable] map[Fact]client.Match

// Undo forgets what an event takes back, if anything.
func (l Ledger[Fact]) Undo(event client.Event) {
	switch e := event.(type) {
	case *client.Rewound:
		maps.DeleteFunc(l, func(_ Fact, m client.Match) bool { return !m.Confirmed || m.Height > e.Height })
	case *client.Retracted:
		maps.DeleteFunc(l, func(_ Fact, m client.Match) bool { return !m.Confirmed && m.Txid == e.Txid })
	}
}

// PrintChanges prints how the ledger differs from shown, and makes that equal to it. Call it only
// once the stream has caught up, since each reconnect takes back much that is then sent again.
func (l Ledger[Fact]) PrintChanges(shown Ledger[Fact]) {
	var lines []string
	for fact := range shown {
		if _, holds := l[fact]; !holds {
			lines = append(lines, fmt.Sprintf("withdrawn: %v", fact))
		}
	}
	for fact, m := range l {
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
	maps.Copy(shown, l)
}
