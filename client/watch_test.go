package client

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// watching is a Watch whose first connection has synced an empty set.
type watching struct {
	*Watch
	*call
	gateway *gateway
	events  reader[Event]
}

func startWatch(t *testing.T, options WatchOptions) *watching {
	g := startGateway(t)
	w := &watching{Watch: g.client(t, func(c *Config) { c.MaxThrottled = 3 }).Watch(options), gateway: g}
	w.events, w.call = read(t, w.Events), g.accept(t)
	expect(w.events, &Synced{})
	return w
}

// reconnect shows what the mirror holds: exactly these controls must restore it.
func (w *watching) reconnect(controls ...proto.Message) {
	w.t.Helper()
	w.end <- nil
	w.call = w.gateway.accept(w.t)
	for _, control := range controls {
		w.apply(control)
	}
	w.apply(&pb.SetCursor{Cursor: at(head).message()}, &pb.CursorAccepted{})
	expect(w.events, &Resumed{From: *at(head)}, &Synced{})
}

func (w *watching) add(item Item, control proto.Message) {
	w.t.Helper()
	check(w.t, w.Add(item))
	w.apply(control)
	expect(w.events, &Synced{})
}

func window(start uint32) (Descriptor, *pb.AddDescriptor) {
	return Descriptor{"d", start, 5}, &pb.AddDescriptor{Descriptor_: "d", Start: start, GapLimit: 5}
}

func TestALargeSetIsRestoredInChunks(t *testing.T) {
	g := startGateway(t)
	w, missing := g.client(t).Watch(WatchOptions{}), map[Hash]bool{}
	for n := range uint32(2*chunkSize + 1) {
		check(t, w.Add(script(n)))
		missing[hash(n)] = true
	}
	events, c := read(t, w.Events), g.accept(t)
	for range 3 {
		control := take(t, c.controls)
		for _, h := range control.GetAddScripts().GetScripthashes() {
			delete(missing, Hash(h))
		}
		c.ack(control.RequestId)
	}
	expect(events, &Synced{})
	same(t, len(missing), 0)
}

func TestAThrottledAddIsSentAgainAsTheMirrorThenStands(t *testing.T) {
	w := startWatch(t, WatchOptions{})
	check(t, w.Add(script(1), script(2)))
	first := take(t, w.controls)
	check(t, w.Remove(script(1)))
	check(t, w.Add(Script{Hash: script(2).Hash, MinAmount: 7}))
	w.refuse(first.RequestId, throttled)
	again := &pb.AddScripts{Scripthashes: [][]byte{raw(2)}, MinValues: []uint64{7}}
	w.apply(again)
	expect(w.events, &Synced{})
	w.reconnect(again)
}

func TestASpentBudgetReachesTheCallerAndAReconnectRenewsIt(t *testing.T) {
	w := startWatch(t, WatchOptions{})
	check(t, w.Add(script(1)))
	w.refuse(w.expect(addScript(1)), throttled)
	w.refuse(w.expect(addScript(1)), throttled)
	w.expect(addScript(1))
	w.end <- nil
	w.call = w.gateway.accept(t)
	for range 3 {
		w.refuse(w.expect(addScript(1)), throttled)
	}
	w.apply(&pb.SetCursor{Cursor: at(head).message()}, &pb.CursorAccepted{})
	expect(w.events, &Resumed{From: *at(head)})
	r := refusal(t, w.events.next())
	same(t, []any{r.Reason, r.Items}, []any{ReasonRateLimited, []Item{script(1)}})
	expect(w.events, &Synced{})
	w.reconnect()
}

func TestARefusalDropsOnlyTheNewItems(t *testing.T) {
	w := startWatch(t, WatchOptions{})
	w.add(script(1), addScript(1))
	check(t, w.Add(Script{Hash: script(1).Hash, MinAmount: 7}, script(2)))
	w.refuse(take(t, w.controls).RequestId, overQuota)
	expect(w.events, &Refusal{Reason: ReasonQuotaExceeded, Detail: "no", Items: []Item{script(2)}, Required: 1, Held: 2, Limit: 3, what: "a request"}, &Synced{})
	w.reconnect(&pb.AddScripts{Scripthashes: [][]byte{raw(1)}, MinValues: []uint64{7}})
}

func TestSkippedItemsAreARefusal(t *testing.T) {
	w := startWatch(t, WatchOptions{})
	check(t, w.Add(Prefix{Bits: 4}))
	w.send(&pb.Ack{RequestId: take(t, w.controls).RequestId, Applied: true, Skipped: 1, Error: "too short"})
	same(t, refusal(t, w.events.next()).Error(), "the server refused 1 item (malformed): too short")
}

