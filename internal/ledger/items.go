package ledger

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Add is a request to watch items.
type Add struct {
	Items  []Given
	Params *chaincfg.Params
	// Anchor is the newest block that the caller knows of. What it and its ancestors hold is historic.
	Anchor chain.BlockRef
	// FromHeight is nil for the block after the anchor. For an item that is there already, it can only go down.
	FromHeight    *uint32
	CreditHistory bool
	// The most scripts that the tenant and the ledger may then have. Nil is no limit.
	TenantQuota, LedgerQuota *uint64
}

// origin is what a watch takes from the add that made it.
type origin struct {
	ledger, add   ID
	item          int64
	fromHeight    *uint32
	creditHistory bool
	label         string
}

// Add stores all of the items or none, and returns how many are new.
func (s *Store) Add(ctx context.Context, name Name, a Add) (added int, _ error) {
	var gap uint32
	if err := s.direct().row(ctx, `SELECT gap FROM ledgers WHERE tenant = $1 AND name = $2`, name.Tenant, name.Ledger).Scan(&gap); err != nil {
		return 0, orNoLedger(err)
	}
	entries, err := readItems(ctx, a.Items, a.Params, gap)
	if err != nil {
		return 0, err
	}
	err = s.write(ctx, func(t *txn) error {
		l, err := t.lock(ctx, name)
		if err != nil {
			return err
		}
		stored, err := t.watchesOf(ctx, l.id, entries)
		if err != nil {
			return err
		}
		fresh, held, err := sortOut(entries, stored)
		if err != nil {
			return err
		}
		added = len(fresh)
		return t.add(ctx, l, a, gap, fresh, held)
	})
	return added, err
}

// labelOfWatch is an expression for the label of the watch w.
const labelOfWatch = `coalesce((SELECT a.label FROM addresses a WHERE a.ledger_id = w.ledger_id AND a.key = w.key), w.label)`

// storedWatch is one of a ledger's own, which has not been removed.
type storedWatch struct {
	key              []byte
	label            string
	item             int64
	text, itemsLabel string
}

// watchesOf returns those with the entries' keys.
func (t *txn) watchesOf(ctx context.Context, ledger ID, entries []*entry) (map[Key][]storedWatch, error) {
	fingerprints := make([]int64, 0, len(entries))
	for _, e := range entries {
		for _, k := range e.keys {
			fingerprints = append(fingerprints, int64(k.key.Fingerprint()))
		}
	}
	slices.Sort(fingerprints)
	// "+ 0" keeps the planner from going through all of the ledger's watches.
	rows, err := collect(ctx, t, func(r *sql.Rows, w *storedWatch) error {
		return r.Scan(&w.key, &w.label, &w.item, &w.text, &w.itemsLabel)
	}, `
		SELECT key, `+labelOfWatch+`, item_id,
			(SELECT item FROM items WHERE items.ledger_id = w.ledger_id AND id = item_id),
			(SELECT label FROM items WHERE items.ledger_id = w.ledger_id AND id = item_id)
		FROM watches w WHERE fingerprint = ANY($1) AND ledger_id + 0 = $2 AND removed_at IS NULL`, fingerprints, ledger)
	stored := map[Key][]storedWatch{}
	for _, w := range rows {
		stored[Key(w.key)] = append(stored[Key(w.key)], w)
	}
	return stored, err
}

// find returns the watch by which an entry is stored already.
func (e *entry) find(stored map[Key][]storedWatch) (storedWatch, bool) {
	candidates := stored[e.keys[0].key]
	if i := slices.IndexFunc(candidates, func(w storedWatch) bool { return w.text == e.text }); i >= 0 {
		return candidates[i], true
	}
	return storedWatch{}, false
}

// sortOut separates the new entries from the ids of those that are stored. It refuses a second label for any script.
func sortOut(entries []*entry, stored map[Key][]storedWatch) (fresh []*entry, held []int64, _ error) {
	labelled := make(map[Key]*entry, len(entries))
	for _, e := range entries {
		if w, found := e.find(stored); found {
			if e.label != "" && e.label != w.itemsLabel {
				return nil, nil, e.refuse(ErrConflict, "the ledger has it with another label, or with none: remove it first")
			}
			held = append(held, w.item)
			continue
		}
		if fresh = append(fresh, e); e.label == "" {
			continue
		}
		for _, k := range e.keys {
			if other := labelled[k.key]; other != nil && other.label != e.label {
				return nil, nil, e.refuse(ErrConflict, "it shares a script with items[%d], which has another label", other.place)
			}
			if slices.ContainsFunc(stored[k.key], func(w storedWatch) bool { return w.label != "" && w.label != e.label }) {
				return nil, nil, e.refuse(ErrConflict, "the ledger has its script with another label")
			}
			labelled[k.key] = e
		}
	}
	return fresh, held, nil
}

