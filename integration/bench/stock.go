package main

import (
	"errors"
	"slices"

	"github.com/satcast/satcast/internal/testkit/pgtest"
)

// postgresSettings are those of a small production server, whose commits reach the disk. Without replicas, a
// table that is filled in one transaction needs no write-ahead log.
var postgresSettings = []string{
	"fsync=on", "shared_buffers=2GB", "max_wal_size=4GB", "maintenance_work_mem=512MB", "wal_level=minimal", "max_wal_senders=0",
	"shared_preload_libraries=pg_stat_statements",
}

// stock is what takes too long to make for each row. It lasts until the run ends.
type stock struct {
	owners    []*trial
	postgres  *pgtest.Server
	exchanges map[int]*exchange // by their scripts
}

// lasting runs work in a trial whose processes end with the run.
func (t *trial) lasting(work func(*trial)) {
	owner := begin(t.options, t.name, t.notes, work)
	if owner.Failed() {
		t.Fatal(owner.end())
	}
	t.stock.owners = append(t.stock.owners, owner)
}

func (s *stock) end() (err error) {
	for _, owner := range slices.Backward(s.owners) {
		err = errors.Join(err, owner.end())
	}
	return err
}

// newDatabase returns the URL of an empty one, which is dropped when the trial ends.
func (t *trial) newDatabase() string {
	s := t.stock
	if s.postgres == nil {
		t.lasting(func(t *trial) { s.postgres = pgtest.New(t, postgresSettings...) })
	}
	name := s.postgres.NewDatabase(t)
	t.Cleanup(func() { t.check(s.postgres.Exec("DROP DATABASE " + name + " WITH (FORCE)")) })
	return s.postgres.URL(name)
}

// stocked returns the run's exchange with n scripts. No keeper of its is running.
func (t *trial) stocked(n int) *exchange {
	s := t.stock
	if s.exchanges == nil {
		s.exchanges = map[int]*exchange{}
	}
	if s.exchanges[n] == nil {
		t.lasting(func(t *trial) { s.exchanges[n] = t.startFilled(n) })
	}
	return s.exchanges[n]
}
