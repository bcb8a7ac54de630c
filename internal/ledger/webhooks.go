package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// MaxHooks is for each tenant.
const MaxHooks = 100

var (
	// ErrNoHook is also the answer about another tenant's.
	ErrNoHook = errors.New("there is no such webhook")
	// ErrHookChanged means that the hook is no longer as the leader read it, or that another keeper leads.
	ErrHookChanged = errors.New("the webhook has changed")
)

// HooksTopic says that a hook has been made or deleted.
const HooksTopic Topic = "webhooks"

// HookTopic says that a user has changed a hook.
func HookTopic(id ID) Topic { return Topic(fmt.Sprint("webhook ", id)) }

// HookState is how a hook stands, as users see it.
type HookState string

// In the last three a hook has stopped, until its user puts it again.
const (
	HookActive        HookState = "active"
	HookFailing       HookState = "failing"
	HookDisabled      HookState = "disabled"
	HookExpired       HookState = "expired"
	HookLedgerDeleted HookState = "ledger_deleted"
)

// HookSettings are what a user chooses.
type HookSettings struct {
	URL        string
	LedgerName string // empty for the tenant's feed
	Statuses   []string
}

// Batch is a delivery in progress, of the events after the hook's Seq and up to End. Its ID is 0 if there is none.
type Batch struct {
	ID   ID
	End  uint64
	Made time.Time
}

// NewBatch returns one that has never been sent.
func NewBatch(end uint64) Batch { return Batch{newID(), end, time.Now()} }

// Progress is what the leader writes of a hook.
type Progress struct {
	Seq       uint64
	Batch     Batch
	Failures  uint32
	RetryAt   time.Time
	LastError string
	Stopped   HookState // empty unless it has
}

// State sums it up.
func (p Progress) State() HookState {
	if p.Stopped == "" && p.Failures > 0 {
		return HookFailing
	}
	return cmp.Or(p.Stopped, HookActive)
}

// Hook is a webhook, with how its feed stood when it was read.
type Hook struct {
	ID   ID
	Name string
	Feed
	HookSettings
	Progress
	OverlapEnd time.Time

	Newest uint64
	// OwedSince is the time of the event after Seq, or zero.
	OwedSince     time.Time
	LedgerDeleted bool

	version           ID
	secret, oldSecret string
}

// Secrets returns those that sign a delivery, newest first.
func (h Hook) Secrets(now time.Time) []string {
	if now.Before(h.OverlapEnd) {
		return []string{h.secret, h.oldSecret}
	}
	return []string{h.secret}
}

func (t *txn) hooks(ctx context.Context, where string, args ...any) ([]Hook, error) {
	// A deleted ledger's totals are purged, and its events stay.
	return collect(ctx, t, scanHook, `
		SELECT id, tenant, name, version, url, ledger_id, ledger, statuses, secret, old_secret, overlap_end,
			seq, batch_id, batch_end, batch_made, failures, retry_at_ms, last_error, stopped,
			coalesce(CASE WHEN ledger_id = 0 THEN (SELECT seq FROM tenant_totals WHERE tenant = h.tenant)
				ELSE coalesce((SELECT seq FROM ledger_totals WHERE ledger_id = h.ledger_id), (SELECT max(seq) FROM events WHERE ledger_id = h.ledger_id)) END, seq),
			coalesce(CASE WHEN ledger_id = 0 THEN (SELECT created FROM events WHERE tenant = h.tenant AND tenant_seq = h.seq + 1)
				ELSE (SELECT created FROM events WHERE ledger_id = h.ledger_id AND seq = h.seq + 1) END, 0),
			ledger_id <> 0 AND (SELECT name FROM ledgers WHERE id = h.ledger_id) IS NULL
		FROM webhooks h WHERE `+where, args...)
}

func scanHook(r *sql.Rows, h *Hook) error {
	var statuses string
	var overlapEnd, made, retryAt, owedSince int64
	err := r.Scan(&h.ID, &h.Tenant, &h.Name, &h.version, &h.URL, &h.Ledger, &h.LedgerName, &statuses, &h.secret, &h.oldSecret, &overlapEnd,
		&h.Seq, &h.Batch.ID, &h.Batch.End, &made, &h.Failures, &retryAt, &h.LastError, &h.Stopped, &h.Newest, &owedSince, &h.LedgerDeleted)
	h.Statuses = strings.Fields(statuses)
	h.OverlapEnd, h.Batch.Made, h.RetryAt, h.OwedSince = fromMilli(overlapEnd*1000), fromMilli(made*1000), fromMilli(retryAt), fromMilli(owedSince*1000)
	return err
}