func TestARefusedSlideFallsBack(t *testing.T) {
	w := startWatch(t, WatchOptions{})
	_, kept := window(0)
	w.add(window(0))
	slide := func(start uint32) *pb.AddDescriptor {
		item, control := window(start)
		check(t, w.Add(item))
		return control
	}
	refused := func(start uint32) {
		item, control := window(start)
		w.refuse(w.expect(control), overQuota)
		same(t, refusal(t, w.events.next()).Items, []Item{item})
	}

	// To the window that the server has, past one that was refused while the next was waiting.
	id := w.expect(slide(1))
	slide(2)
	w.refuse(id, overQuota)
	refused(2)
	expect(w.events, &Synced{})
	w.reconnect(kept)

	// To one that was never sent.
	check(t, w.Add(script(1)))
	id = w.expect(addScript(1))
	kept = slide(3)
	slide(4)
	w.ack(id)
	refused(4)
	w.apply(kept)
	expect(w.events, &Synced{})
	w.reconnect(addScript(1), kept)

	// To one that was acknowledged while two more were waiting.
	kept = slide(5)
	id = w.expect(kept)
	slide(6)
	slide(7)
	w.ack(id)
	refused(7)
	refused(6)
	expect(w.events, &Synced{})
	w.reconnect(addScript(1), kept)
}

func TestARescansMatchDoesNotMoveTheCursor(t *testing.T) {
	w := startWatch(t, WatchOptions{Categories: CategoryChain})
	check(t, w.Rescan(1, 9))
	w.apply(&pb.RescanBlocks{FromHeight: 1, ToHeight: 9}, &pb.RescanAccepted{})
	w.sendAt(&Cursor{Height: 5, InstanceID: 10, BlockHash: hash(5)}, &pb.TxidMatched{Txid: raw(1), Confirmed: true, Height: 5})
	w.block(head + 1)
	// From the match's cursor, a Gap would come between them.
	expect(w.events, &TxMatched{Match: Match{Txid: hash(1), Confirmed: true, Height: 5, BlockHash: hash(5)}}, connected(head+1))
}

func TestNoCursorIsStoredDuringARescan(t *testing.T) {
	file := CursorFile(filepath.Join(t.TempDir(), "cursor"))
	w := startWatch(t, WatchOptions{Categories: CategoryChain, Store: file})
	// stored reads two blocks, since a cursor is saved when the loop asks for the event after its own.
	stored := func(height uint32) *Cursor {
		w.block(height)
		w.block(height + 1)
		expect(w.events, connected(height), connected(height+1))
		cursor, err := file.Load(t.Context())
		check(t, err)
		return cursor
	}
	check(t, w.Rescan(1, 9))
	w.apply(&pb.RescanBlocks{FromHeight: 1, ToHeight: 9}, &pb.RescanAccepted{})
	same(t, stored(head+1), (*Cursor)(nil))
	w.send(&pb.RescanComplete{FromHeight: 1, ToHeight: 9})
	expect(w.events, &RescanEnded{From: 1, To: 9})
	same(t, stored(head+3).Height >= head+3, true)
}

func TestWhatTheServerEndsLeavesTheMirror(t *testing.T) {
	w := startWatch(t, WatchOptions{})
	alarm := func(depth uint32) (Item, *pb.AddTransactions) {
		return DepthAlarm{hash(1), depth}, &pb.AddTransactions{Txids: [][]byte{raw(1)}, MinDepths: []uint32{depth}}
	}
	w.add(alarm(2))
	w.add(alarm(6))
	w.add(Transaction{hash(1), 3}, &pb.AddTransactions{Txids: [][]byte{raw(1)}, AutoCloseDepth: 3})
	w.send(&pb.TxidDepthReached{Txid: raw(1), Depth: 2, Height: 9}, &pb.TxidFinalized{Txid: raw(1), Depth: 3, Height: 9})
	expect(w.events, &DepthReached{Txid: hash(1), Depth: 2, Height: 9}, &TxFinalized{Txid: hash(1), Depth: 3, Height: 9})
	_, left := alarm(6)
	w.reconnect(left)
}

func TestTheCursorIsFrozenUntilTheReplayAndThenMovesForward(t *testing.T) {
	g := startGateway(t)
	w := g.client(t).Watch(WatchOptions{Categories: CategoryChain, From: at(5)})
	events, c := read(t, w.Events), g.accept(t)
	// after sends a match with a cursor, and returns the stream's.
	after := func(cursor Cursor) Cursor {
		c.sendAt(&cursor, &pb.TxidMatched{Txid: raw(1)})
		expect(events, &TxMatched{Match: Match{Txid: hash(1)}})
		now, _ := w.Cursor()
		return now
	}
	expect(events, &Resumed{From: *at(5)}, &Synced{})
	resume := &pb.SetCursor{Cursor: at(5).message()}
	c.block(head + 1)
	same(t, after(*at(head + 1)), *at(5))
	for _, reason := range []pb.CursorRejected_Reason{pb.CursorRejected_RATE_LIMITED, pb.CursorRejected_CONCURRENT_REANCHOR} {
		c.refuse(c.expect(resume), &pb.CursorRejected{Reason: reason})
	}
	c.apply(resume, &pb.CursorAccepted{})
	c.block(6)
	expect(events, connected(6))

	fork, restarted := Cursor{Height: 3, MempoolSeq: 50, InstanceID: 9}, Cursor{Height: 2, InstanceID: 1}
	same(t, []Cursor{after(*at(4)), after(fork), after(restarted)}, []Cursor{*at(6), fork, restarted})
}

