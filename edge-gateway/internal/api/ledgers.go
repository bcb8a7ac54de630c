package api

import (
	"cmp"
	"context"
	"errors"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/token"
	routes "github.com/satcast/satcast/proto/routes"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	usualConfirmations, maxConfirmations = 6, 1_000
	usualGap, maxGap                     = 20, 1_000
	maxIdleDays                          = 36_500

	// namedRequest has room for a name, a label and a page, however they are escaped.
	namedRequest = 8 << 10
	// itemsRequest has room for the most items, each an address with the longest label.
	itemsRequest = 40 << 20
	// maxRows is for a page, and pageBytes is what reading that many takes.
	maxRows, pageBytes = 1_000, 2 << 20
)

// ledgersServer is the service Ledgers.
type ledgersServer struct {
	satcastv1.UnimplementedLedgersServer
	db   database
	view *chainview.View
	// A ledger's changes wait in one line. Its feed's readers, and its balances, which may be sums, wait in another.
	writers, readers *lines
	woken            *crowd
}

func ledgersService(db database, view *chainview.View) service {
	read := Rule{Needs: token.ReadLedger, RequestBytes: namedRequest, Stored: true}
	list := Rule{Needs: token.ReadLedger, RequestBytes: namedRequest, WorkBytes: pageBytes, Stored: true}
	write := Rule{Needs: token.WriteLedger, RequestBytes: namedRequest, Stored: true}
	items := Rule{Needs: token.WriteLedger, RequestBytes: itemsRequest, MaxItems: ledger.MaxItems, Stored: true}
	return service{
		desc: &satcastv1.Ledgers_ServiceDesc,
		impl: ledgersServer{db: db, view: view, writers: newLines(), readers: newLines(), woken: newCrowd(queryTimeout)},
		rules: map[string]Rule{
			"PutLedger": write, "GetLedger": read, "ListLedgers": list, "DeleteLedger": write,
			"AddItems": items, "ListItems": list, "RemoveItems": items,
			"HandOutAddress": {Needs: token.WriteLedger, RequestBytes: 64 << 10, Stored: true},
			"GetBalance":     read, "ListUtxos": list, "ListPayments": list,
			// Most reads of a feed find nothing, so only a reply is paid for. wokenAtOnce bounds the rest.
			"Events": read, "TenantEvents": read, "FollowEvents": read, "FollowTenantEvents": read,
		},
		sse: map[string]string{"Events": "FollowEvents", "TenantEvents": "FollowTenantEvents"},
		route: func(mux *runtime.ServeMux, conn grpc.ClientConnInterface) error {
			return routes.RegisterLedgersHandlerClient(context.Background(), mux, satcastv1.NewLedgersClient(conn))
		},
	}
}

var errOtherLedger = status.Error(codes.PermissionDenied, "a signed token reaches only the ledger that is named by its sub")

// ledgerNamed returns the caller's ledger of that name, whether or not there is one.
func ledgerNamed(ctx context.Context, name string) (ledger.Name, error) {
	caller := callerOf(ctx)
	if name == "" {
		return ledger.Name{}, invalid("name is empty")
	} else if err := ledger.CheckText("name", name); err != nil {
		return ledger.Name{}, invalid("%v", err)
	} else if caller.Subject != "" && caller.Subject != name {
		return ledger.Name{}, errOtherLedger
	}
	return ledger.Name{Tenant: caller.Tenant, Ledger: name}, nil
}

// visit finds the caller's ledger. That also shows within a bounded time whether the database is there.
func (s ledgersServer) visit(ctx context.Context, text string) (name ledger.Name, feed ledger.Feed, err error) {
	if name, err = ledgerNamed(ctx, text); err != nil {
		return name, feed, err
	}
	err = s.db.query(ctx, func(ctx context.Context, store *ledger.Store) (err error) {
		feed, err = store.Visit(ctx, name)
		return err
	})
	return name, feed, err
}

// change runs work in its turn. That may be long, or behind a long one, so only the call's own time bounds it.
func (s ledgersServer) change(ctx context.Context, name ledger.Name, work func(context.Context, *ledger.Store) error) error {
	return s.writers.do(ctx, name, func() error { return s.db.run(ctx, work) })
}

// read runs work in its turn. The wait counts as the database's, so that no line stands for ever behind one that hangs.
func (s ledgersServer) read(ctx context.Context, name ledger.Name, work func(context.Context, *ledger.Store) error) error {
	return s.db.query(ctx, func(ctx context.Context, store *ledger.Store) error {
		return s.readers.do(ctx, name, func() error { return work(ctx, store) })
	})
}

