package api

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/ledger"
)

// queryTimeout is how long the database may take over anything but a large change.
const queryTimeout = 10 * time.Second

var (
	errNoDatabase   = status.Error(codes.FailedPrecondition, "ledgers are off: the gateway needs --database")
	errDatabaseAway = status.Error(codes.Unavailable, "the ledgers' database does not answer")
)

// database is how methods reach the store.
type database struct {
	store    *ledger.Store // nil if there is none
	log      *slog.Logger
	warnings *rate.Sometimes
}

func newDatabase(cfg Config) database {
	return database{cfg.Ledgers, cfg.Log, &rate.Sometimes{Interval: 10 * time.Second}}
}

// query is run for work that should be quick.
func (d database) query(ctx context.Context, work func(context.Context, *ledger.Store) error) error {
	return d.run(ctx, func(ctx context.Context, store *ledger.Store) error {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		return work(ctx, store)
	})
}

// run words the store's errors for a client. The driver's go only to the log, since they name the server and its user.
func (d database) run(ctx context.Context, work func(context.Context, *ledger.Store) error) error {
	if d.store == nil {
		return errNoDatabase
	} else if d.store.Ready() != nil {
		return errDatabaseAway
	}
	err := work(ctx, d.store)
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for kind, code := range ledgerCodes {
		if errors.Is(err, kind) {
			return status.Error(code, err.Error())
		}
	}
	if _, worded := status.FromError(err); worded {
		return err
	}
	d.warnings.Do(func() { d.log.Warn("the ledgers' database failed a call", "error", err) })
	return errDatabaseAway
}

var ledgerCodes = map[error]codes.Code{
	ledger.ErrNoLedger: codes.NotFound,
	ledger.ErrNoHook:   codes.NotFound,
	ledger.ErrInvalid:  codes.InvalidArgument,
	ledger.ErrConflict: codes.Aborted,
	ledger.ErrQuota:    codes.PermissionDenied, // not RESOURCE_EXHAUSTED, which clients try again
	ledger.ErrGone:     codes.OutOfRange,
}

// fetch is query for work that has a result.
func fetch[T any](ctx context.Context, d database, work func(context.Context, *ledger.Store) (T, error)) (result T, _ error) {
	err := d.query(ctx, func(ctx context.Context, store *ledger.Store) (err error) {
		result, err = work(ctx, store)
		return err
	})
	return result, err
}
