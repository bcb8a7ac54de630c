package console

import (
	"fmt"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// txNotes says, once each, why a watched transaction has no line.
type txNotes struct {
	// These wait for a live batch, since a catch-up, --from or the state may have what a search did not find.
	unplaced []*client.Unplaced
	mined    []*client.TxMatched

	told        map[client.Hash]bool // by a note or a line
	toldUnnamed bool
}

// follow is due once the book has taken the batch, and given those reports.
func (n *txNotes) follow(batch *client.Batch, reports []payment.Report, book *payment.Book, out Output) {
	for _, event := range batch.Events {
		switch e := event.(type) {
		case *client.Unplaced:
			n.unplaced = append(n.unplaced, e)
		case *client.TxMatched:
			if e.Confirmed {
				n.mined = append(n.mined, e)
			}
		}
	}
	if !batch.Live || len(n.unplaced)+len(n.mined) == 0 {
		return
	}
	if n.told == nil {
		n.told = map[client.Hash]bool{}
	}
	for _, r := range reports {
		if r.Kind == payment.Transaction {
			n.told[client.Hash(r.Txid)] = true
		}
	}
	for _, m := range n.mined {
		if m.Height <= book.Forgotten() {
			n.tell(out, book, m.Txid, fmt.Sprintf("is in block %d; it gets no line, as the watch no longer remembers which of that age it has printed", m.Height))
		}
	}
	for _, u := range n.unplaced {
		for _, txid := range u.Txids {
			n.tell(out, book, txid, explainUnplaced(u))
		}
		if unnamed := int(u.Count) - len(u.Txids); unnamed > 0 && !n.toldUnnamed {
			n.toldUnnamed = true
			out.note("the server has not found %s either", count(unnamed, "more transaction"))
		}
	}
	n.unplaced, n.mined = nil, nil
}

func (n *txNotes) tell(out Output, book *payment.Book, txid client.Hash, text string) {
	if !n.told[txid] && !book.Reported(payment.ID{Kind: payment.Transaction, Txid: payment.Hash(txid)}) {
		out.note("transaction %s %s", txid, text)
	}
	n.told[txid] = true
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
