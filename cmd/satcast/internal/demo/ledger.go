package demo

import (
	"context"
	"errors"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/ledger"
)

// LedgerName is that of the ledger that has the demo's address.
const LedgerName = "demo"

// Enrol makes that ledger, for the one tenant of a gateway without a token file. It leaves alone what the user has
// changed since an earlier demo in the same folder.
func (d *Demo) Enrol(ctx context.Context, store *ledger.Store) error {
	name := ledger.Name{Tenant: "default", Ledger: LedgerName}
	if _, err := store.Get(ctx, name); !errors.Is(err, ledger.ErrNoLedger) {
		return err
	}
	tip, err := d.rpc.Tip(ctx)
	if err != nil {
		return err
	}
	// Two confirmations are more than the demo's reorgs undo, and come within 20 s.
	if err := store.Put(ctx, name, ledger.Settings{Confirmations: 2, Gap: 20}); err != nil {
		return err
	}
	_, err = store.Add(ctx, name, ledger.Add{Items: []ledger.Given{{Item: d.Address(), Label: "shop"}}, Params: &chaincfg.RegressionNetParams, Anchor: tip})
	return err
}
