package history

import (
	"context"
	"errors"
	"slices"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

const (
	// probeIndexes is how many indexes at the end of each gap are tried before the rest. Most wallets use theirs
	// in order, so one of those being used saves reading the transactions of all the others.
	probeIndexes = 2
	// roundTxs is how many transactions a search reads before it drops the scripts that it has found to be used.
	roundTxs = 200
)

// findUsedRanges derives each branch until a whole gap of it is unused, on the chain and in the mempool.
func (s *snapshot) findUsedRanges(ctx context.Context, all *scripts) error {
	for probing := true; ; {
		if err := all.derive(ctx); err != nil {
			return err
		}
		grew, err := s.searchUsed(ctx, all, all.takeUnsearched(probing))
		if err != nil || !grew && !probing {
			return err
		}
		probing = grew
	}
}

// sought is a script that would extend its branch's used range.
type sought struct {
	indexed
	branch *branch
}

func (s sought) moot() bool { return s.index < s.branch.next }

func (s *scripts) takeUnsearched(probing bool) (taken []sought) {
	for _, b := range s.branches() {
		b.unsearched = slices.DeleteFunc(b.unsearched, func(i indexed) bool {
			end := b.next + s.gap
			take := i.index >= b.next && (!probing || i.index < end && i.index+probeIndexes >= end)
			if take {
				taken = append(taken, sought{i, b})
			}
			return take || i.index < b.next
		})
	}
	return taken
}

// searchUsed reports whether a used range grew.
func (s *snapshot) searchUsed(ctx context.Context, all *scripts, wanted []sought) (grew bool, _ error) {
	keys := func() (keys []record.Fingerprint) {
		wanted = slices.DeleteFunc(wanted, sought.moot)
		for _, w := range wanted {
			keys = append(keys, w.script)
		}
		return keys
	}
	mark := func(_ chain.BlockRef, txs []*record.Tx) error {
		for tx := range inTurns(ctx, txs) {
			grew = all.markUsed(tx) || grew
		}
		return ctx.Err()
	}
	for from := s.firstHeight; len(keys()) > 0; {
		read := 0
		err := s.searchChain(ctx, query(keys()), from, s.at.Tip.Height, func(block chain.BlockRef, txs []*record.Tx) error {
			from, read = block.Height+1, read+len(txs)
			if err := mark(block, txs); err != nil || read < roundTxs {
				return err
			}
			return errEnough
		})
		if err == nil {
			err = s.searchMempool(ctx, query(keys()), mark)
			return grew, err
		} else if !errors.Is(err, errEnough) {
			return false, err
		}
	}
	return grew, nil
}
