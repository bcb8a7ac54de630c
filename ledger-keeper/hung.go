package keeper

import (
	"context"
	"time"
)

// hungPatience is far longer than a gateway takes to send the largest add.
const hungPatience = 20 * time.Second

// endHung frees the ledgers that a frozen or vanished gateway has locked, until ctx ends. The leader needs a ledger's lock
// to extend its wallet, so one such gateway would otherwise hold up every ledger.
func (k *Keeper) endHung(ctx context.Context) {
	for ticks := time.Tick(hungPatience / 4); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if ended, _ := k.store.EndHung(ctx, hungPatience); ended > 0 { // the lease reports a database that is away
			k.cfg.Log.Warn("ended the transactions of processes that hang", "transactions", ended)
		}
	}
}
