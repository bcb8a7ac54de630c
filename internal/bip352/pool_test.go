package bip352

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
)

// These tests run in a bubble, where a call that waits for a worker it cannot have fails at once.

// turnCost is more than one turn's work.
const turnCost = 128

// scheduled returns a context whose client has that many workers.
func scheduled(t *testing.T, workers int) context.Context {
	return schedule.New(2 * workers).Join(limit.Owner{}).Context(t.Context())
}

// occupy waits for a worker, and keeps it until release is called.
func occupy(ctx context.Context) (release func()) {
	var turn schedule.Turn
	must(0, turn.Take(ctx, 0))
	return turn.End
}

type call struct {
	entries []Entry
	err     error
}

// start returns once Entries has returned or is waiting.
func start(ctx context.Context, p *Pool, txs []record.Tx) *call {
	c := new(call)
	go func() {
		c.entries, c.err = p.Entries(ctx, txs)
	}()
	synctest.Wait()
	return c
}

func TestPoolLeavesHalfTheProcessors(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for processors, want := range map[int]int{1: 1, 3: 1, 8: 4} {
		if runtime.GOMAXPROCS(processors); NewPool().size != want {
			t.Errorf("%d processors give %d workers, want %d", processors, NewPool().size, want)
		}
	}
}

func TestCurveWorkWaitsForAWorkerUntilCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := scheduled(t, 2)
		pool, w := newPool(2, 100), newWallet("shop")
		txs, _ := eligible(3)
		key := w.key(t, pool)
		defer occupy(client)()
		defer occupy(client)()
		ctx, cancel := context.WithCancel(client)
		errs := make(chan error, 4)
		report := func(_ any, err error) { errs <- err }
		go func() { report(pool.Entries(ctx, txs[:2])) }()
		go func() { report(pool.EntriesOnce(ctx, txs[2:])) }()
		go func() { report(pool.Scan(ctx, []Target{newTarget()}, []*ScanKey{key})) }()
		go func() { report(pool.NewScanKey(ctx, w.scan.Serialize(), public(&w.spend.Key), nil)) }()
		key.Clone().Wipe()
		synctest.Wait()
		cancel()
		for range cap(errs) {
			if err := <-errs; !errors.Is(err, context.Canceled) {
				t.Errorf("got error %v, want the context's", err)
			}
		}
	})
}

func TestRememberedTransactionsNeedNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := scheduled(t, 1)
		pool := newPool(1, 100)
		txs, want := eligible(3)
		txs = append(txs, newTx([]input{spending(nil, nil)}, taproot([32]byte{})))
		must(pool.Entries(client, txs))
		defer occupy(client)()
		equal(t, "entries", must(pool.Entries(client, txs)), want)
		equal(t, "entries, once", must(pool.EntriesOnce(client, txs)), want)
	})
}

func TestEntriesOnceAddsNothing(t *testing.T) {
	pool := newPool(2, 100)
	txs, want := eligible(5)
	must(pool.Entries(t.Context(), txs[2:3]))
	equal(t, "entries", must(pool.EntriesOnce(t.Context(), txs)), want)
	if n := len(pool.cache.young) + len(pool.cache.claims); n != 1 {
		t.Errorf("the cache holds %d transactions, want 1", n)
	}
}

func TestCacheIsBoundedAndKeepsTheNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := scheduled(t, 1)
		const generation = 4
		pool := newPool(1, generation)
		txs, want := eligible(5*generation + 1)
		equal(t, "entries", must(pool.Entries(client, append(txs, txs[0]))), append(want, want[0]))
		if n := len(pool.cache.young) + len(pool.cache.old) + len(pool.cache.claims); n > 2*generation {
			t.Errorf("the cache holds %d transactions", n)
		}
		defer occupy(client)()
		must(pool.Entries(client, txs[len(txs)-generation:]))
	})
}

func TestFalseWitnessDoesNotDecideTheMinedTweak(t *testing.T) {
	pool, in := NewPool(), p2wpkh(named(0))
	in.Witness = p2wpkh(named("stranger")).Witness
	forged := newTx([]input{in}, taproot([32]byte{}))
	txs, want := eligible(1)
	equal(t, "txids", forged.ID[:], txs[0].ID[:])
	must(pool.Entries(t.Context(), []record.Tx{forged}))
	equal(t, "entries", must(pool.Entries(t.Context(), txs)), want)
}

// The worker is free for one turn only. A second computation would have to queue for another.
func TestConcurrentCallersShareOneComputation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := scheduled(t, 1)
		pool := newPool(1, 100)
		txs, want := eligible(5)
		release := occupy(client)
		calls := []*call{start(client, pool, txs)}
		go occupy(client)
		synctest.Wait()
		for range 50 {
			calls = append(calls, start(client, pool, txs))
		}
		release()
		synctest.Wait()
		for _, c := range calls {
			equal(t, "entries", c.entries, want)
		}
	})
}

func TestOneCallersCancellationFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := scheduled(t, 1)
		pool := newPool(1, 100)
		txs, want := eligible(5)
		release := occupy(client)
		ownerCtx, cancelOwner := context.WithCancel(client)
		waiterCtx, cancelWaiter := context.WithCancel(client)
		owner, waiter, patient := start(ownerCtx, pool, txs), start(waiterCtx, pool, txs), start(client, pool, txs)
		cancelWaiter()
		synctest.Wait()
		equal(t, "errors", []error{owner.err, waiter.err}, []error{nil, context.Canceled})
		cancelOwner()
		synctest.Wait()
		release()
		synctest.Wait()
		equal(t, "errors", []error{owner.err, patient.err}, []error{context.Canceled, nil})
		equal(t, "entries", patient.entries, want)
	})
}

func TestBigJobGivesWayAfterOneTurn(t *testing.T) {
	many, _ := eligible(turnCost)
	wide := newTx(slices.Repeat([]input{p2wpkh(named())}, 2*turnCost), taproot([32]byte{}))
	w, paid := newWallet("shop"), newTarget()
	for k := range uint32(turnCost) {
		w.pay(&paid, Match{K: k})
	}
	keys := []*ScanKey{w.key(t, NewPool())}
	for name, job := range map[string]func(context.Context, *Pool){
		"many transactions": func(ctx context.Context, p *Pool) { must(p.Entries(ctx, many)) },
		"many inputs":       func(ctx context.Context, p *Pool) { must(p.Entries(ctx, []record.Tx{wide})) },
		"many matches":      func(ctx context.Context, p *Pool) { must(p.Scan(ctx, []Target{paid}, keys)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			client := scheduled(t, 1)
			pool, done := newPool(1, 1000), make(chan bool, 1)
			release := occupy(client)
			go func() { job(client, pool); done <- true }()
			synctest.Wait()
			release()
			release = occupy(client)
			if synctest.Wait(); len(done) > 0 {
				t.Errorf("%s: the job kept its worker to the end", name)
			}
			release()
			<-done
		})
	}
}

func TestOverlappingCallsAgreeWhileTheCacheTurnsOver(t *testing.T) {
	pool := newPool(3, 8)
	txs, want := eligible(40)
	var wg sync.WaitGroup
	for i := range 16 {
		entries := []func(context.Context, []record.Tx) ([]Entry, error){pool.Entries, pool.EntriesOnce}[i%4/3]
		wg.Go(func() {
			if got, err := entries(t.Context(), txs[i:i+25]); err != nil || !slices.Equal(got, want[i:i+25]) {
				t.Errorf("call %d got %x and error %v", i, got, err)
			}
		})
	}
	wg.Wait()
}
