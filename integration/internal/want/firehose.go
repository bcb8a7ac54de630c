// Package want builds the events that a test expects, from the transactions and blocks that it made.
package want

import (
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// ID returns a txid as protobuf carries it.
func ID(tx *regtest.Tx) []byte {
	id := tx.ID()
	return id[:]
}

// Cursor returns the parts of a block's cursor that a test can foresee.
func Cursor(block chain.BlockRef) *pb.Cursor {
	return &pb.Cursor{Height: block.Height, BlockHash: block.Hash[:]}
}

func at(block chain.BlockRef, body proto.Message) *pb.NodeEvent {
	e := probe.Event(body)
	e.Cursor = Cursor(block)
	return e
}

// Enter is a transaction's admission to the mempool.
func Enter(tx *regtest.Tx) *pb.MempoolEnter {
	fee, vsize := uint64(tx.Fee), uint64(blockchain.GetTransactionWeight(btcutil.NewTx(tx.Msg))+3)/4
	return &pb.MempoolEnter{Txid: ID(tx), Fee: fee, Vsize: vsize, FeeRateSatPerKvb: fee * 1000 / vsize}
}

// Mined is a transaction leaving the mempool for a block.
func Mined(tx *regtest.Tx, block chain.BlockRef) *pb.MempoolLeaveConfirmed {
	return &pb.MempoolLeaveConfirmed{Txid: ID(tx), BlockHash: block.Hash[:], Height: block.Height}
}

// Connected is a BlockConnected for each block.
func Connected(blocks ...chain.BlockRef) []proto.Message {
	var events []proto.Message
	for _, block := range blocks {
		events = append(events, Block(block))
	}
	return events
}

// Block is one BlockConnected.
func Block(block chain.BlockRef) *pb.NodeEvent {
	return at(block, &pb.BlockConnected{Hash: block.Hash[:], Height: block.Height})
}

// Reorg is the Reorg and the disconnects that take away the stale blocks, given oldest first.
func Reorg(fork chain.BlockRef, stale []chain.BlockRef, tip chain.BlockRef) []proto.Message {
	old := stale[len(stale)-1]
	events := []proto.Message{&pb.Reorg{FromHeight: old.Height, OldTip: old.Hash[:], ToHeight: tip.Height, NewTip: tip.Hash[:]}}
	for _, block := range slices.Backward(stale) {
		events = append(events, &pb.BlockDisconnected{Hash: block.Hash[:], Height: block.Height})
	}
	events[len(stale)] = at(fork, events[len(stale)])
	return events
}
