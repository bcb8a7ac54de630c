package keeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/satcast/satcast/internal/ledger"
)

const (
	// A standby takes over once the lease has not changed for leaseLapse, in which a leader renews it six times.
	leasePoll, renewal, leaseLapse = 250 * time.Millisecond, 500 * time.Millisecond, 3 * time.Second
	// loneRenewal is for a database that no standby can see. Each renewal there is a write to disk.
	loneRenewal = ledger.LeaseFresh / 3
	// maxSilence is how long a keeper may hear nothing of the log, and still lead.
	maxSilence   = 5 * time.Second
	leaseTimeout = 5 * time.Second
)

func (k *Keeper) hearsLog() bool { return k.leader.Following() && k.meter.Silence() < maxSilence }

// campaign returns the epoch in which this keeper leads, or 0 if ctx has ended.
func (k *Keeper) campaign(ctx context.Context) ledger.ID {
	// This clock stands still while the process does not run, so a standby that was paused deposes nobody.
	clock := k.conn.Clock()
	seen, since := ledger.Lease{}, clock.Now()
	for {
		call, cancel := context.WithTimeout(ctx, leaseTimeout)
		lease, err := k.store.Lease(call)
		if err != nil || lease != seen {
			seen, since = lease, clock.Now()
		}
		var epoch ledger.ID
		if err == nil && k.hearsLog() && (lease.Epoch == 0 || !k.store.Shared() || clock.Since(since) >= leaseLapse) {
			epoch, err = k.store.Claim(call, lease)
		}
		cancel()
		if k.reached(ctx, err); err == nil && epoch != 0 {
			return epoch
		}
		select {
		case <-ctx.Done():
			return 0
		case <-time.After(leasePoll):
		}
	}
}

// lead does the leader's duties until ctx ends or another keeper has taken over.
func (k *Keeper) lead(ctx context.Context, epoch ledger.ID) {
	k.cfg.Log.Info("leading the keepers")
	k.leading.Store(true)
	defer k.leading.Store(false)
	term, end := context.WithCancel(ctx)
	var duties sync.WaitGroup
	for _, duty := range k.duties(epoch) {
		duties.Go(func() { duty(term) })
	}
	k.renew(term, epoch)
	end()
	duties.Wait()
	if ctx.Err() == nil {
		k.cfg.Log.Warn("another keeper has taken over")
		return
	}
	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = k.store.Resign(farewell, epoch) // or else the lease lapses
}

// renew returns when ctx ends or the lease is lost. It lets the lease lapse while the log is silent, since a standby may hear it.
func (k *Keeper) renew(ctx context.Context, epoch ledger.ID) {
	interval := renewal
	if !k.store.Shared() {
		interval = loneRenewal
	}
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		call, cancel := context.WithTimeout(ctx, max(leaseTimeout, 12*interval))
		var err error
		if k.hearsLog() {
			err = k.store.Renew(call, epoch)
		} else {
			_, err = k.store.Checkpoint(call, epoch)
		}
		cancel()
		if k.reached(ctx, err); errors.Is(err, ledger.ErrDeposed) {
			return
		}
	}
}