// fromMilli and toMilli have 0 for the zero time.
func fromMilli(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

func toMilli(t time.Time) int64 { return max(t.UnixMilli(), 0) }

func (t *txn) hook(ctx context.Context, where string, args ...any) (Hook, error) {
	found, err := t.hooks(ctx, where, args...)
	if len(found) == 0 {
		return Hook{}, cmp.Or(err, ErrNoHook)
	}
	return found[0], err
}

// Hook returns one of a tenant's, or ErrNoHook.
func (s *Store) Hook(ctx context.Context, tenant, name string) (Hook, error) {
	return s.direct().hook(ctx, `tenant = $1 AND name = $2`, tenant, name)
}

// Hooks returns a tenant's, from the first whose name comes after another.
func (s *Store) Hooks(ctx context.Context, tenant, after string, limit int) ([]Hook, error) {
	return s.direct().hooks(ctx, `tenant = $1 AND name > $2 ORDER BY name LIMIT $3`, tenant, after, limit)
}

// lockHook makes the leader read the hook again, whatever it is doing with it.
func (t *txn) lockHook(ctx context.Context, tenant, name string) (Hook, error) {
	if _, err := t.exec(ctx, `UPDATE webhooks SET version = $3 WHERE tenant = $1 AND name = $2`, tenant, name, newID()); err != nil {
		return Hook{}, err
	}
	h, err := t.hook(ctx, `tenant = $1 AND name = $2`, tenant, name)
	if err == nil {
		t.wake(HookTopic(h.ID))
	}
	return h, err
}

// PutHook makes a hook with the secret, or changes one and leaves it its own. Either is then tried at once.
// If after is nil, a new hook starts at its feed's end, and an old one keeps its place.
func (s *Store) PutHook(ctx context.Context, tenant, name string, settings HookSettings, after *Place, secret string) (h Hook, _ error) {
	err := s.write(ctx, func(t *txn) error {
		// The tenant's row is the lock on how many it has.
		_, err := t.exec(ctx, `INSERT INTO tenants (tenant, scripts) VALUES ($1, 0) ON CONFLICT (tenant) DO UPDATE SET scripts = tenants.scripts`, tenant)
		if err != nil {
			return err
		}
		feed := Feed{Tenant: tenant}
		if settings.LedgerName != "" {
			if err := t.row(ctx, `SELECT id FROM ledgers WHERE tenant = $1 AND name = $2`, tenant, settings.LedgerName).Scan(&feed.Ledger); err != nil {
				return orNoLedger(err)
			}
		}
		if h, err = t.lockHook(ctx, tenant, name); errors.Is(err, ErrNoHook) {
			h, err = t.newHook(ctx, feed, name, secret)
		}
		if err == nil {
			h.Progress, err = t.resume(ctx, h, feed, settings, after)
		}
		if err != nil {
			return err
		}
		_, err = t.exec(ctx, `UPDATE webhooks SET url = $2, ledger_id = $3, ledger = $4, statuses = $5 WHERE id = $1`,
			h.ID, settings.URL, feed.Ledger, settings.LedgerName, strings.Join(settings.Statuses, " "))
		if err == nil {
			err = t.saveProgress(ctx, &h, "")
		}
		if err == nil {
			h, err = t.hook(ctx, `id = $1`, h.ID)
		}
		return err
	})
	return h, err
}

// newHook stores one at the end of its feed, without settings.
func (t *txn) newHook(ctx context.Context, feed Feed, name, secret string) (Hook, error) {
	h := Hook{ID: newID(), Feed: feed, version: newID()}
	var count int
	if err := t.row(ctx, `SELECT count(*) FROM webhooks WHERE tenant = $1`, feed.Tenant).Scan(&count); err != nil {
		return h, err
	} else if count >= MaxHooks {
		return h, refuse(ErrQuota, "a tenant may have at most %d webhooks: one without a ledger serves all of them", MaxHooks)
	}
	t.wake(HooksTopic)
	_, err := t.exec(ctx, `
		INSERT INTO webhooks (id, tenant, name, version, secret, url, ledger_id, ledger, statuses, old_secret, overlap_end,
			seq, batch_id, batch_end, batch_made, failures, retry_at_ms, last_error, stopped)
		VALUES ($1, $2, $3, $4, $5, '', 0, '', '', '', 0, 0, 0, 0, 0, 0, 0, '', '')`, h.ID, feed.Tenant, name, h.version, secret)
	if err == nil {
		h.Seq, err = t.newestSeq(ctx, feed)
	}
	return h, err
}

// resume returns where a hook that is put goes on from. It passes over undelivered events only if after says so.
func (t *txn) resume(ctx context.Context, h Hook, feed Feed, settings HookSettings, after *Place) (p Progress, err error) {
	switch {
	case after != nil:
		_, err = t.events(ctx, feed, *after, 1)
		return Progress{Seq: after.Seq}, err
	case feed != h.Feed && settings.LedgerName == h.LedgerName:
		return p, refuse(ErrConflict, "the ledger was deleted and made again, and so has a new feed: give after, which is 0 for its start")
	case feed != h.Feed && h.Seq < h.Newest:
		return p, refuse(ErrConflict, "another ledger means another feed, and the webhook has yet to deliver %d events of its own: give the same ledger, or after", h.Newest-h.Seq)
	case feed != h.Feed:
		p.Seq, err = t.newestSeq(ctx, feed)
		return p, err
	case slices.Equal(settings.Statuses, h.Statuses):
		p.Batch = h.Batch
	}
	p.Seq = h.Seq
	if _, err = t.events(ctx, feed, Place{Seq: h.Seq}, 1); errors.Is(err, ErrGone) {
		err = refuse(ErrGone, "%v: list the payments, and give that list's seq as after", err)
	}
	return p, err
}

// RotateSecret gives a hook a new one, and lets the last sign too for a while. It changes nothing if the hook has that secret.
func (s *Store) RotateSecret(ctx context.Context, tenant, name, secret string, overlap time.Duration) (h Hook, _ error) {
	err := s.write(ctx, func(t *txn) (err error) {
		if h, err = t.lockHook(ctx, tenant, name); err != nil || h.secret == secret {
			return err
		}
		h.secret, h.oldSecret, h.OverlapEnd = secret, h.secret, time.Now().Add(overlap).Truncate(time.Second)
		_, err = t.exec(ctx, `UPDATE webhooks SET secret = $2, old_secret = $3, overlap_end = $4 WHERE id = $1`, h.ID, h.secret, h.oldSecret, h.OverlapEnd.Unix())
		return err
	})
	return h, err
}

// DeleteHook gives ErrNoHook if there is none.
func (s *Store) DeleteHook(ctx context.Context, tenant, name string) error {
	return s.write(ctx, func(t *txn) error {
		t.wake(HooksTopic)
		deleted, err := t.exec(ctx, `DELETE FROM webhooks WHERE tenant = $1 AND name = $2`, tenant, name)
		if err == nil && deleted == 0 {
			return ErrNoHook
		}
		return err
	})
}

// HookIDs returns every tenant's.
func (s *Store) HookIDs(ctx context.Context) ([]ID, error) {
	return collect(ctx, s.direct(), column[ID], `SELECT id FROM webhooks`)
}

// LeadersHook returns a hook, or ErrNoHook, which is also the answer once the epoch is over.
func (s *Store) LeadersHook(ctx context.Context, epoch, id ID) (Hook, error) {
	return s.direct().hook(ctx, `id = $1 AND EXISTS (SELECT 1 FROM chain WHERE epoch = $2)`, id, epoch)
}

// HookEvents returns up to limit of those after the hook's Seq, even of a deleted ledger, or ErrHookChanged. It returns none
// unless the next is kept.
func (s *Store) HookEvents(ctx context.Context, epoch ID, h Hook, limit int) (events []*satcastv1.LedgerPayment, _ error) {
	err := s.read(ctx, func(t *txn) error {
		var same bool
		err := t.row(ctx, `SELECT EXISTS (SELECT 1 FROM webhooks, chain WHERE id = $1 AND webhooks.version = $2 AND epoch = $3)`, h.ID, h.version, epoch).Scan(&same)
		if err != nil || !same {
			return cmp.Or(err, ErrHookChanged)
		}
		events, err = t.eventsBetween(ctx, h.Feed, h.Seq+1, h.Seq+uint64(limit))
		return err
	})
	if len(events) > 0 && events[0].GetSeq() != h.Seq+1 {
		events = nil
	}
	return events, err
}

// SaveProgress stores the hook's and returns the hook as it then is, or gives ErrHookChanged. So a leader
// that was paused can move no position, nor can a delivery that was overtaken by a replay or a restore.
func (s *Store) SaveProgress(ctx context.Context, epoch ID, h Hook) (Hook, error) {
	err := s.write(ctx, func(t *txn) error {
		return t.saveProgress(ctx, &h, ` AND EXISTS (SELECT 1 FROM chain WHERE epoch = $12)`, epoch)
	})
	return h, err
}

func (t *txn) saveProgress(ctx context.Context, h *Hook, condition string, args ...any) error {
	read := h.version
	h.version = newID()
	changed, err := t.exec(ctx, `
		UPDATE webhooks SET version = $3, seq = $4, batch_id = $5, batch_end = $6, batch_made = $7, failures = $8, retry_at_ms = $9, last_error = $10, stopped = $11
		WHERE id = $1 AND version = $2`+condition,
		append([]any{h.ID, read, h.version, int64(h.Seq), h.Batch.ID, int64(h.Batch.End), toMilli(h.Batch.Made) / 1000, h.Failures, toMilli(h.RetryAt), h.LastError, string(h.Stopped)}, args...)...)
	if err == nil && changed == 0 {
		return ErrHookChanged
	}
	return err
}
