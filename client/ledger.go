package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/client/internal/bitcoin"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

// MaxLedgerItems is the most that [Ledger.Add] or [Ledger.Remove] takes at once.
const MaxLedgerItems = 100_000

var (
	// ErrNoLedger is wrapped by the error of a call about a ledger that the token's tenant does not have.
	ErrNoLedger = errors.New("no such ledger")
	// ErrConflict is wrapped by the error of a call that does not fit what is stored: an add that would give a script a
	// second label, an address from a wallet that is still being searched, or a list of payments that must start again.
	ErrConflict = errors.New("conflict with what the ledger has")
)

func markLedger(err error) error {
	return mark(mark(mark(err, codes.NotFound, ErrNoLedger), codes.Aborted, ErrConflict), codes.OutOfRange, ErrFeedGone)
}

// callLedgers makes one call of the service Ledgers.
func callLedgers[Request, Reply any](ctx context.Context, client *Client, m method[Request, Reply], req Request) (Reply, error) {
	reply, err := callOnce(ctx, client, m, req)
	return reply, markLedger(err)
}

// pagesOf reads a list on one connection. request is given each page's token.
func pagesOf[Request any, Reply interface{ GetNextPage() string }, Page any](
	ctx context.Context, client *Client, m method[Request, Reply], request func(page string) Request, read func(Reply) (Page, error),
) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		line := caller{client: client}
		defer line.hangUp()
		for token := ""; ; {
			var page Page
			reply, err := ask(ctx, &line, m, request(token))
			if err == nil {
				page, err = read(reply)
			}
			if token = reply.GetNextPage(); !yield(page, markLedger(err)) || err != nil || token == "" {
				return
			}
		}
	}
}

