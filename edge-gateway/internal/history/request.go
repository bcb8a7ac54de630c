package history

import (
	"cmp"
	"context"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/item"
	"github.com/satcast/satcast/internal/schedule"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// The limits of a request. They keep a page within the memory that its call takes, and under gRPC's 4 MiB.
const (
	maxItems     = 1_000
	maxItemBytes = 128 << 10 // of all together
	maxPoints    = 100       // txids and outpoints, each of which costs every page a block
	maxBranches  = 1_000
	maxScripts   = 50_000
	maxWork      = 4 * descriptor.MaxWork

	usualGap, maxGap     = 20, descriptor.MaxWindow
	usualLimit, maxLimit = 1_000, 5_000

	// Reading an item takes about this long, and this much more for each byte.
	itemCost, byteCost = 50 * time.Microsecond, time.Microsecond
)

// request is a HistoryRequest that has been checked. Nothing has been derived from it.
type request struct {
	params    *chaincfg.Params
	addresses []address
	readings  []reading
	txids     map[chainhash.Hash]*entry
	outpoints map[wire.OutPoint]*entry

	gap        uint32 // 0 for the usual
	fromHeight uint32
	limit      int
	digest     requestDigest
	token      *token // nil for a first page
}

// entry is an item, with its index in the request.
type entry struct {
	item.Item
	index int
}

type address struct {
	*entry
	script []byte
}

// reading is one descriptor that a wallet may stand for.
type reading struct {
	*entry
	item.Reading
	descriptor *descriptor.Descriptor
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func (e *entry) invalid(err error) error { return invalid("items[%d]: %v", e.index, err) }

func parse(ctx context.Context, req *satcastv1.HistoryRequest, params *chaincfg.Params) (r *request, err error) {
	if err := checkSizes(req); err != nil {
		return nil, err
	}
	r = &request{
		params: params, txids: map[chainhash.Hash]*entry{}, outpoints: map[wire.OutPoint]*entry{},
		gap: req.Gap, fromHeight: max(1, req.FromHeight), limit: int(cmp.Or(req.Limit, usualLimit)), digest: digestOf(req),
	}
	var turn schedule.Turn
	defer turn.End()
	seen := map[string]bool{}
	for i, text := range req.Items {
		if err := turn.Take(ctx, itemCost+time.Duration(len(text))*byteCost); err != nil {
			return nil, err
		}
		e := &entry{index: i}
		if e.Item, err = item.Parse(text); err == nil && !seen[e.Text] {
			seen[e.Text], err = true, r.add(e)
		}
		if err != nil {
			return nil, e.invalid(err)
		}
	}
	switch {
	case len(r.txids)+len(r.outpoints) > maxPoints:
		return nil, invalid("a request may have at most %d txids and outpoints", maxPoints)
	case r.branches() > maxBranches:
		return nil, invalid("the wallets have %d branches, and a request may have at most %d", r.branches(), maxBranches)
	case req.Page != "":
		r.token, err = r.decodeToken(req.Page)
	}
	return r, err
}

func checkSizes(req *satcastv1.HistoryRequest) error {
	size := 0
	for _, text := range req.Items {
		size += len(text)
	}
	switch {
	case len(req.Items) == 0:
		return invalid("items is empty")
	case len(req.Items) > maxItems:
		return invalid("there are %d items, and a request may have at most %d", len(req.Items), maxItems)
	case size > maxItemBytes:
		return invalid("the items are %d bytes long, and a request may have at most %d", size, maxItemBytes)
	case req.Gap > maxGap:
		return invalid("gap may be at most %d", maxGap)
	case req.Limit > maxLimit:
		return invalid("limit may be at most %d", maxLimit)
	}
	return nil
}

func (r *request) add(e *entry) error {
	switch e.Kind {
	case item.Address:
		script, err := descriptor.AddressScript(e.Text, r.params)
		r.addresses = append(r.addresses, address{e, script})
		return err
	case item.Transaction:
		txid, err := chainhash.NewHashFromStr(e.Text)
		if err == nil {
			r.txids[*txid] = e
		}
		return err
	case item.Outpoint:
		out, err := wire.NewOutPointFromString(e.Text)
		if err == nil {
			r.outpoints[*out] = e
		}
		return err
	}
	for _, given := range e.Readings {
		d, err := descriptor.Parse(given.Descriptor, r.params)
		if err != nil {
			return err
		}
		r.readings = append(r.readings, reading{e, given, d})
	}
	return nil
}

func (r *request) branches() (n int) {
	for _, reading := range r.readings {
		n += reading.descriptor.Branches()
	}
	return n
}
