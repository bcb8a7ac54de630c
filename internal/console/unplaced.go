package console

import (
	"fmt"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// unplacedNotes tells, once each, of the watched transactions that the server can say nothing about.
type unplacedNotes struct {
	// due waits for a live batch, since a catch-up, --from or the state may have what the server's search did not find.
	due  []*client.Unplaced
	told map[client.Hash]bool
}

// follow is due once the ledger has taken the batch.
func (n *unplacedNotes) follow(batch *client.Batch, ledger *payment.Ledger, out Output) {
	for _, event := range batch.Events {
		if u, ok := event.(*client.Unplaced); ok {
			n.due = append(n.due, u)
		}
	}
	if !batch.Live || len(n.due) == 0 {
		return
	}
	first := n.told == nil
	if first {
		n.told = map[client.Hash]bool{}
	}
	for _, p := range ledger.Snapshot().Payments {
		if p.Kind == payment.Transaction {
			n.told[p.Txid] = true
		}
	}
	for _, u := range n.due {
		for _, txid := range u.Txids {
			if !n.told[txid] {
				n.told[txid] = true
				out.note("transaction %s %s", txid, explainUnplaced(u))
			}
		}
		if unnamed := int(u.Count) - len(u.Txids); unnamed > 0 && first {
			out.note("the server has not found %s either", count(unnamed, "more transaction"))
		}
	}
	n.due = nil
}

func explainUnplaced(u *client.Unplaced) string {
	const remedy = "give --from with a height at or below its block, or run the server's node with --txindex"
	searched := fmt.Sprintf("is not in the mempool or the last %d blocks", u.RecentBlocks)
	switch u.Reason {
	case client.UnplacedNoIndex:
		return fmt.Sprintf("%s, and is shown if it comes; if it was mined earlier, %s", searched, remedy)
	case client.UnplacedIndexBuilding:
		return searched + ", and the server's node is still building its transaction index; if it was mined earlier, it is shown once the index has it"
	default:
		return fmt.Sprintf("has not been found yet, and the server goes on looking; if it is older than %d blocks, %s", u.RecentBlocks, remedy)
	}
}
