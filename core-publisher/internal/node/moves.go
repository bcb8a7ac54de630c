package node

import (
	"math/big"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/database"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// move is a block that joined or left the chain, with the coins that it spends.
type move struct {
	*source.Block
	spent []blockchain.SpentTxOut
}

// moves is the net change to btcd's chain: a move that is undone leaves no trace. It poses as
// btcd's IndexManager, the one hook that is given the spent coins.
type moves struct {
	disconnected []move // newest first
	connected    []move // oldest first
}

func (m *moves) Init(*blockchain.BlockChain, <-chan struct{}) error { return nil }

func (m *moves) ConnectBlock(_ database.Tx, block *btcutil.Block, spent []blockchain.SpentTxOut) error {
	return addMove(&m.connected, &m.disconnected, block, spent)
}

func (m *moves) DisconnectBlock(_ database.Tx, block *btcutil.Block, spent []blockchain.SpentTxOut) error {
	return addMove(&m.disconnected, &m.connected, block, spent)
}

func addMove(list, opposite *[]move, block *btcutil.Block, spent []blockchain.SpentTxOut) error {
	if last := len(*opposite) - 1; last >= 0 && (*opposite)[last].Ref.Hash == *block.Hash() {
		*opposite = (*opposite)[:last]
		return nil
	}
	b, err := withPrevouts(block.MsgBlock(), uint32(block.Height()), spent)
	*list = append(*list, move{b, spent})
	return err
}

// takeMoves applies btcd's moves to the working chain and the index, and returns them.
func (n *Node) takeMoves() (moves, error) {
	m := n.moves
	n.moves = moves{}
	if len(m.disconnected) > 0 {
		// Clipped, so that the next append cannot overwrite what a reader holds.
		n.working = slices.Clip(n.working[:len(n.working)-len(m.disconnected)])
	}
	for _, block := range m.connected {
		n.working = append(n.working, block.Ref.Hash)
		if err := n.indexBlock(block.Block); err != nil {
			return m, err
		}
	}
	return m, nil
}

// follow takes btcd's moves, brings the mempool into line with them, and returns the steps.
func (n *Node) follow() (steps []source.Step, err error) {
	m, err := n.takeMoves()
	if err != nil {
		return nil, err
	}
	plain := m.connected
	if len(m.disconnected) > 0 {
		end := m.overtakes()
		plain = m.connected[end:]
		step, err := n.reorganize(m.disconnected, m.connected[:end], n.coinsBefore(plain))
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	for _, block := range plain {
		steps = append(steps, append(n.pool.Confirm(block.Block), source.Connected{Block: block.Block}))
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

// reorganize makes a reorg's step. after is the chain at its end.
func (n *Node) reorganize(disconnected, connected []move, after coins) (step source.Step, err error) {
	for _, block := range disconnected {
		step = append(step, source.Disconnected{Block: block.Block})
	}
	confirmed := map[chainhash.Hash]bool{}
	for _, block := range connected {
		step = append(step, n.pool.Confirm(block.Block)...)
		for _, tx := range block.Txs {
			confirmed[tx.ID] = true
		}
	}
	var unconfirmed []*source.Tx
	for _, block := range slices.Backward(disconnected) {
		for _, tx := range block.Txs {
			if !confirmed[tx.ID] {
				unconfirmed = append(unconfirmed, tx)
			}
		}
	}
	repairs, err := n.pool.Reorganize(after, unconfirmed, true)
	step = append(step, repairs...)
	for _, block := range connected {
		step = append(step, source.Connected{Block: block.Block})
	}
	return step, err
}
