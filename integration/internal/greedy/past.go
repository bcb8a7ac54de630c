package greedy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// BusyScript is what Plan.BusyBlock pays.
func BusyScript() regtest.Address { return regtest.NamedAddress("busy") }

// holdRescans starts as many as a gateway runs at once, and reads each slowly.
func (a *actor) holdRescans(ctx context.Context) {
	script := BusyScript().ScriptHash()
	frames := slices.Concat(
		control(&pb.AddScripts{Scripthashes: [][]byte{script[:]}}, 0),
		control(&pb.RescanBlocks{FromHeight: a.BusyBlock, ToHeight: a.BusyBlock}, 0),
	)
	a.persist(ctx, a.scaled(64), func(ctx context.Context) error {
		c, _, err := a.watch(ctx, narrowWindow, bytes.NewReader(frames))
		if err != nil {
			return err
		}
		c.slowDown(ctx)
		return a.rescan(c)
	})
}

// rescanEveryPrefix watches all the prefixes of 8 to 16 bits, and rescans the wide block again and again.
func (a *actor) rescanEveryPrefix(ctx context.Context) {
	add := &pb.AddScriptPrefixes{}
	for bits := 8; bits <= 16; bits++ {
		for i := range min(1<<bits, max(256, a.scaled(1<<bits))) {
			prefix := binary.BigEndian.AppendUint16(nil, uint16(i<<(16-bits)))
			add.Prefixes = append(add.Prefixes, &pb.ScriptPrefix{Prefix: prefix[:(bits+7)/8], Bits: uint32(bits)})
		}
	}
	watches, again := control(add, 0), control(&pb.RescanBlocks{FromHeight: a.WideBlock, ToHeight: a.WideBlock}, 0)
	a.persist(ctx, 1, func(ctx context.Context) error {
		rescans, ask := io.Pipe()
		context.AfterFunc(ctx, func() { ask.Close() })
		c, u, err := a.watch(ctx, wideWindow, io.MultiReader(bytes.NewReader(watches), rescans))
		if err != nil {
			return err
		}
		context.AfterFunc(u.life, func() { ask.Close() })
		for {
			if _, err := ask.Write(again); err != nil {
				return c.drain()
			}
			if err := a.rescan(c); err != nil {
				return err
			}
		}
	})
}

// rescan reads one to its end.
func (a *actor) rescan(c *call) error {
	var e *pb.NodeEvent
	var err error
	for err == nil && e.GetRescanResult() == nil {
		e, err = c.answer()
	}
	if err != nil {
		return err
	}
	if rejected := e.GetRescanResult().GetRejected(); rejected != nil {
		return fmt.Errorf("the rescan was refused as %s", rejected.Reason)
	}
	a.act()
	defer a.hold()()
	for err == nil && e.GetRescanComplete() == nil {
		e, err = c.answer()
	}
	return err
}

// lag queues adds behind answers that it does not read. After Resume it reads slowly, so that each add
// applies from a place that the shard passed long ago.
func (a *actor) lag(ctx context.Context) {
	var frames []byte
	scripts := madeUp(a.scaled(20_000))
	for i := range scripts {
		frames = append(frames, control(&pb.AddScripts{Scripthashes: scripts[i : i+1]}, uint64(i+1))...)
	}
	a.persist(ctx, 1, func(ctx context.Context) error {
		c, u, err := a.watch(ctx, narrowWindow, bytes.NewReader(frames))
		if err != nil {
			return err
		}
		if !u.await() {
			return c.drain()
		}
		a.update(func(t *Tally) { t.Stalled = true })
		select {
		case <-a.resume:
		case <-ctx.Done():
			return nil
		}
		a.update(func(t *Tally) { t.Stalled, t.Acts = false, t.Acts+1 })
		defer a.hold()()
		c.slowDown(ctx)
		var e *pb.NodeEvent
		for err == nil && e.GetAck().GetRequestId() != uint64(len(scripts)) {
			e, err = c.answer()
		}
		return err
	})
}

// slowDown has a call that has not been read yet be read at 1 KB a second.
func (c *call) slowDown(ctx context.Context) { c.replies = bufio.NewReader(slow{ctx, c.response.Body}) }

type slow struct {
	ctx context.Context
	r   io.Reader
}

func (s slow) Read(p []byte) (int, error) {
	n, err := s.r.Read(p[:min(len(p), narrowWindow/2)])
	pause(s.ctx, time.Duration(n)*time.Millisecond)
	return n, err
}
