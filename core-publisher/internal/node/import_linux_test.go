package node_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

type channelSink chan source.Step

func (s channelSink) Offer(step source.Step)         { s <- step }
func (s channelSink) Pace(ctx context.Context) error { return ctx.Err() }

func TestImportFromAPipe(t *testing.T) {
	r, blocks := newRig(t, t.TempDir()), framedChain(t, 3)
	steps := make(channelSink, len(blocks))
	r.Attach(steps)
	path := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(path, 0o600))
	start := func() (stop context.CancelFunc, done <-chan error) {
		ctx, stop := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- r.Import(ctx, path) }()
		return stop, result
	}
	write := func(parts ...[]byte) *os.File {
		pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
		check(t, err)
		check(t, errOf(pipe.Write(slices.Concat(parts...))))
		return pipe
	}

	stop, done := start()
	stop()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatalf("stopping before a writer came gave %v", err)
	}

	stop, done = start()
	pipe := write(blocks[0], blocks[1][:20])
	<-steps // a whole block does not wait for the next
	stop()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatalf("stopping with a silent writer gave %v", err)
	}
	check(t, pipe.Close())

	stop, done = start()
	defer stop()
	check(t, write(blocks...).Close())
	if err := <-done; err != nil || r.Tip().Height != 3 {
		t.Fatalf("got %v at height %d", err, r.Tip().Height)
	}
}
