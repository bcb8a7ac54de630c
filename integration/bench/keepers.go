package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/satcast/satcast/integration/internal/cluster"
)

const (
	usualStored = 10_000_000
	// eventsWritten is a keeper's metric.
	eventsWritten = "satcast_keeper_events_total"
)

func ledgerBlock(t *trial) float64 {
	b := t.fullBlock()
	return t.tenfold(t.scaled(usualStored), "scripts", "ms", func(n int) func() float64 {
		e := t.stocked(n)
		t.profile(fmt.Sprint("keeper-", n), t.startLeader(e))
		return func() float64 { return t.credit(e, b) }
	})
}

// ledgerMemory has a new keeper for each round, and takes its peak over a few blocks.
func ledgerMemory(t *trial) float64 {
	const blocks = 3
	b := t.fullBlock()
	return t.tenfold(t.scaled(usualStored), "scripts", "MB", func(n int) func() float64 {
		e := t.stocked(n)
		return func() float64 {
			return t.apart(func(t *trial) float64 {
				keeper := t.startLeader(e)
				for range t.capped(blocks) {
					t.credit(e, b)
				}
				return t.peakRSS(keeper) / 1e6
			})
		}
	})
}

// ledgerStart has each keeper catch up on a small block, so that it is in sync only once it can match.
func ledgerStart(t *trial) float64 {
	b := generateBlock(smallShape)
	at := func(n int) contender {
		e := t.stocked(n)
		return contender{fmt.Sprint(n, " scripts"), func() float64 {
			return t.apart(func(t *trial) float64 {
				p := t.newPayout(e, b, 1)
				t.feed(e.region, p.block)
				began := time.Now()
				t.startLeader(e)
				took := time.Since(began)
				t.expectCredits(e, p)
				return took.Seconds() * 1000
			})
		}}
	}
	return t.ratio("ms", at(t.scaled(usualStored)), at(t.scaled(usualStored/100)))
}

// ledgerTakeover gives the longest of all its times from a leader's failure until the standby has committed a block's events.
func ledgerTakeover(t *trial) float64 {
	e, b := t.stocked(t.scaled(usualStored)), t.fullBlock()
	leader := t.startLeader(e)
	var all samples
	// fail returns when the leader failed. The block has been fed by then, or is fed at once.
	after := func(name string, fail func(next *block) time.Time) contender {
		return contender{name, func() float64 {
			standby, p := t.startKeeper(e), t.newPayout(e, b, t.capped(usualPaid))
			failed := fail(p.block)
			t.awaitEvent(e)
			all = append(all, time.Since(failed).Seconds())
			t.expectCredits(e, p)
			standby.AwaitMetric(t, eventsWritten, float64(t.capped(usualPaid)))
			leader = standby
			return all[len(all)-1]
		}}
	}
	t.compare("s", after("kill -9", func(next *block) time.Time {
		failed := time.Now()
		leader.Kill(t)
		t.feed(e.region, next)
		return failed
	}), after("a hang", func(next *block) time.Time {
		failed := t.hang(leader)
		t.feed(e.region, next)
		return failed
	}), after("a hang in the block's transaction", func(next *block) time.Time { return t.hangInCommit(e, leader, next) }))
	return slices.Max(all)
}

// hangInCommit feeds a block, and stops the leader while it writes the payments, with the checkpoint locked.
func (t *trial) hangInCommit(e *exchange, leader *cluster.Process, next *block) time.Time {
	t.exec(e, `BEGIN; LOCK payments IN SHARE MODE`)
	defer t.exec(e, `ROLLBACK`)
	t.feed(e.region, next)
	leader.Await(t, "the leader to write", func() bool {
		return t.number(e, `SELECT count(*) FROM pg_locks WHERE relation = 'payments'::regclass AND mode = 'RowExclusiveLock' AND NOT granted`) > 0
	})
	return t.hang(leader)
}

// hang stops a process for the rest of the trial, and returns when.
func (t *trial) hang(p *cluster.Process) time.Time {
	t.Cleanup(func() { p.Kill(t) })
	stopped := time.Now()
	p.Signal(t, syscall.SIGSTOP)
	return stopped
}
