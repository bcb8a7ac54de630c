package main

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sys/unix"
)

var indexed = slices.Concat(fixture, []string{"--addressindex"})

// backlog feeds blocks that the index must then build from, and returns the publisher's seconds of CPU for that.
func (t *trial) backlog(r *region, blocks int, next func() *block) float64 {
	t.check(r.publisher.RPC.Call(t.ctx, nil, "holdindex"))
	for range blocks - 1 {
		t.feed(r, next())
	}
	r.gateway.AwaitBlock(t, t.feed(r, next()))
	return t.cpuOver(func() {
		t.check(r.publisher.RPC.Call(t.ctx, nil, "releaseindex"))
		// It is done once it has the last block and has then been idle, so its compactions count too.
		const pause = 200 * time.Millisecond
		busy := func() bool { return t.cpuOver(func() { time.Sleep(pause) }, r.publisher.Process) > pause.Seconds()/10 }
		for busy() || r.publisher.Metric(t, "satcast_address_index_height") < float64(r.height) || busy() {
			t.check(t.ctx.Err())
		}
	}, r.publisher.Process)
}

// indexBuild counts all of the publisher's work, which starts with decoding the block.
func indexBuild(t *trial) float64 {
	b, blocks := t.fullBlock(), t.capped(100)
	var raw bytes.Buffer
	t.check(b.msg.Serialize(&raw))
	ownCPU := func() time.Duration {
		var used unix.Timespec
		t.check(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used))
		return time.Duration(used.Nano())
	}
	return t.ratio("ms of CPU a block", contender{"indexing", func() float64 {
		return t.apart(func(t *trial) float64 { // the fixture's heap grows with its blocks, as no real source's does
			r := t.startRegion(1, indexed...)
			return t.backlog(r, blocks, func() *block { return t.varied(b, r.height) }) * 1000 / float64(blocks)
		})
	}}, contender{"decoding", func() float64 {
		before := ownCPU()
		for range blocks {
			t.check(new(wire.MsgBlock).Deserialize(bytes.NewReader(raw.Bytes())))
		}
		return (ownCPU() - before).Seconds() * 1000 / float64(blocks)
	}})
}

func indexSize(t *trial) float64 {
	b := t.fullBlock()
	unique := &block{msg: *b.msg.Copy(), prevouts: slices.Clone(b.prevouts)}
	scripts := madeUp(0, len(t.scripts(b)))
	for i := range unique.prevouts {
		unique.prevouts[i].Script, scripts = hex.EncodeToString(scripts[0]), scripts[1:]
	}
	for _, tx := range unique.msg.Transactions {
		for _, out := range tx.TxOut {
			out.PkScript, scripts = scripts[0], scripts[1:]
		}
	}
	t.note("if no script came twice: %.3g bytes", t.sizeOfIndex(unique))
	return t.sizeOfIndex(b)
}

// sizeOfIndex returns the bytes for each input and output of many blocks like one.
func (t *trial) sizeOfIndex(b *block) float64 {
	return t.apart(func(t *trial) float64 {
		r, blocks := t.startRegion(1, indexed...), t.capped(200)
		t.backlog(r, blocks, func() *block { return t.varied(b, r.height) })
		r.publisher.Stop(t)
		dir := filepath.Join(r.dataDir, "mainnet", "addressindex")
		options := &pebble.Options{DisableWAL: true, ErrorIfNotExists: true, Logger: pebbleLog{t}}
		options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone }) // as the publisher has it
		db, err := pebble.Open(dir, options)
		t.check(err)
		t.check(errors.Join(db.Compact(t.ctx, nil, []byte{0xff}, false), db.Close()))
		files, err := os.ReadDir(dir)
		t.check(err)
		var size int64
		for _, file := range files {
			info, err := file.Info()
			t.check(err)
			size += info.Size()
		}
		return float64(size) / float64(blocks*len(t.scripts(b)))
	})
}

type pebbleLog struct{ *trial }

func (pebbleLog) Infof(string, ...any) {}
