package api

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	// publisherPatience is how long an add waits to hear the publisher's tip.
	publisherPatience = 3 * time.Second

	// A wallet is longer than any address, txid or outpoint, or has a bracket. A bare key has eight branches.
	longestPlainItem, branchesPerWallet = 90, 8
	// scriptBytes is for a derived script, until it is stored.
	scriptBytes = 640
)

func (s ledgersServer) AddItems(ctx context.Context, req *satcastv1.AddItemsRequest) (*satcastv1.AddItemsResponse, error) {
	if req.GetFromHeight() >= txscript.LockTimeThreshold {
		return nil, invalid("from_height is %d, which is a Unix time: give a block's height", req.GetFromHeight())
	}
	summary, err := s.GetLedger(ctx, &satcastv1.GetLedgerRequest{Name: req.Name})
	if err != nil {
		return nil, err
	}
	caller := callerOf(ctx)
	name := ledger.Name{Tenant: caller.Tenant, Ledger: summary.Name}
	add := ledger.Add{
		Items: given(req.Items), FromHeight: req.FromHeight, CreditHistory: req.CreditHistory,
		TenantQuota: caller.StoredQuota, LedgerQuota: caller.SubjectStoredQuota,
	}
	if add.Params, err = s.params(); err != nil {
		return nil, err
	}
	if add.Anchor, err = s.anchor(ctx, req.FromHeight); err != nil {
		return nil, err
	}
	var added int
	err = s.change(ctx, name, func(ctx context.Context, store *ledger.Store) (err error) {
		if err := callOf(ctx).borrow(derivedBytes(add.Items, summary.Gap)); err != nil {
			return Status(err).Err()
		}
		added, err = store.Add(ctx, name, add)
		return err
	})
	return &satcastv1.AddItemsResponse{Added: uint32(added)}, err
}

func given(items []*satcastv1.LedgerItem) []ledger.Given {
	list := make([]ledger.Given, len(items))
	for i, item := range items {
		list[i] = ledger.Given{Item: item.Item, Label: item.Label}
	}
	return list
}

// derivedBytes estimates what the wallets among some items take beyond their text.
func derivedBytes(items []ledger.Given, gap uint32) int64 {
	var scripts int64
	for _, g := range items {
		if len(g.Item) > longestPlainItem || strings.Contains(g.Item, "(") {
			scripts += int64(gap) * int64(max(branchesPerWallet, strings.Count(g.Item, ";")+1))
		}
	}
	return min(scripts, ledger.MaxScripts) * scriptBytes
}

// anchor returns the newest block that is known. It fails while the node is behind, since the old payments in the blocks
// that it lacks would be credited as new. Only the publisher knows what is pruned, so an add from a height needs its answer.
func (s ledgersServer) anchor(ctx context.Context, from *uint32) (chain.BlockRef, error) {
	ctx, cancel := context.WithTimeout(ctx, publisherPatience)
	defer cancel()
	if from != nil {
		oldest, err := s.view.Oldest(ctx)
		if err != nil {
			return chain.BlockRef{}, fmt.Errorf("an add with from_height needs the publisher: %w", err)
		} else if max(*from, 1) < oldest {
			return chain.BlockRef{}, invalid("from_height is %d, and the node has pruned the blocks below %d", *from, oldest)
		}
	}
	at, err := s.view.Newest(ctx)
	if err != nil {
		at = s.view.Head().Point
	}
	if at.Tip == (chain.BlockRef{}) && at.Instance == 0 {
		return chain.BlockRef{}, errNoNetwork
	}
	return at.Tip, at.SyncError()
}

func (s ledgersServer) RemoveItems(ctx context.Context, req *satcastv1.RemoveItemsRequest) (*satcastv1.RemoveItemsResponse, error) {
	name, _, err := s.visit(ctx, req.Name)
	if err != nil {
		return nil, err
	}
	params, err := s.params()
	if err != nil {
		return nil, err
	}
	for _, item := range req.Items {
		item.Label = ""
	}
	var removed int64
	err = s.change(ctx, name, func(ctx context.Context, store *ledger.Store) (err error) {
		items := given(req.Items)
		if err := callOf(ctx).borrow(derivedBytes(items, 1)); err != nil {
			return Status(err).Err()
		}
		removed, err = store.Remove(ctx, name, items, params)
		return err
	})
	return &satcastv1.RemoveItemsResponse{Removed: uint32(removed)}, err
}

func (s ledgersServer) ListItems(ctx context.Context, req *satcastv1.ListItemsRequest) (*satcastv1.ListItemsResponse, error) {
	page, err := pageOf(req)
	if err != nil {
		return nil, err
	}
	_, feed, err := s.visit(ctx, req.Name)
	if err != nil {
		return nil, err
	}
	list, err := fetch(ctx, s.db, func(ctx context.Context, store *ledger.Store) (ledger.Listed[ledger.Item], error) {
		return store.Items(ctx, feed, page)
	})
	reply := &satcastv1.ListItemsResponse{NextPage: list.Next}
	for _, item := range list.Rows {
		reply.Items = append(reply.Items, &satcastv1.LedgerItem{Item: item.Item, Label: item.Label})
	}
	return reply, err
}

func (s ledgersServer) HandOutAddress(ctx context.Context, req *satcastv1.HandOutAddressRequest) (*satcastv1.HandOutAddressResponse, error) {
	name, _, err := s.visit(ctx, req.Name)
	if err != nil {
		return nil, err
	}
	params, err := s.params()
	if err != nil {
		return nil, err
	}
	var a ledger.Address
	err = s.change(ctx, name, func(ctx context.Context, store *ledger.Store) (err error) {
		a, err = store.HandOut(ctx, name, req.Label, req.Descriptor_, params)
		return err
	})
	return &satcastv1.HandOutAddressResponse{Address: a.Address, Label: req.Label, DerivationIndex: a.Index}, err
}
