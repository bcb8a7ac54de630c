package tweakindex_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/core-publisher/internal/history"
	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/core-publisher/internal/tweakindex"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/logtest"
	pb "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

var (
	miner = regtest.NamedAddress("miner")
	check = bustest.Check
)

// rig is an index of a real node, served over a real bus.
type rig struct {
	t     *testing.T
	dir   string
	node  *node.Node
	conn  *bus.Conn
	log   logtest.Log
	paid  map[chain.BlockRef][]byte // the row of each block that has entries
	reads atomic.Int64
	// beforeRead runs as the index reads a block, and may fail the read.
	beforeRead atomic.Pointer[func(context.Context, chain.BlockRef) error]

	// start sets these.
	index   *tweakindex.Index
	metrics *prometheus.Registry
	stop    func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir(), conn: bustest.Start(t, 1<<20).Conn, paid: map[chain.BlockRef][]byte{}}
	r.newNode()
	return r
}

// newNode opens an empty node, on which a reward can be spent in the next block.
func (r *rig) newNode() {
	cfg := nodetest.Config(r.t.TempDir())
	cfg.Params = new(*cfg.Params)
	cfg.Params.CoinbaseMaturity = 1
	r.node, _ = nodetest.Open(r.t, cfg)
}

type hooked struct {
	source.History
	rig *rig
}

func (h hooked) Block(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	h.rig.reads.Add(1)
	if hook := h.rig.beforeRead.Load(); hook != nil {
		if err := (*hook)(ctx, ref); err != nil {
			return nil, err
		}
	}
	return h.History.Block(ctx, ref)
}

type discard struct{}

func (discard) Offer(source.Step)          {}
func (discard) Pace(context.Context) error { return nil }

func (r *rig) start(patience time.Duration) {
	r.metrics = prometheus.NewRegistry()
	r.reads.Store(0)
	x, err := tweakindex.Open(tweakindex.Config{
		Dir: r.dir, Network: chain.Regtest, Source: hooked{r.node, r}, Curve: bip352.NewPool(), Log: r.log.Logger(), Metrics: r.metrics,
	})
	check(r.t, err)
	x.SetPatience(patience)
	x.Watch(r.node).Attach(discard{})
	service := &history.Service{Source: r.node, Tweaks: x}
	stopIndex := bustest.Go(r.t, x.Run)
	stopService := bustest.Go(r.t, func(ctx context.Context) {
		if err := service.Serve(ctx, r.conn); err != nil {
			r.t.Error(err)
		}
	})
	r.index, r.stop = x, func() { stopService(); stopIndex(); check(r.t, x.Close()) }
	r.t.Cleanup(r.stop)
	bustest.Await(r.t, "the service", func() bool {
		_, tweaks := bus.Tweaks.Call(r.t.Context(), r.conn, &pb.TweaksRequest{})
		_, unspent := bus.Unspent.Call(r.t.Context(), r.conn, &pb.UnspentRequest{})
		return unspent == nil && strings.Contains(tweaks.Error(), "hash length")
	})
}