func (s ledgersServer) PutLedger(ctx context.Context, req *satcastv1.PutLedgerRequest) (*satcastv1.Ledger, error) {
	name, err := ledgerNamed(ctx, req.Name)
	if err != nil {
		return nil, err
	} else if err := checkSettings(req); err != nil {
		return nil, err
	}
	was, err := s.GetLedger(ctx, &satcastv1.GetLedgerRequest{Name: req.Name})
	settings := ledger.Settings{Confirmations: usualConfirmations, Gap: usualGap}
	if err == nil {
		settings = ledger.Settings{Confirmations: was.Confirmations, Gap: was.Gap, MinCredit: int64(was.MinCreditSat), IdleDays: was.IdleDays}
	} else if status.Code(err) != codes.NotFound {
		return nil, err
	}
	changed := ledger.Settings{
		Confirmations: *cmp.Or(req.Confirmations, &settings.Confirmations), Gap: *cmp.Or(req.Gap, &settings.Gap),
		MinCredit: int64(*cmp.Or(req.MinCreditSat, new(uint64(settings.MinCredit)))), IdleDays: *cmp.Or(req.IdleDays, &settings.IdleDays),
	}
	if was != nil && changed == settings { // so a program that repeats its PUT cannot undo a change that races it
		return was, nil
	}
	if err := s.change(ctx, name, func(ctx context.Context, store *ledger.Store) error { return store.Put(ctx, name, changed) }); err != nil {
		return nil, err
	}
	return s.GetLedger(ctx, &satcastv1.GetLedgerRequest{Name: req.Name})
}

func checkSettings(req *satcastv1.PutLedgerRequest) error {
	switch {
	case req.Confirmations != nil && (*req.Confirmations == 0 || *req.Confirmations > maxConfirmations):
		return invalid("confirmations must be from 1 to %d", maxConfirmations)
	case req.Gap != nil && (*req.Gap == 0 || *req.Gap > maxGap):
		return invalid("gap must be from 1 to %d", maxGap)
	case req.GetMinCreditSat() > btcutil.MaxSatoshi:
		return invalid("min_credit_sat may be at most %d", int64(btcutil.MaxSatoshi))
	case req.GetIdleDays() > maxIdleDays:
		return invalid("idle_days may be at most %d, and 0 means never", maxIdleDays)
	}
	return nil
}

func (s ledgersServer) GetLedger(ctx context.Context, req *satcastv1.GetLedgerRequest) (*satcastv1.Ledger, error) {
	name, _, err := s.visit(ctx, req.Name)
	if err != nil {
		return nil, err
	}
	summary, err := fetch(ctx, s.db, func(ctx context.Context, store *ledger.Store) (ledger.Summary, error) { return store.Get(ctx, name) })
	if err != nil {
		return nil, err
	}
	return renderLedger(summary), nil
}

func renderLedger(l ledger.Summary) *satcastv1.Ledger {
	return &satcastv1.Ledger{
		Name: l.Name, Confirmations: l.Confirmations, Gap: l.Gap, MinCreditSat: uint64(l.MinCredit), IdleDays: l.IdleDays,
		Items: l.Items, Scripts: l.Scripts, Height: l.Height, InSync: l.InSync, Seq: l.Seq,
	}
}

func (s ledgersServer) ListLedgers(ctx context.Context, req *satcastv1.ListLedgersRequest) (*satcastv1.ListLedgersResponse, error) {
	caller, reply := callerOf(ctx), &satcastv1.ListLedgersResponse{}
	page, err := pageOf(req)
	if err != nil {
		return nil, err
	}
	if caller.Subject != "" {
		own, err := s.GetLedger(ctx, &satcastv1.GetLedgerRequest{Name: caller.Subject})
		if err == nil {
			reply.Ledgers = append(reply.Ledgers, own)
		} else if status.Code(err) != codes.NotFound {
			return nil, err
		}
		return reply, nil
	}
	list, err := fetch(ctx, s.db, func(ctx context.Context, store *ledger.Store) (ledger.Listed[ledger.Summary], error) {
		return store.List(ctx, caller.Tenant, page)
	})
	reply.Seq, reply.Id, reply.NextPage = list.AsOf.Seq, list.AsOf.ID, list.Next
	for _, summary := range list.Rows {
		reply.Ledgers = append(reply.Ledgers, renderLedger(summary))
	}
	return reply, err
}

func (s ledgersServer) DeleteLedger(ctx context.Context, req *satcastv1.DeleteLedgerRequest) (*satcastv1.DeleteLedgerResponse, error) {
	name, _, err := s.visit(ctx, req.Name)
	if err == nil {
		err = s.change(ctx, name, func(ctx context.Context, store *ledger.Store) error { return store.Delete(ctx, name) })
	}
	return &satcastv1.DeleteLedgerResponse{}, err
}

// paged is a request for a list.
type paged interface {
	GetLimit() uint32
	GetPage() string
}

func pageOf(req paged) (ledger.Page, error) {
	if req.GetLimit() > maxRows {
		return ledger.Page{}, invalid("limit may be at most %d", maxRows)
	}
	return ledger.Page{Token: req.GetPage(), Limit: int(cmp.Or(req.GetLimit(), maxRows))}, nil
}

var errNoNetwork = errors.New("the gateway has not reached the publisher")

// params says how addresses are written. It is known for good once the log has been reached.
func (s ledgersServer) params() (*chaincfg.Params, error) {
	if network := s.view.Network(); network != nil {
		return network.Params, nil
	}
	return nil, errNoNetwork
}
