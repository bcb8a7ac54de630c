package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const (
	connectTimeout = 5 * time.Second
	// A listener that has heard nothing for this long checks that the server is there.
	listenerPing = 5 * time.Second
	channel      = "satcast"
)

// sessionSettings end the transaction of a process that is paused or cut off, so that its locks are freed.
// Every query has an index that suits it, which the planner would pass over while statistics lag a large add.
const sessionSettings = `SET idle_in_transaction_session_timeout = '10s'; SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan`

type postgres struct{ config *pgx.ConnConfig }

// strayAt finds an @ in a URL's host or path. That is what remains of a password with an @ or a / in it, whose
// end the driver would take for the host or the database, and quote in its errors.
var strayAt = regexp.MustCompile(`^postgres(ql)?://([^/@]*@|[^@?]*/)[^?]*@`)

// OpenPostgres does not connect yet. Its error never repeats the URL, which may hold a password.
func OpenPostgres(url string, log *slog.Logger) (*Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || strayAt.MatchString(url) {
		return nil, errors.New("it must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded, and any file that it names must be readable")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// A server that has vanished is noticed in about 15 s.
	config.DialFunc = (&net.Dialer{
		Timeout: config.ConnectTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 3 * time.Second, Count: 3},
	}).DialContext
	id := newID()
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf(`%s; SELECT pg_advisory_lock_shared(%d)`, sessionSettings, id)) // by which evict finds it
		return err
	}))
	return newStore(id, db, &postgres{config}, log), nil
}

func (*postgres) migrator(db *sql.DB, files fs.FS) (*goose.Provider, error) {
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, db, files, goose.WithSessionLocker(locker))
}

// rewrite keeps a statement with a parameter for each of many values from being prepared, and so cached.
func (*postgres) rewrite(query string, args []any) (string, []any) {
	const usualParameters = 32
	if len(args) > usualParameters {
		args = append([]any{pgx.QueryExecModeDescribeExec}, args...)
	}
	return query, args
}

func (*postgres) copyRows(ctx context.Context, t *txn, table string, columns []string, count int, row func(int) []any) error {
	return t.conn.Raw(func(conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromSlice(count, func(i int) ([]any, error) {
			return row(i), nil
		}))
		return err
	})
}

func (*postgres) lockWriter(context.Context) (func(), error) { return func() {}, nil }

// evict is needed because no timeout ends a session whose client has hung within a statement, such as a COPY.
// It leaves out another user's sessions, which it may not end.
func (*postgres) evict(ctx context.Context, t *txn, seen Lease, self ID) error {
	_, err := t.exec(ctx, `
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND datname = current_database() AND usename = current_user AND xact_start IS NOT NULL
			AND (classid::bigint << 32 | objid::bigint) = (SELECT holder FROM lease WHERE epoch = $1 AND beats = $2 AND epoch <> 0 AND holder <> $3)`,
		seen.Epoch, seen.Beats, self)
	return err
}

// endHung knows our sessions by their advisory lock. OFFSET keeps the planner from ending one before it has tested it.
func (*postgres) endHung(ctx context.Context, t *txn, patience time.Duration) (ended int64, _ error) {
	err := t.row(ctx, `
		SELECT count(pg_terminate_backend(pid)) FROM (
			SELECT pid FROM pg_stat_activity
			WHERE datname = current_database() AND usename = current_user AND state = 'active' AND wait_event = 'ClientRead'
				AND query_start < now() - make_interval(secs => $1)
				AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock')
				AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
			OFFSET 0
		) AS hung`, patience.Seconds()).Scan(&ended)
	return ended, err
}

func (*postgres) announce(ctx context.Context, t *txn) error {
	topics := make([]string, len(t.topics))
	for i, topic := range t.topics {
		topics[i] = string(topic)
	}
	_, err := t.exec(ctx, `SELECT pg_notify($1, topic) FROM unnest($2::text[]) AS topic`, channel, topics)
	return err
}

func (p *postgres) listen(ctx context.Context, h *hub) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	h.wakeAll() // for what was announced while nobody listened
	for {
		wait, cancel := context.WithTimeout(ctx, listenerPing)
		notice, err := conn.WaitForNotification(wait)
		cancel()
		if err == nil {
			h.wake(Topic(notice.Payload))
			continue
		}
		wait, cancel = context.WithTimeout(ctx, connectTimeout)
		err = conn.Ping(wait)
		cancel()
		if err != nil {
			return err
		}
	}
}
