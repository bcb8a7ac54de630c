package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
)

const databaseRetry = 250 * time.Millisecond

// databaseOptions are those of the roles that have to do with ledgers.
type databaseOptions struct {
	Database string `placeholder:"URL" help:"PostgreSQL for ledgers, as postgres://USER:PASSWORD@HOST/DATABASE (default: SQLite in the data folder for run, otherwise no ledgers)."`
}

// required is for a keeper.
func (o databaseOptions) required() error {
	if o.Database == "" {
		return errors.New("a keeper needs --database")
	}
	return nil
}

func sqlitePath(dataDir string, network chain.Network) string {
	return filepath.Join(dataDir, string(network), ledger.FileName)
}

// openSQLite is for a process that has locked the data folder.
func (p *process) openSQLite(ctx context.Context, dataDir string, network chain.Network) (*ledger.Store, error) {
	path := sqlitePath(dataDir, network)
	store, err := ledger.OpenSQLite(path, p.log)
	if err == nil {
		p.closers = append(p.closers, store.Close)
		err = store.Prepare(ctx, network)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return store, nil
}

// openPostgres does not wait for the server, so that a gateway's streams never depend on it. The process
// ends if the database turns out to be unusable.
func (p *process) openPostgres(url string, dial dialer) (*ledger.Store, error) {
	store, err := ledger.OpenPostgres(url, p.log)
	if err != nil {
		return nil, fmt.Errorf("--database: %w", err)
	}
	p.closers = append(p.closers, store.Close)
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	p.tasks = append(p.tasks, func(ctx context.Context) error { store.Run(ctx); return nil }, func(ctx context.Context) error {
		defer conn.Close()
		return p.prepare(ctx, store, conn)
	})
	return store, nil
}

// prepare asks the publisher for the network.
func (p *process) prepare(ctx context.Context, store *ledger.Store, conn *bus.Conn) error {
	seldom := rate.Sometimes{Interval: 10 * time.Second}
	for {
		if head, err := conn.Head(ctx); err == nil {
			switch err := store.Prepare(ctx, chain.Network(head.Network)); {
			case err == nil:
				return nil
			case errors.Is(err, ledger.ErrIncompatible):
				return fmt.Errorf("--database: %w", err)
			case ctx.Err() == nil:
				seldom.Do(func() { p.log.Warn("waiting for the database", "error", err) })
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(databaseRetry):
		}
	}
}
