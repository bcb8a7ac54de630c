package client

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"iter"

	"google.golang.org/grpc/codes"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// ErrHistoryChanged is wrapped by the error that ends a history whose pages no longer fit together, as after a
// reorg. Discard the pages that you have, and start again.
var ErrHistoryChanged = errors.New("the history has changed")

// HistoryOptions says whose history to read. Only Items is required.
type HistoryOptions struct {
	// Items has addresses, descriptors, extended public keys, txids and outpoints, as text.
	Items []string
	// Gap is how many unused indexes in a row end a wallet's branch. Zero means 20.
	Gap uint32
	// FromHeight leaves out the blocks below it, and their coins.
	FromHeight uint32
	// PageSize is the most payments in a page. Zero means 1,000.
	PageSize uint32
}

// HistoryPage is a part of a history. All of one history's pages are as of one block and one mempool.
type HistoryPage struct {
	// Payments has the oldest first, and the mempool's last.
	Payments []Payment
	// Transactions has those whose first payment is on this page.
	Transactions []TxSummary
	// UTXOs has the coins of this page's payments that nothing spends.
	UTXOs []UTXO
	// Last says that no page follows.
	Last bool

	// The rest is about the whole history.

	// Balance is on the last page, and may be nil before it.
	Balance     *Balance
	NextIndexes []NextIndex
	// Checkpoint is the [AssureOptions.From] of a stream that continues the history.
	Checkpoint Checkpoint
	// Wallets has what to add to that stream for the wallets among the items. Each covers its used range and its gap.
	Wallets []Wallet
}

// Payment has the keys of a line of `satcast watch --json`.
type Payment struct {
	Status string `json:"status"` // "pending", "confirming" or "final"
	Kind   string `json:"kind"`   // "received", "spent", "spent_outpoint" or "transaction"
	Txid   Hash   `json:"txid"`
	Index  uint32 `json:"index"` // of the output that received, or of the input that spent

	Address  string   `json:"address,omitempty"`
	Amount   *uint64  `json:"amount_sat,omitempty"` // nil for a "transaction"
	Coinbase bool     `json:"coinbase,omitempty"`
	Items    []string `json:"items,omitempty"` // those that it concerns, without checksums
	Label    string   `json:"label,omitempty"`
	Standing
	Fee *uint64 `json:"fee_sat,omitempty"` // of the whole transaction; nil for a mining reward
	// SpentTxid and SpentVout name the coin that a spend took.
	SpentTxid Hash    `json:"spent_txid,omitzero"`
	SpentVout *uint32 `json:"spent_vout,omitempty"`
	// Branch and DerivationIndex say where a wallet has the address. Branch 1 is change.
	Branch          *uint32 `json:"branch,omitempty"`
	DerivationIndex *uint32 `json:"derivation_index,omitempty"`
}

// TxSummary is what a transaction did to the items.
type TxSummary struct {
	Txid Hash
	Net  int64   // what they received, less what they spent
	Fee  *uint64 // nil for a mining reward
	Standing
}

// UTXO is a coin that neither a block nor the mempool spends.
type UTXO struct {
	Outpoint Outpoint
	Amount   uint64
	Script   []byte
	Address  string
	Height   uint32 // zero while it is pending
	Coinbase bool
	// Branch and DerivationIndex are nil unless it is a wallet's.
	Branch, DerivationIndex *uint32
}

// Balance is what the items hold.
type Balance struct {
	Confirmed uint64 `json:"confirmed_sat"` // unspent on the chain
	Pending   int64  `json:"pending_sat"`   // the mempool's net change to that
	Immature  uint64 `json:"immature_sat"`  // the part of Confirmed that is mining rewards too young to spend
}

// NextIndex is the first index past the used range of one branch of a wallet.
type NextIndex struct {
	Item string `json:"item"`
	// Descriptor is one way to read the item. A bare xpub has several.
	Descriptor string `json:"descriptor"`
	Branch     uint32 `json:"branch"`
	Index      uint32 `json:"index"`
	Address    string `json:"address,omitempty"`
}

// History reads the payments, coins and balance of some items, a page at a time. It ends after the last page, or
// with an error. The token needs chain:read, and the publisher its address index.
func (c *Client) History(ctx context.Context, options HistoryOptions) iter.Seq2[*HistoryPage, error] {
	return func(yield func(*HistoryPage, error) bool) {
		line := caller{client: c}
		defer line.hangUp()
		req := &api.HistoryRequest{Items: options.Items, Gap: options.Gap, FromHeight: options.FromHeight, Limit: options.PageSize}
		for {
			m, err := ask(ctx, &line, services.History, req)
			var page *HistoryPage
			if err == nil {
				page, err = historyPageOf(m, cmp.Or(options.Gap, defaultGap))
			}
			if err != nil {
				yield(nil, mark(err, codes.Aborted, ErrHistoryChanged))
				return
			}
			if req.Page = m.NextPage; !yield(page, nil) || m.NextPage == "" {
				return
			}
		}
	}
}

func historyPageOf(m *api.HistoryResponse, gap uint32) (*HistoryPage, error) {
	at := m.Cursor
	if at == nil || m.Balance == nil && m.NextPage == "" {
		return nil, errors.New("the server sent a history without its cursor or its balance")
	}
	var hashes hashReader
	page := &HistoryPage{Last: m.NextPage == ""}
	page.Checkpoint.Cursor = Cursor{at.Height, at.TxIndex, at.MempoolSeq, at.InstanceId, hashes.read(at.BlockHash)}
	if b := m.Balance; b != nil {
		page.Balance = &Balance{b.ConfirmedSat, b.PendingSat, b.ImmatureSat}
	}
	for _, p := range m.Payments {
		page.Payments = append(page.Payments, Payment{
			Status: p.Status, Kind: p.Kind, Txid: hashes.read(p.Txid), Index: p.Index, Address: p.GetAddress(), Amount: p.AmountSat,
			Coinbase: p.Coinbase, Items: p.Items, Label: p.GetLabel(), Standing: hashes.standing(p), Fee: p.FeeSat,
			SpentTxid: hashes.read(p.GetSpentTxid()), SpentVout: p.SpentVout, Branch: p.Branch, DerivationIndex: p.DerivationIndex,
		})
	}
	for _, tx := range m.Transactions {
		page.Transactions = append(page.Transactions, TxSummary{hashes.read(tx.Txid), tx.NetSat, tx.FeeSat, hashes.standing(tx)})
	}
	for _, u := range m.Utxos {
		script, err := hex.DecodeString(u.Script)
		if err != nil {
			return nil, errors.New("the server sent a malformed script")
		}
		page.UTXOs = append(page.UTXOs, UTXO{
			Outpoint{hashes.read(u.Txid), u.Vout}, u.AmountSat, script, u.GetAddress(), u.GetHeight(), u.Coinbase, u.Branch, u.DerivationIndex,
		})
	}
	places := map[string]int{} // in Wallets
	for _, n := range m.NextIndexes {
		page.NextIndexes = append(page.NextIndexes, NextIndex{n.Item, n.Descriptor_, n.Branch, n.Index, n.GetAddress()})
		if _, ok := places[n.Descriptor_]; !ok {
			places[n.Descriptor_], page.Wallets = len(page.Wallets), append(page.Wallets, Wallet{Descriptor: n.Descriptor_, Gap: gap})
		}
		wallet := &page.Wallets[places[n.Descriptor_]]
		wallet.Issued = max(wallet.Issued, n.Index+gap)
	}
	return page, hashes.err
}
