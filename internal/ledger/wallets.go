package ledger

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/record"
)

// wallet is a descriptor with a wildcard, whose watches grow with its use.
type wallet struct {
	id ID
	origin
	descriptor                        string
	gap, derived, needed, nextReceive uint32
	scanned                           bool
}

var walletColumns = []string{"id", "ledger_id", "item_id", "descriptor", "add_id", "from_height", "credit_history", "label", "gap", "derived", "needed"}

func (w *wallet) row() []any {
	return []any{w.id, w.ledger, w.item, w.descriptor, w.add, w.fromHeight, w.creditHistory, w.label, w.gap, w.derived, w.derived}
}

func (t *txn) wallets(ctx context.Context, where string, args ...any) ([]wallet, error) {
	return collect(ctx, t, func(r *sql.Rows, w *wallet) error {
		return r.Scan(&w.id, &w.ledger, &w.item, &w.descriptor, &w.add, &w.fromHeight, &w.creditHistory, &w.label,
			&w.gap, &w.derived, &w.needed, &w.nextReceive, &w.scanned)
	}, `SELECT id, ledger_id, item_id, descriptor, add_id, from_height, credit_history, label, gap, derived, needed, next_receive, scanned
		FROM wallets WHERE `+where, args...)
}

// backfillRow searches for those of the keys that are the wallet's. Until it is scanned, that is for their use at any height.
func (w *wallet) backfillRow(keys []watchedKey) []any {
	var own []record.Fingerprint
	for _, k := range keys {
		if k.wallet == w {
			own = append(own, k.key.Fingerprint())
		}
	}
	if w.scanned {
		return w.origin.backfillRow(nil, own)
	}
	return w.origin.backfillRow(&w.id, own)
}

// GrowWallets derives more of a few wallets that are used too near their ends, and reports whether there were any.
// Growth is never refused for a quota, which would lose payments, but it counts against later adds.
func (s *Store) GrowWallets(ctx context.Context, params *chaincfg.Params) (grew bool, _ error) {
	short, err := s.direct().wallets(ctx, `derived < needed AND EXISTS (SELECT 1 FROM ledgers l WHERE l.id = ledger_id AND name IS NOT NULL) LIMIT 20`)
	for i := 0; err == nil && i < len(short); i++ {
		err = s.grow(ctx, &short[i], params)
	}
	return len(short) > 0, err
}

// grow takes more than the wallet needs, since each growth costs a search of the past. It does nothing if
// somebody else has grown the wallet meanwhile.
func (s *Store) grow(ctx context.Context, w *wallet, params *chaincfg.Params) error {
	d, err := descriptor.Parse(w.descriptor, params)
	if err != nil {
		return err
	}
	end := w.needed + min(max(w.gap, w.derived/4), descriptor.MaxWindow)
	keys, err := derive(ctx, d, w, w.derived, end)
	if err != nil {
		return err
	}
	return s.write(ctx, func(t *txn) error {
		l := locked{id: w.ledger}
		err := t.row(ctx, `UPDATE ledgers SET items = items WHERE id = $1 AND name IS NOT NULL RETURNING tenant, last_item`, l.id).Scan(&l.tenant, &l.lastItem)
		if err == nil { // a later add may have lowered its height
			err = t.row(ctx, `UPDATE wallets SET derived = $3 WHERE id = $1 AND derived = $2 RETURNING from_height, credit_history`,
				w.id, w.derived, end).Scan(&w.fromHeight, &w.creditHistory)
		}
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		if err := t.dialect.copyRows(ctx, t, "watches", watchColumns, len(keys), func(i int) []any { return w.watchRow(keys[i]) }); err != nil {
			return err
		}
		if _, err := t.count(ctx, l, 0, int64(len(keys))); err != nil {
			return err
		}
		return t.queue(ctx, w.backfillRow(keys))
	})
}

// useWallet notes that an index is used or handed out.
func (t *txn) useWallet(ctx context.Context, id ID, branch, index uint32) error {
	_, err := t.exec(ctx, `
		UPDATE wallets SET
			needed = CASE WHEN needed > $2 + gap THEN needed ELSE $2 + gap END,
			next_receive = CASE WHEN $3 AND next_receive < $2 THEN $2 ELSE next_receive END
		WHERE id = $1 AND (needed < $2 + gap OR $3 AND next_receive < $2)`, id, int64(index)+1, branch == 0)
	return err
}

// Address is one that was handed out.
type Address struct {
	Address string
	Index   uint32
}

// errUnderived says that a wallet must grow before it has an address to give.
var errUnderived = errors.New("the wallet has no unused address")