// holdAt stops the index as it is about to read a height. held is closed once it has.
func (r *rig) holdAt(height uint32) (held <-chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	r.beforeRead.Store(new(func(ctx context.Context, ref chain.BlockRef) error {
		if ref.Height == height {
			r.beforeRead.Store(nil)
			close(reached)
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}))
	return reached, func() { close(released) }
}

// child makes a block with a time at which btcd verifies witnesses.
func (r *rig) child(parent chain.BlockRef, txs ...*regtest.Tx) *wire.MsgBlock {
	block, err := regtest.NewBlock(parent, time.Unix(1_700_000_000+int64(parent.Height), 0), miner, txs...)
	check(r.t, err)
	return block
}

// mine adds empty blocks. They are imported together, which saves a sync for each.
func (r *rig) mine(n int) chain.BlockRef {
	r.t.Helper()
	tip := r.node.Tip()
	var file bytes.Buffer
	for range n {
		block := r.child(tip)
		check(r.t, binary.Write(&file, binary.LittleEndian, []uint32{uint32(wire.TestNet), uint32(block.SerializeSize())}))
		check(r.t, block.Serialize(&file))
		tip = chain.BlockRef{Hash: block.BlockHash(), Height: tip.Height + 1}
	}
	path := filepath.Join(r.t.TempDir(), "blocks")
	check(r.t, os.WriteFile(path, file.Bytes(), 0o600))
	check(r.t, r.node.Import(r.t.Context(), path))
	return r.node.Tip()
}

// extend submits a child of any block.
func (r *rig) extend(parent chain.BlockRef, txs ...*regtest.Tx) chain.BlockRef {
	r.t.Helper()
	block := r.child(parent, txs...)
	_, err := r.node.SubmitBlock(block)
	check(r.t, err)
	return chain.BlockRef{Hash: block.BlockHash(), Height: parent.Height + 1}
}

// pay submits a child of parent with one eligible transaction for each amount, and one that is not.
func (r *rig) pay(parent chain.BlockRef, amounts ...int64) (chain.BlockRef, []bip352.Entry) {
	r.t.Helper()
	const funds = 100_000
	key, err := btcec.NewPrivateKey()
	check(r.t, err)
	public := key.PubKey().SerializeCompressed()
	prevout := wire.NewTxOut(funds, append([]byte{txscript.OP_0, 20}, address.Hash160(public)...))
	reward, err := r.node.ReadBlock(parent.Hash)
	check(r.t, err)
	var outputs []*wire.TxOut
	for range amounts {
		outputs = append(outputs, prevout)
	}
	txs := []*regtest.Tx{regtest.NewTx(regtest.CoinsOf(reward.Transactions[0], miner), miner, outputs...)}

	var records []record.Tx
	for i, amount := range amounts {
		msg := wire.NewMsgTx(2)
		msg.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: txs[0].ID(), Index: uint32(i)}, nil, nil))
		msg.AddTxOut(wire.NewTxOut(amount, append([]byte{txscript.OP_1, 32}, public[1:]...)))
		hashes := txscript.NewTxSigHashes(msg, txscript.NewCannedPrevOutputFetcher(prevout.PkScript, funds))
		msg.TxIn[0].Witness, err = txscript.WitnessSignature(msg, hashes, 0, funds, prevout.PkScript, txscript.SigHashAll, key, true)
		check(r.t, err)
		txs = append(txs, &regtest.Tx{Msg: msg})
		records = append(records, (&source.Tx{ID: msg.TxHash(), Msg: msg, Prevouts: []wire.TxOut{*prevout}}).Record())
	}
	entries, err := bip352.NewPool().EntriesOnce(r.t.Context(), records)
	if err != nil || len(entries) != len(amounts) {
		r.t.Fatalf("%d payments have %d entries: %v", len(amounts), len(entries), err)
	}
	block := r.extend(parent, txs...)
	r.paid[block] = bip352.AppendEntries(nil, entries)
	return block, entries
}

func (r *rig) ask(tip chain.BlockRef, from, to uint32) (*pb.TweaksReply, error) {
	return bus.Tweaks.Call(r.t.Context(), r.conn, &pb.TweaksRequest{Tip: record.EncodeBlockRef(tip), FromHeight: from, ToHeight: to})
}

func (r *rig) expectState(tip chain.BlockRef, from, to uint32, state pb.TweaksReply_State, rows int) {
	r.t.Helper()
	if reply, err := r.ask(tip, from, to); err != nil || reply.State != state || len(reply.Rows) != rows {
		r.t.Fatalf("heights %d to %d: got %v with %d rows, %v; want %v with %d", from, to, reply.GetState(), len(reply.GetRows()), err, state, rows)
	}
}

func (r *rig) awaitIndex() {
	r.t.Helper()
	bustest.Await(r.t, "the index", func() bool { return r.index.Head() == r.node.Tip() })
}

// expectChain reads all of tip's chain, and returns the length of each page.
func (r *rig) expectChain(tip chain.BlockRef) (pages []int) {
	r.t.Helper()
	hashes, err := r.node.Hashes(r.t.Context(), tip, 0, tip.Height)
	check(r.t, err)
	for height := uint32(1); height <= tip.Height; {
		reply, err := r.ask(tip, height, tip.Height)
		if err != nil || reply.State != pb.TweaksReply_STATE_SERVED || len(reply.Rows) == 0 {
			r.t.Fatalf("from height %d: %v, %v", height, reply, err)
		}
		for _, row := range reply.Rows {
			want := chain.BlockRef{Hash: hashes[height], Height: height}
			if got, _ := record.DecodeBlockRef(row.Block); got != want || !bytes.Equal(row.Entries, r.paid[want]) {
				r.t.Fatalf("got %s with %x\nwant %s with %x", got, row.Entries, want, r.paid[want])
			}
			height++
		}
		pages = append(pages, len(reply.Rows))
	}
	return pages
}

func (r *rig) expectReads(want int64) {
	r.t.Helper()
	if got := r.reads.Load(); got != want {
		r.t.Errorf("the index read %d blocks, want %d", got, want)
	}
}

func (r *rig) metric(name string) float64 {
	r.t.Helper()
	families, err := r.metrics.Gather()
	check(r.t, err)
	for _, f := range families {
		if f.GetName() == "satcast_tweak_index_"+name {
			return f.Metric[0].GetGauge().GetValue() + f.Metric[0].GetCounter().GetValue()
		}
	}
	r.t.Fatalf("there is no metric %s", name)
	return 0
}
