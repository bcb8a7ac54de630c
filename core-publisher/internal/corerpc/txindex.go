package corerpc

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// TxIndex says how Core's -txindex stands. Core lists the index from the moment that it is on.
func (c *Client) TxIndex(ctx context.Context) (source.TxIndex, error) {
	var indexes struct {
		TxIndex *struct {
			Synced bool
			Height uint32 `json:"best_block_height"`
		}
	}
	if err := c.do(ctx, ask(&indexes, "getindexinfo")); err != nil || indexes.TxIndex == nil {
		return source.TxIndex{}, err
	}
	return source.TxIndex{On: true, Complete: indexes.TxIndex.Synced, Height: indexes.TxIndex.Height}, nil
}
