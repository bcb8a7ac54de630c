package addressindex

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// A search also ends with the block that reaches either of these.
const (
	pageBytes = 1 << 20
	pageTime  = time.Second
)

// Found is the transactions of a block that have one of the scripts.
type Found struct {
	Block chain.BlockRef
	Txs   []record.Tx
}

// Search finds one page of what tip's chain holds for the scripts, between two heights, inclusive. The page is
// whole up to its last block, which may have no transactions. It is empty if the index has not got the first
// block, or if the source has not: the caller then reads that for itself, and so learns why.
func (x *Index) Search(ctx context.Context, tip chain.BlockRef, from, to uint32, scripts []record.Fingerprint) (page []Found, err error) {
	if from > to || to > tip.Height {
		return nil, fmt.Errorf("cannot search heights %d to %d under %s", from, to, tip)
	}
	o := x.outline.Load()
	if to, err = x.shared(ctx, o, tip, to); errors.Is(err, source.ErrNotFound) {
		return nil, nil
	} else if err != nil || from < o.first() || from > to {
		return nil, err
	}
	scripts = slices.Sorted(slices.Values(scripts))
	c := candidates{outline: o, most: x.tuning.pagePlaces, first: o.serialAt(from), last: o.serialAt(to)}
	if err := x.gather(ctx, &c, scripts); err != nil {
		return nil, err
	}

	blocks, size, started := c.byBlock(), 0, time.Now()
	for found, err := range inOrder(ctx, len(blocks), func(ctx context.Context, i int) (Found, error) {
		return x.confirm(ctx, o, blocks[i], scripts)
	}) {
		if errors.Is(err, source.ErrNotFound) {
			return x.through(o, page, from, found.Block.Height-1)
		} else if err != nil {
			return nil, err
		}
		if len(found.Txs) > 0 {
			page = append(page, found)
		}
		if size += record.HeapSize(found.Txs); size >= pageBytes || time.Since(started) >= pageTime {
			return x.through(o, page, from, found.Block.Height)
		}
	}
	last, _ := o.heightOf(c.last)
	return x.through(o, page, from, last)
}

// through ends a page, which began at from, with the block at a height.
func (x *Index) through(o *outline, page []Found, from, height uint32) ([]Found, error) {
	if height < from || len(page) > 0 && page[len(page)-1].Block.Height == height {
		return page, nil
	}
	stored, err := x.store.block(o.serialAt(height))
	if err != nil {
		return nil, err
	}
	return append(page, Found{Block: chain.BlockRef{Hash: stored.hash, Height: height}}), nil
}

// candidates keeps the earliest places that it is offered, in memory that does not grow with their number.
type candidates struct {
	outline *outline
	most    int
	// It has every place between these. last falls once there are too many.
	first, last serial
	places      []place
	trimAt      int
}

func (c *candidates) offer(p place) {
	if p.serial() < c.first || p.serial() > c.last {
		return
	}
	if _, onChain := c.outline.heightOf(p.serial()); !onChain {
		return
	}
	if c.places = append(c.places, p); len(c.places) > max(c.trimAt, 2*c.most) {
		c.trim()
	}
}

// trim sorts the places, and drops those after the block that has the last one needed.
func (c *candidates) trim() {
	slices.Sort(c.places)
	if c.places = slices.Compact(c.places); len(c.places) > c.most {
		c.last = c.places[c.most-1].serial()
		end, _ := slices.BinarySearch(c.places, newPlace(c.last+1, 0))
		c.places = c.places[:end]
	}
	c.trimAt = 2 * len(c.places) // one block may have more than most
}

func (c *candidates) byBlock() (blocks [][]place) {
	c.trim()
	for rest := c.places; len(rest) > 0; {
		end, _ := slices.BinarySearch(rest, newPlace(rest[0].serial()+1, 0))
		blocks, rest = append(blocks, rest[:end]), rest[end:]
	}
	return blocks
}

// gather offers the places of the scripts, which are sorted.
func (x *Index) gather(ctx context.Context, c *candidates, scripts []record.Fingerprint) (err error) {
	rows, err := x.store.db.NewIter(&pebble.IterOptions{LowerBound: []byte{scriptRow}})
	if err != nil {
		return x.store.failedRead(err)
	}
	defer func() { err = cmp.Or(err, x.store.failedRead(rows.Close())) }()
	var start []byte
	var places []place
	for _, script := range scripts {
		start = appendScriptKey(start[:0], x.tuning.key(script), c.first)
		for rows.SeekGE(start); rows.Valid() && bytes.HasPrefix(rows.Key(), start[:1+keySize]); rows.Next() {
			if places, err = decodePlaces(places, rows.Key(), rows.Value()); err != nil {
				return x.store.failedRead(err)
			}
			for _, p := range places {
				c.offer(p)
			}
			if places[len(places)-1].serial() >= c.last {
				break
			}
		}
		// The next seek would forget an error, and the script would seem unused.
		if err := cmp.Or(x.store.failedRead(rows.Error()), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// confirm reads the candidates of one block, and keeps those that have one of the scripts, which are sorted.
func (x *Index) confirm(ctx context.Context, o *outline, places []place, scripts []record.Fingerprint) (found Found, _ error) {
	stored, err := x.store.block(places[0].serial())
	if err != nil {
		return found, err
	}
	parts, err := stored.parts(places)
	if err != nil {
		return found, x.store.failedRead(err)
	}
	found.Block.Hash = stored.hash
	found.Block.Height, _ = o.heightOf(places[0].serial())
	txs, err := x.cfg.Source.Parts(ctx, found.Block, parts)
	for _, tx := range txs {
		for script := range scriptsOf(tx) {
			if _, wanted := slices.BinarySearch(scripts, fingerprint(script)); wanted {
				whole := tx.Record()
				whole.BlockTime = stored.time
				found.Txs = append(found.Txs, whole)
				break
			}
		}
	}
	return found, err
}
