package corerpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// spent is a block's prevouts: a list for each transaction, of which the coinbase's is empty.
type spent [][]wire.TxOut

// BareBlock returns a block of any branch without its prevouts. It takes ref's height on trust. A
// block that is unknown, pruned or not downloaded gives source.ErrNotFound.
func (c *Client) BareBlock(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	block, err := c.bareUnhashed(ctx, ref)
	return block.Hashed(), err
}

func (c *Client) bareUnhashed(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	raw, found, err := c.rest(ctx, "block", ref.Hash.String()+".bin")
	if err == nil && !found {
		err = c.getBlock(ctx, (*hexBytes)(&raw), ref, 0)
	}
	if err != nil {
		return nil, err
	}
	msg := new(wire.MsgBlock)
	if err := msg.Deserialize(bytes.NewReader(raw)); err != nil {
		return nil, fmt.Errorf("cannot read Core's block %s: %w", ref, err)
	}
	if msg.BlockHash() != ref.Hash || len(msg.Transactions) == 0 {
		return nil, fmt.Errorf("what Core sent is not block %s", ref)
	}
	return source.NewUnhashed(msg, ref.Height), nil
}

// Block is BareBlock with all the prevouts. Core has none for a block that it never connected,
// which gives source.ErrNotFound too.
func (c *Client) Block(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	block, err := c.Unhashed(ctx, ref)
	return block.Hashed(), err
}

// Unhashed is Block without the transactions' IDs.
func (c *Client) Unhashed(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	block, err := c.bareUnhashed(ctx, ref)
	if err != nil || len(block.Txs) == 1 {
		return block, err
	}
	prevouts, err := c.spent(ctx, ref)
	if err != nil {
		return nil, err
	}
	if len(prevouts) != len(block.Txs) {
		return nil, fmt.Errorf("block %s has %d transactions, but Core sent the prevouts of %d", ref, len(block.Txs), len(prevouts))
	}
	for i, tx := range block.Txs {
		if !prevouts.give(i, tx) {
			return nil, lacksPrevouts(ref)
		}
	}
	return block, nil
}

// Parts reads some of a block's transactions, and not the rest. It returns nil unless Core's REST
// serves them, as it does from version 31.
func (c *Client) Parts(ctx context.Context, ref chain.BlockRef, parts []source.Part) (txs []*source.Tx, _ error) {
	for _, part := range parts {
		u := c.cfg.URL.JoinPath("/rest/blockpart", ref.Hash.String()+".bin")
		u.RawQuery = fmt.Sprintf("offset=%d&size=%d", part.Offset, part.Size)
		status, raw, err := c.exchange(ctx, http.MethodGet, u, "", nil)
		if err != nil || status != http.StatusOK {
			return nil, err
		}
		msg := new(wire.MsgTx)
		if err := msg.Deserialize(bytes.NewReader(raw)); err != nil || msg.SerializeSize() != part.Size {
			return nil, fmt.Errorf("what Core sent is not transaction %d of block %s", part.Index, ref)
		}
		txs = append(txs, &source.Tx{ID: msg.TxHash(), Msg: msg})
	}
	if len(parts) == 1 && parts[0].Index == 0 {
		return txs, nil
	}
	prevouts, err := c.spent(ctx, ref)
	if err != nil {
		return nil, err
	}
	for i, tx := range txs {
		if !prevouts.give(parts[i].Index, tx) {
			return nil, lacksPrevouts(ref)
		}
	}
	return txs, nil
}

// give hands the block's transaction i its prevouts, and reports whether they were all there.
func (s spent) give(i int, tx *source.Tx) bool {
	if 0 < i && i < len(s) {
		tx.Prevouts = s[i]
	}
	return i == 0 || len(tx.Prevouts) == len(tx.Msg.TxIn)
}

func lacksPrevouts(ref chain.BlockRef) error {
	return fmt.Errorf("%w: Core lacks prevouts of %s", source.ErrNotFound, ref)
}

// spent prefers REST's undo data, which costs Core far less than the block as JSON. Whether REST
// is on is not remembered: asking is cheap, and the answer can change with each of Core's starts.
func (c *Client) spent(ctx context.Context, ref chain.BlockRef) (spent, error) {
	undo, found, err := c.rest(ctx, "spenttxouts", ref.Hash.String()+".bin")
	if err != nil {
		return nil, err
	}
	if found {
		prevouts, err := parseUndo(undo)
		if err != nil {
			return nil, fmt.Errorf("cannot read Core's undo data of block %s: %w", ref, err)
		}
		return prevouts, nil
	}
	var verbose struct {
		Tx []struct{ Vin []struct{ Prevout *output } }
	}
	if err := c.getBlock(ctx, &verbose, ref, 3); err != nil {
		return nil, err
	}
	prevouts := make(spent, len(verbose.Tx))
	for i, tx := range verbose.Tx {
		for _, in := range tx.Vin {
			if in.Prevout == nil { // Core leaves them out without an error
				continue
			}
			out, err := in.Prevout.decode()
			if err != nil {
				return nil, err
			}
			prevouts[i] = append(prevouts[i], out)
		}
	}
	return prevouts, nil
}

func (c *Client) getBlock(ctx context.Context, result any, ref chain.BlockRef, verbosity int) error {
	get := ask(result, "getblock", ref.Hash, verbosity).unless(rpc.CodeAddressOrKey, rpc.CodeMisc)
	if err := c.do(ctx, get); err != nil || get.missing == nil {
		return err
	}
	return fmt.Errorf("%w: for %s, Core answers %q", source.ErrNotFound, ref, get.missing.Message)
}

// parseUndo reads /rest/spenttxouts: a count of transactions, and for each a count and the
// outputs. It allocates only for what it has read, whatever the counts claim.
func parseUndo(data []byte) (prevouts spent, _ error) {
	r := bytes.NewReader(data)
	txs, err := wire.ReadVarInt(r, 0)
	for ; txs > 0 && err == nil; txs-- {
		var outs []wire.TxOut
		outs, err = readOutputs(r)
		prevouts = append(prevouts, outs)
	}
	if err == nil && r.Len() > 0 {
		err = fmt.Errorf("%d bytes follow its end", r.Len())
	}
	return prevouts, err
}

func readOutputs(r *bytes.Reader) (outs []wire.TxOut, _ error) {
	count, err := wire.ReadVarInt(r, 0)
	for ; count > 0 && err == nil; count-- {
		// Not wire.ReadTxOut, which takes a 4 MiB buffer for each script.
		var out wire.TxOut
		if err := binary.Read(r, binary.LittleEndian, &out.Value); err != nil {
			return nil, err
		}
		if out.Value < 0 || out.Value > btcutil.MaxSatoshi {
			return nil, errors.New("an amount is out of range")
		}
		out.PkScript, err = wire.ReadVarBytes(r, 0, uint32(r.Len()), "script")
		outs = append(outs, out)
	}
	return outs, err
}
