package watchset

import (
	"context"
	"errors"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
)

// Scanner matches scan keys. That takes curve arithmetic for each transaction, where other watches
// take a look-up, so it waits for the process's pool.
type Scanner struct{ Curve *bip352.Pool }

// Scan returns the transactions' silent payments to the keys.
func (s Scanner) Scan(ctx context.Context, txs []record.Tx, keys []*bip352.ScanKey) ([]Match, error) {
	entries, err := s.Curve.Entries(ctx, txs)
	if err != nil {
		return nil, err
	}
	return s.ScanEntries(ctx, entries, txs, keys)
}

// ScanEntries is Scan for tweaks that are known. Their transactions are among txs, in the same order.
func (s Scanner) ScanEntries(ctx context.Context, entries []bip352.Entry, txs []record.Tx, keys []*bip352.ScanKey) ([]Match, error) {
	targets, owners := make([]bip352.Target, 0, len(entries)), make([]*record.Tx, 0, len(entries))
	for i := 0; i < len(txs) && len(targets) < len(entries); i++ {
		if e := entries[len(targets)]; e.Txid == txs[i].ID {
			targets, owners = append(targets, bip352.Target{Tweak: e.Tweak, Outputs: bip352.Outputs(&txs[i])}), append(owners, &txs[i])
		}
	}
	if len(targets) < len(entries) {
		return nil, errors.New("a block's tweaks do not fit its transactions")
	}
	found, err := s.Curve.Scan(ctx, targets, keys)
	var matches []Match
	for _, m := range found {
		matches = append(matches, SilentMatch{Tx: owners[m.Target], Key: keys[m.Key].ID(), Tweak: targets[m.Target].Tweak, Found: m})
	}
	return matches, err
}