// HandOut returns the label's address, or else gives it the next unused one of the ledger's wallet. If the ledger
// has several wallets, or one that can be read in several ways, choice must name one.
func (s *Store) HandOut(ctx context.Context, name Name, label, choice string, params *chaincfg.Params) (a Address, _ error) {
	if label == "" {
		return a, refuse(ErrInvalid, "label is empty")
	}
	if err := CheckText("label", label); err != nil {
		return a, err
	}
	var chosen *entry
	if choice != "" {
		entries, err := readItems(ctx, []Given{{Item: choice}}, params, 1)
		if errors.Is(err, ErrInvalid) {
			return a, refuse(ErrInvalid, "descriptor: %s", strings.TrimPrefix(err.Error(), "items[0]: "))
		} else if err != nil {
			return a, err
		}
		chosen = entries[0]
	}
	for {
		var w wallet
		err := s.write(ctx, func(t *txn) error {
			l, err := t.lock(ctx, name)
			if err != nil {
				return err
			}
			err = t.row(ctx, `SELECT address, derivation FROM addresses WHERE ledger_id = $1 AND label = $2`, l.id, label).Scan(&a.Address, &a.Index)
			if !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			if w, err = t.chooseWallet(ctx, l.id, chosen); err == nil {
				a, err = t.handOut(ctx, &w, label, params)
			}
			return err
		})
		if !errors.Is(err, errUnderived) {
			return a, err
		}
		w.needed = max(w.needed, w.derived+1)
		if err := s.grow(ctx, &w, params); err != nil {
			return a, err
		}
	}
}

// chooseWallet goes by a choice's first script, so that any spelling of it will do.
func (t *txn) chooseWallet(ctx context.Context, ledger ID, choice *entry) (none wallet, err error) {
	var wallets []wallet
	if choice == nil {
		wallets, err = t.wallets(ctx, `ledger_id = $1 LIMIT 2`, ledger)
	} else if len(choice.readings) == 1 {
		key := choice.keys[0].key
		wallets, err = t.wallets(ctx, `id IN (SELECT wallet_id FROM watches
			WHERE fingerprint = $1 AND key = $2 AND ledger_id + 0 = $3 AND branch = 0 AND derivation = 0) LIMIT 1`, int64(key.Fingerprint()), []byte(key), ledger)
	}
	switch {
	case err != nil:
		return none, err
	case len(wallets) == 2 || choice != nil && len(choice.readings) > 1:
		return none, refuse(ErrInvalid, "there is more than one wallet, or one key with several kinds of address: give descriptor, such as wpkh(KEY/<0;1>/*)")
	case len(wallets) == 0:
		return none, refuse(ErrInvalid, "the ledger has no such wallet: add its descriptor as an item first")
	case !wallets[0].scanned:
		return none, refuse(ErrConflict, "the wallet's used range is not known yet: ask again once the ledger is in_sync")
	}
	return wallets[0], nil
}

// handOut passes over addresses that were given to another label, by an add or through another spelling of the wallet.
func (t *txn) handOut(ctx context.Context, w *wallet, label string, params *chaincfg.Params) (a Address, _ error) {
	d, err := descriptor.Parse(w.descriptor, params)
	if err != nil {
		return a, err
	}
	for a.Index = w.nextReceive; a.Index < w.derived; a.Index++ {
		scripts, err := d.Expand(ctx, a.Index, 1)
		if err != nil {
			return a, err
		}
		var ok bool
		if a.Address, ok = descriptor.ScriptAddress(scripts[0].Script, params); !ok {
			return a, refuse(ErrInvalid, "the wallet's scripts have no addresses")
		}
		key := ScriptKey(chain.HashScript(scripts[0].Script))
		var taken bool
		err = t.row(ctx, `
			SELECT EXISTS (SELECT 1 FROM watches WHERE fingerprint = $1 AND key = $2 AND ledger_id + 0 = $3 AND label NOT IN ('', $4))
				OR EXISTS (SELECT 1 FROM addresses WHERE ledger_id = $3 AND key = $2)`,
			int64(key.Fingerprint()), []byte(key), w.ledger, w.label).Scan(&taken)
		if err != nil {
			return a, err
		} else if taken {
			continue
		}
		_, err = t.exec(ctx, `INSERT INTO addresses (ledger_id, label, key, address, derivation) VALUES ($1, $2, $3, $4, $5)`,
			w.ledger, label, []byte(key), a.Address, a.Index)
		if err != nil {
			return a, err
		}
		t.wake(WorkTopic)
		return a, t.useWallet(ctx, w.id, 0, a.Index)
	}
	return a, errUnderived
}
