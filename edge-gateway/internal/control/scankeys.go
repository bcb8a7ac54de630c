package control

import (
	"context"
	"errors"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// maxScanKeys caps a client's keys, since each costs a multiplication for every eligible transaction.
	maxScanKeys = 16
	// maxTargets caps those in one message, valid or not, before any curve work is done for them.
	maxTargets = 256
)

// parseTargets adds the valid targets to p's items, which the caller must wipe.
func (e *Editor) parseTargets(ctx context.Context, p *parsed, list string, targets []*eventsv1.SilentPaymentTarget) (*refusal, error) {
	if len(targets) > maxTargets {
		return overCap("scan keys", uint64(len(targets)), maxScanKeys), nil
	}
	e.turn.End() // the curve takes its own
	for i, t := range targets {
		key, err := e.rules.Curve.NewScanKey(ctx, t.GetScanSecret(), t.GetSpendPubkey(), t.GetLabels())
		switch {
		case err == nil:
			p.items.ScanKeys = append(p.items.ScanKeys, key)
		case errors.Is(err, ctx.Err()):
			return nil, err
		default:
			p.skip(list, i, err.Error())
		}
	}
	return nil, nil
}

// WipeSecrets destroys those in a control message. It is due whether or not the message was applied.
func WipeSecrets(c *eventsv1.SubscribeControl) {
	for _, targets := range [][]*eventsv1.SilentPaymentTarget{c.GetAddSilentPayments().GetTargets(), c.GetSetWatchSet().GetSilentPayments()} {
		for _, t := range targets {
			clear(t.GetScanSecret())
		}
	}
}

func (e *Editor) addScanKeys(ctx context.Context, m *eventsv1.AddSilentPayments) (Outcome, error) {
	p := e.parser(ctx)
	p.kind = eventsv1.WatchAddRejected_SILENT_PAYMENTS
	defer func() { p.items.Wipe() }()
	r, err := e.parseTargets(ctx, p, "targets", m.GetTargets())
	if err != nil {
		return Outcome{}, err
	}
	if r != nil {
		return r.ofAdd(p.kind, watchset.Items{}), nil
	}
	return e.add(ctx, p, m.FromHeight)
}

func (e *Editor) removeScanKeys(ctx context.Context, ids [][]byte) Outcome {
	p := e.parser(ctx)
	e.commit(ctx, len(ids), func() (noShardHasThem watchset.Delta) {
		for i, id := range ids {
			if len(id) == len(bip352.KeyID{}) {
				e.set.RemoveScanKey(bip352.KeyID(id))
			} else {
				p.skip("scan_pubkeys", i, "is not a 33-byte key")
			}
		}
		return noShardHasThem
	})
	return Outcome{Skips: p.Skips, Revision: &watchset.Revision{}}
}

func checkScanKeys(count int) *refusal {
	if count > maxScanKeys {
		return overCap("scan keys", uint64(count), maxScanKeys)
	}
	return nil
}