// rowsOf goes through the pages' rows.
func rowsOf[Row any](pages iter.Seq2[[]Row, error]) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for rows, err := range pages {
			if err != nil {
				yield(*new(Row), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

// Ledger is a set of items that the cluster stores and keeps watching, with the payments that it has found. Reading
// needs a token with ledger:read, and changing needs ledger:write. It is safe for concurrent use.
type Ledger struct {
	client *Client
	name   string
}

// Ledger names one. It does not connect, and [Ledger.Put] makes the ledger.
func (c *Client) Ledger(name string) *Ledger { return &Ledger{c, name} }

// LedgerSettings apply to the payments that are found, and the wallets that are added, from then on. A field that is
// zero or nil keeps its value, or in a new ledger has its default.
type LedgerSettings struct {
	// Confirmations make a payment final. The default is 6.
	Confirmations uint32
	// Gap is how many unused indexes of a wallet are watched. The default is 20.
	Gap uint32
	// MinCredit is the least amount that is credited. The default is 0.
	MinCredit *uint64
	// IdleDays is how long the ledger may go unused before it is deleted. The default is 0, for ever.
	IdleDays *uint32
}

// LedgerInfo is how a ledger stands.
type LedgerInfo struct {
	Name          string `json:"name"`
	Confirmations uint32 `json:"confirmations"`
	Gap           uint32 `json:"gap"`
	MinCredit     uint64 `json:"min_credit_sat"`
	IdleDays      uint32 `json:"idle_days"`
	Items         uint64 `json:"items"`
	Scripts       uint64 `json:"scripts"` // what the items count against a stored quota
	Height        uint32 `json:"height"`
	// InSync says that the keeper is live and level with the chain, and has searched for every item.
	InSync bool   `json:"in_sync"`
	Seq    uint64 `json:"seq"` // of the newest event
}

func ledgerInfoOf(m *api.Ledger) LedgerInfo {
	return LedgerInfo{
		m.GetName(), m.GetConfirmations(), m.GetGap(), m.GetMinCreditSat(), m.GetIdleDays(),
		m.GetItems(), m.GetScripts(), m.GetHeight(), m.GetInSync(), m.GetSeq(),
	}
}

// Put makes the ledger, or changes the settings that are given. Repeating it is no error.
func (l *Ledger) Put(ctx context.Context, s LedgerSettings) (LedgerInfo, error) {
	req := &api.PutLedgerRequest{Name: l.name, MinCreditSat: s.MinCredit, IdleDays: s.IdleDays}
	if s.Confirmations != 0 {
		req.Confirmations = &s.Confirmations
	}
	if s.Gap != 0 {
		req.Gap = &s.Gap
	}
	m, err := callLedgers(ctx, l.client, services.PutLedger, req)
	return ledgerInfoOf(m), err
}

// Info asks how the ledger stands.
func (l *Ledger) Info(ctx context.Context) (LedgerInfo, error) {
	m, err := callLedgers(ctx, l.client, services.GetLedger, &api.GetLedgerRequest{Name: l.name})
	return ledgerInfoOf(m), err
}

// Delete removes the ledger with its items and payments. If a reply is lost, the next try gives [ErrNoLedger].
func (l *Ledger) Delete(ctx context.Context) error {
	_, err := callLedgers(ctx, l.client, services.DeleteLedger, &api.DeleteLedgerRequest{Name: l.name})
	return err
}

// Ledgers lists the tenant's by name. It ends after the last, or with an error.
func (c *Client) Ledgers(ctx context.Context) iter.Seq2[LedgerInfo, error] {
	request := func(page string) *api.ListLedgersRequest { return &api.ListLedgersRequest{Page: page} }
	return rowsOf(pagesOf(ctx, c, services.ListLedgers, request, func(m *api.ListLedgersResponse) (rows []LedgerInfo, _ error) {
		for _, each := range m.Ledgers {
			rows = append(rows, ledgerInfoOf(each))
		}
		return rows, nil
	}))
}

// LedgerItem is something that a ledger watches.
type LedgerItem struct {
	// Item is an address, a descriptor, an extended public key, a txid or TXID:VOUT.
	Item string `json:"item"`
	// Label is any text of up to 256 bytes. The item's payments carry it.
	Label string `json:"label,omitempty"`
}

// LedgerAddOptions says what an add does about the past. The zero value records only the mempool and what follows.
type LedgerAddOptions struct {
	// FromHeight, unless it is nil, also records the payments of the blocks from there on. They are historic.
	FromHeight *uint32
	// CreditHistory credits those too.
	CreditHistory bool
}

// Add stores all of the items or none, and returns how many are new. Repeating it is no error. Once it has
// returned, every payment to them is recorded. It sends nothing if an item holds a private key.
func (l *Ledger) Add(ctx context.Context, items []LedgerItem, options LedgerAddOptions) (added int, err error) {
	req := &api.AddItemsRequest{Name: l.name, FromHeight: options.FromHeight, CreditHistory: options.CreditHistory}
	if req.Items, err = encodeLedgerItems(items); err != nil {
		return 0, err
	}
	m, err := callLedgers(ctx, l.client, services.AddItems, req)
	return int(m.GetAdded()), err
}

// Remove stops watching items, and returns how many the ledger had. Labels make no difference. The items' recorded
// payments stay, and are still followed.
func (l *Ledger) Remove(ctx context.Context, items []LedgerItem) (removed int, err error) {
	req := &api.RemoveItemsRequest{Name: l.name}
	if req.Items, err = encodeLedgerItems(items); err != nil {
		return 0, err
	}
	m, err := callLedgers(ctx, l.client, services.RemoveItems, req)
	return int(m.GetRemoved()), err
}

func encodeLedgerItems(items []LedgerItem) ([]*api.LedgerItem, error) {
	list := make([]*api.LedgerItem, len(items))
	for i, item := range items {
		if holdsSecret(item.Item) || holdsSecret(item.Label) {
			return nil, fmt.Errorf("items[%d] holds a private key, and nothing was sent", i)
		} else if !utf8.ValidString(item.Item) || !utf8.ValidString(item.Label) {
			return nil, fmt.Errorf("items[%d] is not UTF-8", i)
		}
		list[i] = &api.LedgerItem{Item: item.Item, Label: item.Label}
	}
	return list, nil
}

func holdsSecret(text string) bool {
	return bitcoin.HoldsPrivateKey(text) || silentDescriptor.MatchString(text)
}

// Items lists the ledger's in the order in which they were added. It ends after the last, or with an error.
func (l *Ledger) Items(ctx context.Context) iter.Seq2[LedgerItem, error] {
	request := func(page string) *api.ListItemsRequest { return &api.ListItemsRequest{Name: l.name, Page: page} }
	return rowsOf(pagesOf(ctx, l.client, services.ListItems, request, func(m *api.ListItemsResponse) (rows []LedgerItem, _ error) {
		for _, each := range m.Items {
			rows = append(rows, LedgerItem{each.Item, each.Label})
		}
		return rows, nil
	}))
}

// LedgerAddress is one that a label was given.
type LedgerAddress struct {
	Address         string `json:"address"`
	DerivationIndex uint32 `json:"derivation_index"`
}

// Address gives a label the next unused address of the ledger's wallet, or the one that it has. The address is
// already watched. The descriptor may be empty if the ledger has only one. Until the wallet's used range is
// known, the error is an [ErrConflict].
func (l *Ledger) Address(ctx context.Context, label, descriptor string) (LedgerAddress, error) {
	if holdsSecret(descriptor) {
		return LedgerAddress{}, errors.New("the descriptor holds a private key, and was not sent")
	}
	m, err := callLedgers(ctx, l.client, services.HandOutAddress, &api.HandOutAddressRequest{Name: l.name, Label: label, Descriptor_: descriptor})
	return LedgerAddress{m.GetAddress(), m.GetDerivationIndex()}, err
}
