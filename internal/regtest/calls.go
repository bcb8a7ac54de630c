package regtest

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Tip returns the last block of the active chain.
func (c *Client) Tip(ctx context.Context) (chain.BlockRef, error) {
	var hash chainhash.Hash
	if err := c.Call(ctx, &hash, "getbestblockhash"); err != nil {
		return chain.BlockRef{}, err
	}
	h, err := c.header(ctx, hash)
	return chain.BlockRef{Hash: hash, Height: h.Height}, err
}

// BlockAt returns the active chain's block at a height.
func (c *Client) BlockAt(ctx context.Context, height uint32) (chain.BlockRef, error) {
	ref := chain.BlockRef{Height: height}
	err := c.Call(ctx, &ref.Hash, "getblockhash", height)
	return ref, err
}

type header struct {
	Height     uint32 `json:"height"`
	Time       int64  `json:"time"`
	MedianTime int64  `json:"mediantime"`
}

func (c *Client) header(ctx context.Context, hash chainhash.Hash) (header, error) {
	var h header
	err := c.Call(ctx, &h, "getblockheader", hash)
	return h, err
}

// Block returns a block of any branch.
func (c *Client) Block(ctx context.Context, hash chainhash.Hash) (*wire.MsgBlock, error) {
	var text string
	if err := c.Call(ctx, &text, "getblock", hash, 0); err != nil {
		return nil, err
	}
	block := new(wire.MsgBlock)
	if err := block.Deserialize(hex.NewDecoder(bytes.NewBufferString(text))); err != nil {
		return nil, fmt.Errorf("decode block %s: %w", hash, err)
	}
	return block, nil
}

// Unspent reports whether an output exists, and neither a block nor the mempool spends it.
func (c *Client) Unspent(ctx context.Context, out wire.OutPoint) (bool, error) {
	var coin *struct{}
	err := c.Call(ctx, &coin, "gettxout", out.Hash, out.Index)
	return coin != nil, err
}

// Mempool returns the ids of the unconfirmed transactions.
func (c *Client) Mempool(ctx context.Context) ([]chainhash.Hash, error) {
	var ids []chainhash.Hash
	err := c.Call(ctx, &ids, "getrawmempool")
	return ids, err
}

// Send offers a transaction to the mempool.
func (c *Client) Send(ctx context.Context, tx *Tx) error {
	return c.Call(ctx, nil, "sendrawtransaction", hex.EncodeToString(tx.Bytes()))
}

// Mine adds n blocks that confirm the mempool and reward the address, and returns their hashes.
func (c *Client) Mine(ctx context.Context, n int, reward Address) ([]chainhash.Hash, error) {
	var hashes []chainhash.Hash
	err := c.Call(ctx, &hashes, "generatetoaddress", n, reward.String())
	return hashes, err
}

// MineOnly adds one block that holds exactly these transactions, whatever the mempool has.
func (c *Client) MineOnly(ctx context.Context, reward Address, txs ...*Tx) (chainhash.Hash, error) {
	raw := make([]string, len(txs))
	for i, tx := range txs {
		raw[i] = hex.EncodeToString(tx.Bytes())
	}
	var result struct {
		Hash chainhash.Hash `json:"hash"`
	}
	err := c.Call(ctx, &result, "generateblock", reward.String(), raw)
	return result.Hash, err
}

// Submit offers a block. One that is stored on a side branch counts as accepted.
func (c *Client) Submit(ctx context.Context, block *wire.MsgBlock) error {
	var raw bytes.Buffer
	if err := block.Serialize(&raw); err != nil {
		return err
	}
	var verdict string
	if err := c.Call(ctx, &verdict, "submitblock", hex.EncodeToString(raw.Bytes())); err != nil {
		return err
	}
	if verdict != "" && verdict != "inconclusive" {
		return fmt.Errorf("submitblock: %s", verdict)
	}
	return nil
}

// SubmitHeader gives Core a header without its block.
func (c *Client) SubmitHeader(ctx context.Context, header *wire.BlockHeader) error {
	var raw bytes.Buffer
	if err := header.Serialize(&raw); err != nil {
		return err
	}
	return c.Call(ctx, nil, "submitheader", hex.EncodeToString(raw.Bytes()))
}

// Invalidate marks a block and its descendants as invalid.
func (c *Client) Invalidate(ctx context.Context, hash chainhash.Hash) error {
	return c.Call(ctx, nil, "invalidateblock", hash)
}

// Reconsider undoes Invalidate.
func (c *Client) Reconsider(ctx context.Context, hash chainhash.Hash) error {
	return c.Call(ctx, nil, "reconsiderblock", hash)
}
