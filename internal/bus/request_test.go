package bus_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	testWorkers = 2
	// probeHeight asks only whether the method is served yet.
	probeHeight = 1<<32 - 1
)

// serve answers bus.Hashes with what answer makes of from_height.
func serve(t *testing.T, b *bustest.Bus, answer func(context.Context, uint32) ([]byte, error)) {
	bustest.Go(t, func(ctx context.Context) {
		err := bus.Hashes.Serve(ctx, b.Conn, testWorkers, func(ctx context.Context, req *clusterv1.HashesRequest) (*clusterv1.HashesReply, error) {
			if req.FromHeight == probeHeight {
				return &clusterv1.HashesReply{}, nil
			}
			data, err := answer(ctx, req.FromHeight)
			return &clusterv1.HashesReply{Hashes: data}, err
		})
		if err != nil {
			t.Error(err)
		}
	})
	bustest.Await(t, "the method", func() bool { _, err := ask(t, b.Conn, probeHeight); return err == nil })
}

func ask(t *testing.T, c *bus.Conn, n uint32) ([]byte, error) {
	reply, err := bus.Hashes.Call(t.Context(), c, &clusterv1.HashesRequest{FromHeight: n})
	return reply.GetHashes(), err
}

func TestConcurrentRepliesOfAnySize(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	var busy atomic.Int32
	serve(t, b, func(_ context.Context, size uint32) ([]byte, error) {
		defer busy.Add(-1)
		if busy.Add(1) > testWorkers {
			t.Error("more requests at once than workers")
		}
		return bigTx(int(size)).Raw, nil
	})
	conn := dial(t, b.Server.Addr(), "")
	var wg sync.WaitGroup
	for _, size := range []uint32{0, 1, megabyte + 2, megabyte + 3, 2*megabyte + 4} {
		wg.Go(func() {
			if got, err := ask(t, conn, size); err != nil || !bytes.Equal(got, bigTx(int(size)).Raw) {
				t.Errorf("asked for %d bytes, got %d others: %v", size, len(got), err)
			}
		})
	}
	wg.Wait()
}

func TestFailureIsNeverAnEmptyReply(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	if _, err := ask(t, b.Conn, 0); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("with no publisher: %v", err)
	}
	failures := []error{fmt.Errorf("height 5: %w", bus.ErrNotFound), errors.New("the disk failed"), errors.New("")}
	serve(t, b, func(_ context.Context, i uint32) ([]byte, error) { return nil, failures[i] })
	if _, err := ask(t, b.Conn, 0); !errors.Is(err, bus.ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
	for i := uint32(1); i < 3; i++ {
		if _, err := ask(t, b.Conn, i); err == nil || errors.Is(err, bus.ErrNotFound) || !strings.HasSuffix(err.Error(), failures[i].Error()) {
			t.Errorf("got %v, want %q", err, failures[i])
		}
	}
}

func TestBrokenConnectionIsNoCancellation(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	conn, link := dialThroughProxy(t, b)
	serve(t, b, func(ctx context.Context, _ uint32) ([]byte, error) {
		link.cut()
		<-ctx.Done()
		return nil, ctx.Err()
	})
	_, err := ask(t, conn, 0)
	if err == nil || errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "broke") {
		t.Fatalf("got %v", err)
	}
}

func TestRequestsThatNobodyWaitsForAreDropped(t *testing.T) {
	t.Parallel()
	const blocker, late, cancelled, wanted = 0, 1, 2, 3
	b := bustest.Start(t, megabyte)
	begun, unblock := make(chan uint32, 10), make(chan struct{})
	serve(t, b, func(ctx context.Context, n uint32) ([]byte, error) {
		begun <- n
		select {
		case <-unblock:
		case <-ctx.Done():
		}
		return nil, nil
	})
	var calls sync.WaitGroup
	for range testWorkers {
		calls.Go(func() { _, _ = ask(t, b.Conn, blocker) })
		bustest.Receive(t, begun)
	}

	// This caller's link breaks before its deadline, so it cannot say that it has left.
	conn, link := dialThroughProxy(t, b)
	nc, err := nats.Connect(b.Server.Addr().String())
	bustest.Check(t, err)
	defer nc.Close()
	sent, err := nc.SubscribeSync("satcast.v1.history.hashes")
	bustest.Check(t, errors.Join(err, nc.Flush()))
	send := func(ctx context.Context, conn *bus.Conn, n uint32) {
		calls.Go(func() { _, _ = bus.Hashes.Call(ctx, conn, &clusterv1.HashesRequest{FromHeight: n}) })
		_, err := sent.NextMsgWithContext(t.Context())
		bustest.Check(t, err)
	}
	deadline, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	send(deadline, conn, late)
	pastDeadline := time.After(2 * time.Second)
	link.silent.Store(true)
	link.cut()
	leaving, leave := context.WithCancel(t.Context())
	send(leaving, b.Conn, cancelled)
	leave()
	<-pastDeadline

	close(unblock)
	calls.Wait()
	_, err = ask(t, b.Conn, wanted)
	bustest.Check(t, err)
	if n := <-begun; n != wanted || len(begun) > 0 {
		t.Errorf("request %d was worked on, and %d more", n, len(begun))
	}
}

func TestAbandonedCallsLeaveTheLinkToOthers(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	block := make([]byte, 2*megabyte)
	serve(t, b, func(context.Context, uint32) ([]byte, error) { return block, nil })
	conn, link := dialThroughProxy(t, b)
	link.bytesPerSecond.Store(50 * megabit)
	for range 4 {
		ctx, cancel := context.WithCancel(t.Context())
		var call sync.WaitGroup
		before := link.carried.Load()
		call.Go(func() { _, _ = bus.Hashes.Call(ctx, conn, &clusterv1.HashesRequest{}) })
		bustest.Await(t, "a part of the reply", func() bool { return link.carried.Load() > before+megabyte/2 })
		cancel()
		call.Wait()
	}
	if got, err := ask(t, conn, 0); err != nil || len(got) != len(block) {
		t.Errorf("got %d bytes: %v", len(got), err)
	}
}

func TestTopicKeepsOrderAndSkipsRubbish(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	listener, err := bus.Reports("a").Listen(b.Conn)
	bustest.Check(t, err)
	reports := make(chan *clusterv1.Report)
	bustest.Go(t, func(ctx context.Context) {
		listener.Run(ctx, func(r *clusterv1.Report) { bustest.Send(ctx, reports, r) })
	})
	exchange := func() {
		bus.Reports("b").Send(b.Conn, &clusterv1.Report{Number: 1000})
		for n := range uint64(100) {
			bus.Reports("a").Send(b.Conn, &clusterv1.Report{Number: n + 1})
		}
		for n := range uint64(100) {
			if got := bustest.Receive(t, reports); got.Number != n+1 {
				t.Fatalf("got report %d, want %d", got.Number, n+1)
			}
		}
	}
	exchange()

	nc, err := nats.Connect(b.Server.Addr().String())
	bustest.Check(t, err)
	defer nc.Close()
	bustest.Check(t, nc.PublishMsg(bus.NewMsg("satcast.v1.region.gateway.a", []byte{0xff})))
	bustest.Check(t, nc.Flush())
	exchange()
}
