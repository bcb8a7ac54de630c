package addressindex

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose others
	goleak.VerifyTestMain(m)
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// script is empty for 0.
func script(n int) []byte {
	return bytes.TrimLeft([]byte{byte(n >> 16), byte(n >> 8), byte(n)}, "\x00")
}

func keysOf(scripts ...int) (keys []record.Fingerprint) {
	for _, n := range scripts {
		keys = append(keys, record.ScriptFingerprint(chain.HashScript(script(n))))
	}
	return keys
}

// transfer is a transaction, by the numbers of the scripts that it spends from and pays.
type transfer struct{ from, to []int }

// archive is a tree of blocks. Like the embedded node, it reads only those of the active chain.
type archive struct {
	active []*source.Block // by height
	chains map[chainhash.Hash][]*source.Block
	oldest uint32
	// Blocks from this height up cannot be read for the index, unless it is 0.
	failFrom uint32
	reads    atomic.Int64 // of parts
}

func newArchive() *archive {
	a := &archive{chains: map[chainhash.Hash][]*source.Block{}}
	a.mine()
	return a
}

func (a *archive) tip() chain.BlockRef { return a.active[len(a.active)-1].Ref }

func (a *archive) mine(transfers ...transfer) {
	n := len(a.chains)
	msg := &wire.MsgBlock{Header: wire.BlockHeader{Nonce: uint32(n), Timestamp: time.Unix(int64(1000+n), 0)}}
	var prevouts []wire.TxOut
	for i, t := range append([]transfer{{to: []int{0}}}, transfers...) {
		tx := &wire.MsgTx{LockTime: uint32(n)}
		for _, from := range t.from {
			tx.AddTxIn(&wire.TxIn{Sequence: uint32(i), Witness: wire.TxWitness{make([]byte, from%300)}})
			prevouts = append(prevouts, wire.TxOut{Value: 2, PkScript: script(from)})
		}
		if i == 0 {
			tx.AddTxIn(&wire.TxIn{})
		}
		for _, to := range t.to {
			tx.AddTxOut(wire.NewTxOut(1, script(to)))
		}
		msg.Transactions = append(msg.Transactions, tx)
	}
	block := source.NewBlock(msg, uint32(len(a.active)))
	_ = block.SetPrevouts(prevouts) // there is one for each input
	a.active = append(slices.Clip(a.active), block)
	a.chains[block.Ref.Hash] = a.active
}

func (a *archive) Hashes(_ context.Context, tip chain.BlockRef, from, to uint32) (hashes []chainhash.Hash, _ error) {
	for _, b := range a.chains[tip.Hash][from : to+1] {
		hashes = append(hashes, b.Ref.Hash)
	}
	return hashes, nil
}

func (a *archive) readable(ref chain.BlockRef) bool {
	return ref.Height >= a.oldest && int(ref.Height) < len(a.active) && a.active[ref.Height].Ref == ref
}

func (a *archive) Unhashed(_ context.Context, ref chain.BlockRef) (*source.Block, error) {
	if !a.readable(ref) || a.failFrom > 0 && ref.Height >= a.failFrom {
		return nil, source.ErrNotFound
	}
	return a.active[ref.Height], nil
}

// Parts goes by the offsets, as Core does.
func (a *archive) Parts(_ context.Context, ref chain.BlockRef, parts []source.Part) (txs []*source.Tx, _ error) {
	if a.reads.Add(int64(len(parts))); !a.readable(ref) {
		return nil, source.ErrNotFound
	}
	var raw bytes.Buffer
	block := a.active[ref.Height]
	_ = block.Msg().Serialize(&raw) // a buffer takes every write
	for _, part := range parts {
		msg := new(wire.MsgTx)
		if err := msg.Deserialize(bytes.NewReader(raw.Bytes()[part.Offset:][:part.Size])); err != nil {
			return nil, err
		}
		txs = append(txs, &source.Tx{ID: msg.TxHash(), Msg: msg, Prevouts: block.Txs[part.Index].Prevouts})
	}
	return txs, nil
}

// scan is what an index must agree with.
func (a *archive) scan(tip chain.BlockRef, from, to uint32, keys []record.Fingerprint) (all []Found) {
	for _, block := range a.chains[tip.Hash][from : to+1] {
		txs := slices.DeleteFunc(block.Records(), func(tx record.Tx) bool {
			return !slices.ContainsFunc(tx.AppendFingerprints(nil), func(key record.Fingerprint) bool { return slices.Contains(keys, key) })
		})
		if len(txs) > 0 {
			all = append(all, Found{block.Ref, txs})
		}
	}
	return all
}

func (a *archive) config(dir string) Config {
	return Config{Dir: dir, Network: chain.Regtest, Source: a, Oldest: func() uint32 { return a.oldest }, Log: slog.New(slog.DiscardHandler)}
}

func (a *archive) open(t *testing.T, tuned tuning) *Index {
	x, err := open(a.config("data"), vfs.NewMem(), tuned)
	check(t, err)
	t.Cleanup(func() { check(t, x.Close()) })
	return x
}

func (a *archive) build(t failer, x *Index) {
	t.Helper()
	for done := false; !done; {
		var err error
		done, err = x.advance(context.Background(), a.tip())
		check(t, err)
	}
}

// search pages as far as the index answers, checks that against a scan, and returns the first height that is left.
func (a *archive) search(t failer, x *Index, tip chain.BlockRef, from, to uint32, keys []record.Fingerprint) uint32 {
	t.Helper()
	for from <= to {
		page, err := x.Search(context.Background(), tip, from, to, keys)
		if check(t, err); len(page) == 0 {
			break
		}
		last := page[len(page)-1]
		if last.Block.Height < from || last.Block.Height > to || a.chains[tip.Hash][last.Block.Height].Ref != last.Block {
			t.Fatalf("the page of heights %d to %d under %s ends with %s", from, to, tip, last.Block)
		}
		if len(last.Txs) == 0 {
			page = page[:len(page)-1]
		}
		if want := a.scan(tip, from, last.Block.Height, keys); fmt.Sprint(page) != fmt.Sprint(want) {
			t.Fatalf("for heights %d to %d under %s, got\n%v\nwant\n%v", from, last.Block.Height, tip, page, want)
		}
		from = last.Block.Height + 1
	}
	return from
}