func (t *txn) add(ctx context.Context, l locked, a Add, gap uint32, fresh []*entry, held []int64) error {
	o := origin{ledger: l.id, add: newID(), fromHeight: a.FromHeight, creditHistory: a.CreditHistory}
	sought, err := t.lower(ctx, o, held)
	if err != nil || len(fresh) == 0 && len(sought) == 0 {
		return err
	}
	type watch struct {
		origin
		key *watchedKey
	}
	var wallets, backfills [][]any
	watches, first := make([]watch, 0, len(fresh)), l.lastItem+1
	for _, e := range fresh {
		l.lastItem++
		o.item, o.label = l.lastItem, e.label
		for i, k := range e.keys {
			watches, sought = append(watches, watch{o, &e.keys[i]}), append(sought, k.key.Fingerprint())
		}
		for _, w := range e.wallets {
			if w != nil {
				w.origin, w.gap, w.derived = o, gap, gap
				wallets, backfills = append(wallets, w.row()), append(backfills, w.backfillRow(e.keys))
			}
		}
	}
	ofLedger := uint64(l.scripts) + uint64(len(watches))
	if err := checkQuota("the ledger", "subject_stored_quota", ofLedger, a.LedgerQuota, len(watches)); err != nil {
		return err
	}
	itemRow := func(i int) []any { return []any{int64(l.id), first + int64(i), fresh[i].text, fresh[i].label} }
	if err := t.dialect.copyRows(ctx, t, "items", []string{"ledger_id", "id", "item", "label"}, len(fresh), itemRow); err != nil {
		return err
	}
	watchRow := func(i int) []any { return watches[i].watchRow(*watches[i].key) }
	if err := t.dialect.copyRows(ctx, t, "watches", watchColumns, len(watches), watchRow); err != nil {
		return err
	}
	if err := t.insert(ctx, "wallets", walletColumns, wallets, ""); err != nil {
		return err
	}
	_, err = t.exec(ctx, `INSERT INTO adds (id, ledger_id, anchor_height, anchor_hash) VALUES ($1, $2, $3, $4)`, o.add, l.id, a.Anchor.Height, a.Anchor.Hash[:])
	if err != nil {
		return err
	}
	if err := t.queue(ctx, append(backfills, o.backfillRow(nil, sought))...); err != nil {
		return err
	}
	ofTenant, err := t.count(ctx, l, int64(len(fresh)), int64(len(watches)))
	if err != nil {
		return err
	}
	return checkQuota("the tenant", "stored_quota", uint64(ofTenant), a.TenantQuota, len(watches))
}

func checkQuota(who, option string, scripts uint64, quota *uint64, added int) error {
	if added > 0 && quota != nil && scripts > *quota {
		return refuse(ErrQuota, "%s would store %d scripts, and its %s is %d", who, scripts, option, *quota)
	}
	return nil
}

// lower takes stored items back to the add's height, and returns the keys that must be searched for again.
func (t *txn) lower(ctx context.Context, o origin, items []int64) (sought []record.Fingerprint, _ error) {
	if o.fromHeight == nil || len(items) == 0 {
		return nil, nil
	}
	const change = ` SET from_height = $3, credit_history = credit_history OR $4
		WHERE ledger_id = $1 AND item_id = ANY($2) AND (from_height IS NULL OR from_height > $3)`
	if _, err := t.exec(ctx, `UPDATE wallets`+change, o.ledger, items, *o.fromHeight, o.creditHistory); err != nil {
		return nil, err
	}
	lowered, err := collect(ctx, t, column[int64], `UPDATE watches`+change+` RETURNING fingerprint`, o.ledger, items, *o.fromHeight, o.creditHistory)
	for _, fingerprint := range lowered {
		sought = append(sought, record.Fingerprint(fingerprint))
	}
	return sought, err
}

var watchColumns = []string{"fingerprint", "ledger_id", "item_id", "add_id", "from_height", "credit_history", "key", "label", "wallet_id", "branch", "derivation"}

func (o origin) watchRow(k watchedKey) []any {
	row := []any{int64(k.key.Fingerprint()), int64(o.ledger), o.item, int64(o.add), o.fromHeight, o.creditHistory, []byte(k.key), o.label, nil, nil, nil}
	if k.wallet != nil {
		row[8], row[9], row[10] = int64(k.wallet.id), k.branch, k.index
	}
	return row
}

// Remove stops watching items, and returns how many the ledger had. Their recorded payments are still followed.
func (s *Store) Remove(ctx context.Context, name Name, given []Given, params *chaincfg.Params) (removed int64, _ error) {
	entries, err := readItems(ctx, given, params, 1)
	if err != nil {
		return 0, err
	}
	err = s.write(ctx, func(t *txn) error {
		l, err := t.lock(ctx, name)
		if err != nil {
			return err
		}
		stored, err := t.watchesOf(ctx, l.id, entries)
		if err != nil {
			return err
		}
		ids := []int64{}
		for _, e := range entries {
			if w, found := e.find(stored); found {
				ids = append(ids, w.item)
			}
		}
		if _, err := t.exec(ctx, `DELETE FROM wallets WHERE ledger_id = $1 AND item_id = ANY($2)`, l.id, ids); err != nil {
			return err
		}
		if removed, err = t.exec(ctx, `DELETE FROM items WHERE ledger_id = $1 AND id = ANY($2)`, l.id, ids); err != nil {
			return err
		}
		scripts, err := t.exec(ctx, `UPDATE watches SET removed_at = $3 WHERE ledger_id = $1 AND item_id = ANY($2)`, l.id, ids, time.Now().Unix())
		if err == nil {
			_, err = t.count(ctx, l, -removed, -scripts)
		}
		return err
	})
	return removed, err
}
