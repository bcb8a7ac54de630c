package corerpc

import (
	"context"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/internal/chain"
)

// Status is the node's state. Each of its three parts is of one moment.
type Status struct {
	Chain struct {
		Name        string         `json:"chain"`
		Best        chainhash.Hash `json:"bestblockhash"`
		Blocks      uint32         `json:"blocks"`
		Headers     uint32         `json:"headers"`
		Work        chain.Work     `json:"chainwork"`
		Time        int64          `json:"time"`
		Downloading bool           `json:"initialblockdownload"`
		// PruneHeight is the first block that has not been pruned.
		PruneHeight uint32 `json:"pruneheight"`
	}
	Network struct {
		Version  int  `json:"version"`
		PeersIn  int  `json:"connections_in"`
		PeersOut int  `json:"connections_out"`
		Active   bool `json:"networkactive"`
	}
	Mempool MempoolInfo
}

// MempoolInfo is the mempool's totals.
type MempoolInfo struct {
	// Loaded is false while a Core that has just started reads its saved mempool.
	Loaded     bool       `json:"loaded"`
	Count      int        `json:"size"`
	Fees       rpc.Amount `json:"total_fee"`
	Usage      int64      `json:"usage"`
	MaxUsage   int64      `json:"maxmempool"`
	MinFeeRate rpc.Amount `json:"mempoolminfee"` // for 1,000 virtual bytes
}

// Tip returns the last block of the active chain.
func (s *Status) Tip() chain.BlockRef {
	return chain.BlockRef{Hash: s.Chain.Best, Height: s.Chain.Blocks}
}

// Lacking counts the blocks that Core has only the headers of, on the best branch that it knows.
func (s *Status) Lacking() uint32 { return s.Chain.Headers - min(s.Chain.Headers, s.Chain.Blocks) }

// Status reads the node's state.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	s := new(Status)
	err := c.do(ctx, ask(&s.Chain, "getblockchaininfo"), ask(&s.Network, "getnetworkinfo"), ask(&s.Mempool, "getmempoolinfo"))
	if err == nil {
		c.version.Store(int64(s.Network.Version))
	}
	return s, err
}

// SequenceAddresses lists where Core has bound the ZMQ topic sequence.
func (c *Client) SequenceAddresses(ctx context.Context) (addresses []string, _ error) {
	var notifiers []struct{ Type, Address string }
	// A Core that was built without ZMQ lacks the method.
	err := c.do(ctx, ask(&notifiers, "getzmqnotifications").unless(rpc.CodeMethodNotFound))
	for _, n := range notifiers {
		if n.Type == "pubsequence" {
			addresses = append(addresses, n.Address)
		}
	}
	return addresses, err
}
