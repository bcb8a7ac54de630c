package node

import (
	"iter"
	"math/big"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/database"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// moves is the net change to btcd's chain: a move that is undone leaves no trace. It poses as
// btcd's IndexManager, the one hook that is given the spent coins.
type moves struct {
	node         *Node
	holder       source.Holder
	disconnected []*source.Block // newest first
	connected    []*source.Block // oldest first
}

func (m *moves) Init(*blockchain.BlockChain, <-chan struct{}) error { return nil }

func (m *moves) ConnectBlock(_ database.Tx, block *btcutil.Block, spent []blockchain.SpentTxOut) error {
	return m.add(&m.connected, &m.disconnected, block, spent)
}

func (m *moves) DisconnectBlock(_ database.Tx, block *btcutil.Block, spent []blockchain.SpentTxOut) error {
	return m.add(&m.disconnected, &m.connected, block, spent)
}

func (m *moves) add(list, opposite *[]*source.Block, block *btcutil.Block, spent []blockchain.SpentTxOut) error {
	if last := len(*opposite) - 1; last >= 0 && (*opposite)[last].Ref.Hash == *block.Hash() {
		*opposite = (*opposite)[:last]
		return nil
	}
	b, err := withPrevouts(source.NewBlock(block.MsgBlock(), uint32(block.Height())), spent)
	*list = append(*list, m.holder.Hold(b, m.node))
	return err
}

// unshelve is Block.Bare for the writer, which must see what its own transaction has stored.
func (n *Node) unshelve(block *source.Block) (*source.Block, error) {
	if block.Shelf == nil {
		return block, nil
	}
	msg, err := n.readBlock(n.store.View, block.Ref.Hash)
	if err != nil {
		return nil, err
	}
	return source.NewBlock(msg, block.Ref.Height), nil
}

// eachBlock unshelves the blocks, one at a time.
func (n *Node) eachBlock(blocks iter.Seq2[int, *source.Block], use func(*source.Block) error) error {
	for _, held := range blocks {
		block, err := n.unshelve(held)
		if err == nil {
			err = use(block)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeMoves applies btcd's moves to the working chain and the index, and returns them.
func (n *Node) takeMoves() (moves, error) {
	m := n.moves
	n.moves.disconnected, n.moves.connected = nil, nil
	if len(m.disconnected) > 0 {
		// Clipped, so that the next append cannot overwrite what a reader holds.
		n.working = slices.Clip(n.working[:len(n.working)-len(m.disconnected)])
	}
	for _, block := range m.connected {
		n.working = append(n.working, block.Ref.Hash)
	}
	if !n.cfg.TxIndex {
		return m, nil
	}
	return m, n.eachBlock(slices.All(m.connected), n.indexBlock)
}

// follow takes btcd's moves, brings the mempool into line with them, and returns the steps.
func (n *Node) follow() (steps []source.Step, err error) {
	m, err := n.takeMoves()
	if err != nil {
		return nil, err
	}
	n.moves.holder = source.Holder{}
	plain := m.connected
	if len(m.disconnected) > 0 {
		end := m.overtakes()
		plain = m.connected[end:]
		step, err := n.reorganize(m.disconnected, m.connected[:end], plain)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	for _, held := range plain {
		block, err := n.unshelve(held)
		if err != nil {
			return nil, err
		}
		steps = append(steps, append(n.pool.Confirm(block), source.Connected{Block: held}))
	}
	return steps, nil
}

// overtakes returns how many of the connected blocks it takes to beat the old tip. In Core the
// reorg ends there.
func (m moves) overtakes() int {
	lead := new(big.Int)
	for _, block := range m.disconnected {
		lead.Sub(lead, blockchain.CalcWork(block.Header.Bits))
	}
	for i, block := range m.connected {
		if lead.Add(lead, blockchain.CalcWork(block.Header.Bits)).Sign() > 0 {
			return i + 1
		}
	}
	return len(m.connected)
}

// reorganize makes a reorg's step. later is the blocks that btcd has connected beyond its end.
func (n *Node) reorganize(disconnected, connected, later []*source.Block) (step source.Step, err error) {
	for _, block := range disconnected {
		step = append(step, source.Disconnected{Block: block})
	}
	var undone mempool.Undone
	err = n.eachBlock(slices.Backward(disconnected), func(block *source.Block) error {
		undone.Add(n.pool, block)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = n.eachBlock(slices.All(connected), func(block *source.Block) error {
		undone.Confirm(block)
		step = append(step, n.pool.Confirm(block)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	after, err := n.coinsBefore(later, undone.Returning)
	if err != nil {
		return nil, err
	}
	repairs, err := n.pool.Reorganize(after, undone.Returning, undone.Lost)
	step = append(step, repairs...)
	for _, block := range connected {
		step = append(step, source.Connected{Block: block})
	}
	return step, err
}
