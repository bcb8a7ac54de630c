package addressindex

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/satcast/satcast/core-publisher/internal/backfill"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// batchTime ends a batch of slow reads, so that progress shows and a crash takes little.
const batchTime = 5 * time.Second

// advance writes the next batch of tip's chain, and reports whether none is left.
func (x *Index) advance(ctx context.Context, tip chain.BlockRef) (done bool, _ error) {
	o := x.outline.Load()
	shared, err := x.shared(ctx, o, tip, tip.Height)
	if err != nil {
		return false, fmt.Errorf("finding its place under %s: %w", tip, err)
	}
	from := max(shared+1, x.oldest())
	x.loop.At(from-1, tip.Height, time.Now())
	if from > tip.Height {
		return true, nil
	}
	blocks, readErr := x.digestBatch(ctx, tip, from)
	if len(blocks) == 0 {
		return false, readErr
	}
	if from > shared+1 { // the node has pruned the blocks between
		o = o.emptied()
	}
	next := o.with(from, uint32(len(blocks)))
	if err := x.write(o.Next, blocks, next); err != nil {
		return false, err
	}
	x.outline.Store(next)
	x.loop.At(next.height(), tip.Height, time.Now())
	return next.height() == tip.Height, errors.Join(readErr, x.store.flush(ctx))
}

// shared returns the height, at most to, up to which the indexed chain is tip's.
func (x *Index) shared(ctx context.Context, o *outline, tip chain.BlockRef, to uint32) (uint32, error) {
	head, err := backfill.Locate(ctx, x.cfg.Source, tip, o.first(), min(to, o.height()), func(block chain.BlockRef) (bool, error) {
		stored, err := x.store.block(o.serialAt(block.Height))
		return stored.hash == block.Hash, err
	})
	return head.Height, err
}

// digested is all that the index keeps of a block.
type digested struct {
	row []byte
	// entries are sorted. Each is a key, and then the index of a transaction that has it.
	entries []uint64
}

// digestBatch reads one batch of blocks. With an error, it returns those that came before it.
func (x *Index) digestBatch(ctx context.Context, tip chain.BlockRef, from uint32) (blocks []digested, _ error) {
	hashes, err := x.cfg.Source.Hashes(ctx, tip, from, min(tip.Height, from+uint32(x.tuning.batchBlocks)-1))
	if err != nil {
		return nil, fmt.Errorf("listing the blocks under %s: %w", tip, err)
	}
	places, started := 0, time.Now()
	for block, err := range inOrder(ctx, len(hashes), func(ctx context.Context, i int) (digested, error) {
		return x.digest(ctx, chain.BlockRef{Hash: hashes[i], Height: from + uint32(i)})
	}) {
		if err != nil {
			return blocks, fmt.Errorf("block %d: %w", int(from)+len(blocks), err)
		}
		blocks = append(blocks, block)
		if places += len(block.entries); places >= x.tuning.batchPlaces || time.Since(started) >= batchTime {
			break
		}
	}
	return blocks, nil
}

type keyed struct {
	script []byte
	key    key
}

func (x *Index) digest(ctx context.Context, ref chain.BlockRef) (d digested, _ error) {
	block, err := x.cfg.Source.Unhashed(ctx, ref)
	if err != nil {
		return d, err
	}
	if len(block.Txs) > maxTxs {
		return d, fmt.Errorf("it has %d transactions", len(block.Txs))
	}
	// Blocks reuse scripts a lot, and comparing one is cheaper than hashing it.
	recent, seed := make([]keyed, min(2*len(block.Txs), 1<<12)), maphash.MakeSeed()
	for i, tx := range block.Txs {
		for script := range scriptsOf(tx) {
			r := &recent[maphash.Bytes(seed, script)%uint64(len(recent))]
			if len(script) == 0 || !bytes.Equal(r.script, script) {
				*r = keyed{script, x.tuning.key(fingerprint(script))}
			}
			d.entries = append(d.entries, uint64(r.key)<<txBits|uint64(i))
		}
	}
	slices.Sort(d.entries)
	return digested{encodeBlock(block), slices.Compact(d.entries)}, nil
}

// scriptsOf yields those that a transaction spends from and pays.
func scriptsOf(tx *source.Tx) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range tx.Prevouts {
			if !yield(tx.Prevouts[i].PkScript) {
				return
			}
		}
		for _, out := range tx.Msg.TxOut {
			if !yield(out.PkScript) {
				return
			}
		}
	}
}

func fingerprint(script []byte) record.Fingerprint {
	return record.ScriptFingerprint(chain.HashScript(script))
}

// write stores blocks under serials from first. A script that several of them have gets one row for all.
func (x *Index) write(first serial, blocks []digested, next *outline) (err error) {
	if next.Next > maxSerial {
		return fmt.Errorf("it has had %d blocks, which is all that its format allows: %s", maxSerial, remedy)
	}
	batch := x.store.db.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	for i, block := range blocks {
		if err := batch.Set(blockKey(first+serial(i)), block.row, nil); err != nil {
			return err
		}
	}
	if err := x.writeScripts(batch, first, blocks); err != nil {
		return err
	}
	return x.store.commit(batch, next)
}

func (x *Index) writeScripts(batch *pebble.Batch, first serial, blocks []digested) error {
	var places []place
	var rowKey, value []byte
	stretches := sortedStretches(blocks)
	for i, s := range stretches {
		at := first + serial(s.block)
		for _, entry := range blocks[s.block].entries[s.start:] {
			if key(entry>>txBits) != s.key {
				break
			}
			places = append(places, newPlace(at, int(entry%maxTxs)))
		}
		if i+1 < len(stretches) && stretches[i+1].key == s.key && len(places) < x.tuning.rowPlaces {
			continue
		}
		rowKey, value = appendScriptKey(rowKey[:0], s.key, at), appendPlaces(value[:0], places)
		if err := batch.Set(rowKey, value, nil); err != nil {
			return err
		}
		places = places[:0]
	}
	return nil
}

// stretch is where one key's entries start in one block of a batch.
type stretch struct {
	key          key
	block, start uint32
}

// sortedStretches lists them by key, and then by block.
func sortedStretches(blocks []digested) (stretches []stretch) {
	for b, block := range blocks {
		for i, entry := range block.entries {
			if i == 0 || entry>>txBits != block.entries[i-1]>>txBits {
				stretches = append(stretches, stretch{key(entry >> txBits), uint32(b), uint32(i)})
			}
		}
	}
	slices.SortFunc(stretches, func(a, b stretch) int {
		return cmp.Compare(uint64(a.key)<<16|uint64(a.block), uint64(b.key)<<16|uint64(b.block))
	})
	return stretches
}
