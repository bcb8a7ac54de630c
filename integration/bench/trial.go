package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"testing"
)

// trial is one row's run. It stands in for a test, so that the tests' helpers can start processes and
// clients for it. Only its own goroutine may use it.
type trial struct {
	testing.TB // nil: the helpers need only the methods below
	options
	name     string
	notes    io.Writer
	ctx      context.Context
	cancel   context.CancelFunc
	cleanups []func()
	err      error
	// latest is the last ratio that was taken, and extras the figures that the row gives beside its own.
	latest  figure
	extras  []result
	skipped bool
}

// attempt runs work, then its clean-ups, and returns what went wrong in either.
func attempt(o options, name string, notes io.Writer, work func(*trial)) error {
	return begin(o, name, notes, work).end()
}

// begin runs work, and leaves what it has started running.
func begin(o options, name string, notes io.Writer, work func(*trial)) *trial {
	t := &trial{options: o, name: name, notes: notes}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	untilFatal(func() { work(t) })
	return t
}

func (t *trial) end() error {
	t.cancel()
	for len(t.cleanups) > 0 {
		last := t.cleanups[len(t.cleanups)-1]
		t.cleanups = t.cleanups[:len(t.cleanups)-1]
		untilFatal(last)
	}
	return t.err
}

// untilFatal gives f a goroutine for Fatal to end.
func untilFatal(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

// apart runs work in a trial of its own, whose processes end with it.
func (t *trial) apart(work func(*trial) float64) (value float64) {
	t.check(attempt(t.options, t.name, t.notes, func(inner *trial) { value = work(inner) }))
	return value
}

// scaled returns a size that follows --scale.
func (t *trial) scaled(usual int) int { return max(2, int(float64(usual)*t.scale)) }

// capped returns a size that shrinks with --scale, but never grows, such as a block's.
func (t *trial) capped(usual int) int { return min(usual, t.scaled(usual)) }

func (t *trial) note(format string, args ...any) {
	fmt.Fprintf(t.notes, "  %s: %s\n", t.name, fmt.Sprintf(format, args...))
}

// require notes a figure, which fails the row unless it is ok.
func (t *trial) require(ok bool, format string, args ...any) {
	if t.note(format, args...); !ok {
		t.Errorf(format, args...)
	}
}

// skip ends a row that this machine cannot run, with no result. Skip, which a helper may call half-way, is a failure.
func (t *trial) skip(why string) {
	t.note("skipped: %s", why)
	t.skipped = true
	runtime.Goexit()
}

func (t *trial) check(err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) Helper()                         {}
func (t *trial) Context() context.Context        { return t.ctx }
func (t *trial) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }
func (t *trial) Failed() bool                    { return t.err != nil }
func (t *trial) Logf(format string, args ...any) { t.note(format, args...) }
func (t *trial) Fatal(args ...any)               { t.Fatalf("%s", fmt.Sprint(args...)) }

func (t *trial) Skip(args ...any) { t.Fatal(args...) }

func (t *trial) Errorf(format string, args ...any) {
	t.err = errors.Join(t.err, fmt.Errorf(format, args...))
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *trial) TempDir() string {
	dir, err := os.MkdirTemp("", "satcast-bench-")
	t.check(err)
	t.Cleanup(func() { t.check(os.RemoveAll(dir)) })
	return dir
}
