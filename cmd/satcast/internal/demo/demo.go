// Package demo keeps a regtest node busy, so that a newcomer has something to watch.
package demo

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
)

const (
	stepInterval = time.Second

	// A round ends with a block. Its transactions form one chain, and a reorg puts the last
	// round's back in the mempool, so two rounds must stay under the limit of 25 ancestors.
	stepsPerRound = 10
	replacingStep = 4
	spendingStep  = 7

	// The first reorg comes early, while the newcomer is still looking.
	stepsPerReorg = 4 * stepsPerRound
	reorgStep     = 2*stepsPerRound + 1
)

// Demo pays one address again and again, and now and then replaces a payment, spends from the
// address, mines a block or reorgs one away. Its methods must not be called concurrently.
type Demo struct {
	rpc *regtest.Client
	log *slog.Logger

	// Both addresses are fixed, so a later demo finds this one's coins.
	shop, payer regtest.Address

	steps int
	purse *purse      // nil when it has to be looked for in the chain
	last  *regtest.Tx // the latest payment, if nothing has happened since
}

// New returns a demo that drives the node behind rpc.
func New(rpc *regtest.Client, log *slog.Logger) *Demo {
	return &Demo{
		rpc:   rpc,
		log:   log,
		shop:  regtest.NamedAddress("satcast demo shop"),
		payer: regtest.NamedAddress("satcast demo payer"),
	}
}

// Address returns the address that keeps being paid. It is the same in every demo.
func (d *Demo) Address() string { return d.shop.String() }

// Run takes a Step every second until ctx ends, and then returns nil.
func (d *Demo) Run(ctx context.Context) error {
	ticker := time.NewTicker(stepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := d.Step(ctx); err != nil && ctx.Err() == nil {
			d.log.Warn("demo step failed; starting again from the chain", "error", err)
		}
	}
}

// Step does the next thing in the demo's script. It fails if someone else has changed the chain
// under the demo's coins; the next Step then finds others.
func (d *Demo) Step(ctx context.Context) error {
	if d.purse == nil {
		if err := d.Prepare(ctx); err != nil {
			return err
		}
	}
	d.steps++
	last := d.last
	d.last = nil

	var err error
	switch step := d.steps % stepsPerRound; {
	case step == 0:
		err = d.mine(ctx)
	case d.steps%stepsPerReorg == reorgStep:
		err = d.reorg(ctx)
	case step == replacingStep && last != nil:
		err = d.replace(ctx, last)
	case step == spendingStep:
		err = d.spend(ctx)
	default:
		err = d.pay(ctx)
	}
	if err != nil {
		d.purse = nil
	}
	return err
}

func (d *Demo) payment() *wire.TxOut { return d.shop.Output(10_000 + 1000*rand.Int64N(90)) }

func (d *Demo) pay(ctx context.Context) error {
	d.last = regtest.NewTx(d.purse.coins, d.payer, d.payment())
	return d.send(ctx, "demo payment", d.last)
}

func (d *Demo) replace(ctx context.Context, old *regtest.Tx) error {
	d.purse.takings = d.purse.takings[:len(d.purse.takings)-1]
	return d.send(ctx, "demo replacement", old.Rival(d.payment()))
}

// spend returns the shop's takings to the payer.
func (d *Demo) spend(ctx context.Context) error {
	tx := regtest.NewTx(append(d.purse.coins, d.purse.takings...), d.payer)
	d.purse.takings = nil
	return d.send(ctx, "demo spend", tx)
}

func (d *Demo) send(ctx context.Context, what string, tx *regtest.Tx) error {
	if err := d.rpc.Send(ctx, tx); err != nil {
		return err
	}
	d.purse.coins = []regtest.Coin{tx.Change()}
	d.purse.takings = append(d.purse.takings, regtest.CoinsOf(tx.Msg, d.shop)...)
	d.log.Debug(what, "txid", tx.ID())
	return nil
}

func (d *Demo) mine(ctx context.Context) error {
	if _, err := d.rpc.Mine(ctx, 1, d.payer); err != nil {
		return err
	}
	return d.collectReward(ctx)
}

// reorg swaps the last block for two empty ones, which makes its payments unconfirmed again.
func (d *Demo) reorg(ctx context.Context) error {
	_, err := d.rpc.Reorg(ctx, 1, d.payer)
	return err
}
