package chainview

import (
	"context"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

// Consumer is given the log from one goroutine. By then the view can answer for the place that it is
// given, and Head has yet to reach it.
type Consumer interface {
	// Begin starts an era: what follows does not continue what came before, not even in its tip.
	Begin(start record.Place)
	// Append gives the next record, which the consumer may keep, and the place after it.
	Append(r *record.Record, end record.Place)
	// Oldest returns the first place of this era at which the mempool may still be asked about.
	Oldest() record.Seq
}

// Network is what the publisher says of its chain.
type Network struct {
	Name   chain.Network
	Params *chaincfg.Params
	// These say whether the publisher keeps the silent-payment index, and the address index.
	TweakIndex, AddressIndex bool
	TaprootHeight            uint32
}

// Network returns the publisher's, or nil until the log is reached.
func (v *View) Network() *Network { return v.network.Load() }

type head struct {
	record.Place
	moved chan struct{} // closed when this is no longer the head
}

// Head returns the newest place.
func (v *View) Head() record.Place { return v.head.Load().Place }

// Await returns the first head that satisfies reached. It asks again when the mempool has loaded, too.
func (v *View) Await(ctx context.Context, reached func(record.Place) bool) (record.Place, error) {
	for {
		head := v.head.Load()
		if reached(head.Place) {
			return head.Place, nil
		}
		select {
		case <-head.moved:
		case <-ctx.Done():
			return record.Place{}, ctx.Err()
		}
	}
}

func (v *View) moveHead(to record.Place) {
	close(v.head.Swap(&head{to, make(chan struct{})}).moved)
	v.cfg.Changed()
}

func (v *View) mempoolLoaded() {
	// If the head moves meanwhile, that wakes Await instead.
	if old := v.head.Load(); v.head.CompareAndSwap(old, &head{old.Place, make(chan struct{})}) {
		close(old.moved)
	}
	v.cfg.Changed()
}

// logReader feeds the log to a view and its consumer.
type logReader struct {
	view     *View
	consumer Consumer
}

func (l logReader) Begin(start bus.Start) {
	v := l.view
	params, _ := start.Network.Params() // the publisher is of this release, and runs on that network
	v.network.Store(&Network{start.Network, params, start.TweakIndex, start.AddressIndex, start.Network.TaprootHeight()})
	place := record.Place{Era: v.Head().Era + 1, Point: start.Point, Standing: start.Standing}
	v.mempool.Begin(place)
	l.consumer.Begin(place)
	v.cfg.Log.Info("following the log", "network", start.Network, "height", start.Tip.Height)
	v.moveHead(place)
	wake.Up(v.lineage.begun)
}

func (l logReader) Append(r *record.Record) {
	v := l.view
	if v.cfg.KeepBlocks || r.Reorgs() {
		// Everyone who tracks payments is about to ask for these, and should not queue behind those who resume.
		for change := range r.Changes() {
			if block, ok := change.Connected(); ok {
				v.blocks.put(block.Hash, record.Decoded(change.Txs))
			}
		}
	}
	v.lineage.follow(v.Head().Tip, r)
	place := v.Head().After(r)
	v.mempool.Apply(r, l.consumer.Oldest())
	l.consumer.Append(r, place)
	v.moveHead(place)
}