func TestARefusedCursorReachesTheCaller(t *testing.T) {
	g := startGateway(t)
	events, c := read(t, g.client(t).Watch(WatchOptions{Categories: CategoryChain, From: at(5)}).Events), g.accept(t)
	c.refuse(take(t, c.controls).RequestId, &pb.CursorRejected{Reason: pb.CursorRejected_UNKNOWN_BLOCK})
	c.block(head + 1)
	expect(events, &Resumed{From: *at(5)}, &Synced{}, &Refusal{Reason: ReasonUnknownBlock, Detail: "no", what: "the cursor"}, connected(head+1))
}

func TestRescans(t *testing.T) {
	w, blocks := startWatch(t, WatchOptions{}), &pb.RescanBlocks{FromHeight: 1, ToHeight: 9}
	check(t, w.Add(script(1)))
	check(t, w.Rescan(1, 9))
	same(t, w.Rescan(1, 9) != nil, true)
	w.apply(addScript(1))
	w.refuse(w.expect(blocks), &pb.RescanRejected{Reason: pb.RescanRejected_RATE_LIMITED})
	w.apply(blocks, &pb.RescanAccepted{})
	w.send(&pb.RescanComplete{FromHeight: 1, ToHeight: 8, Matches: 2})
	expect(w.events, &Synced{}, &RescanEnded{From: 1, To: 8, Matches: 2})

	check(t, w.Rescan(1, 9))
	w.refuse(w.expect(blocks), &pb.RescanRejected{Reason: pb.RescanRejected_INVALID_RANGE})
	same(t, refusal(t, w.events.next().(*RescanEnded).Err).Reason, Reason("invalid_range"))

	// One that is cut off is reported, and not sent again.
	check(t, w.Rescan(1, 9))
	w.apply(blocks, &pb.RescanAccepted{})
	w.end <- nil
	expect(w.events, &RescanEnded{From: 1, To: 9, Err: errEnded})
	w.reconnect(addScript(1))
	w.add(script(2), addScript(2))
}

func TestLoaderAndReload(t *testing.T) {
	loads, errDown := make(chan func() ([]Item, error), 2), errors.New("the database is down")
	answer := func(items []Item, err error) { loads <- func() ([]Item, error) { return items, err } }
	returns := func(items ...Item) { answer(items, nil) }
	fails := func() { answer(nil, errDown) }
	fails()
	returns()
	w := startWatch(t, WatchOptions{Load: func(ctx context.Context) ([]Item, error) {
		select {
		case load := <-loads:
			return load()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}})
	whole := func(n uint32) *pb.SetWatchSet {
		return &pb.SetWatchSet{Categories: uint32(CategoryChain | CategoryHeartbeat), Scripthashes: [][]byte{raw(n)}, MinValues: []uint64{0}}
	}
	remove := func(n uint32) *pb.RemoveScripts { return &pb.RemoveScripts{Scripthashes: [][]byte{raw(n)}} }
	w.add(script(1), addScript(1))

	fails()
	check(t, w.Reload())
	same(t, errors.Is(w.events.next().(*Reloaded).Err, errDown), true)

	returns(script(2))
	check(t, w.Reload())
	w.refuse(w.expect(whole(2)), &pb.WatchSetRejected{Reason: pb.WatchSetRejected_QUOTA_EXCEEDED})
	same(t, refusal(t, w.events.next().(*Reloaded).Err).Reason, ReasonQuotaExceeded)
	check(t, w.Remove(script(1)))
	w.apply(remove(1))
	expect(w.events, &Synced{})

	// Edits stand that are made while the loader runs, or while its set is on the way.
	loads <- func() ([]Item, error) { return []Item{script(2)}, errors.Join(w.Remove(script(2)), w.Add(script(3))) }
	check(t, w.Reload())
	id := w.expect(whole(3))
	check(t, errors.Join(w.Remove(script(3)), w.Add(script(4))))
	w.ack(id, &pb.WatchSetAccepted{Added: 1, Removed: 2, Unchanged: 3})
	w.apply(remove(3))
	w.apply(addScript(4))
	expect(w.events, &Reloaded{Added: 1, Removed: 2, Unchanged: 3}, &Synced{})

	returns(script(5))
	w.reconnect(addScript(5))
}
