package past

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

// Scanner reads a node's blocks, each once.
type Scanner struct {
	Node   *regtest.Client
	blocks map[chainhash.Hash]*wire.MsgBlock
}

// Chain returns the blocks up to the one with that hash, by height.
func (s *Scanner) Chain(t testing.TB, tip string) (blocks []*wire.MsgBlock) {
	t.Helper()
	if s.blocks == nil {
		s.blocks = map[chainhash.Hash]*wire.MsgBlock{}
	}
	var hash chainhash.Hash
	for check(t, chainhash.Decode(&hash, tip)); hash != (chainhash.Hash{}); hash = s.blocks[hash].Header.PrevBlock {
		if s.blocks[hash] == nil {
			block, err := s.Node.Block(t.Context(), hash)
			check(t, err)
			s.blocks[hash] = block
		}
		blocks = append(blocks, s.blocks[hash])
	}
	slices.Reverse(blocks)
	return blocks
}

// Scan describes the history of some scripts from a height, as Describe does. The mempool lists parents first.
func Scan(blocks []*wire.MsgBlock, mempool []*wire.MsgTx, scripts [][]byte, from int) string {
	s := scan{scripts: scripts, tip: len(blocks) - 1, made: map[wire.OutPoint]*wire.TxOut{}, coins: map[wire.OutPoint]*coin{}}
	for height, block := range blocks {
		for i, tx := range block.Transactions {
			s.add(tx, i == 0, height, height >= max(from, 1), fmt.Sprint(height, block.BlockHash(), block.Header.Timestamp.Unix(), s.tip-height+1))
		}
	}
	var confirmed, immature, whole int64
	for _, c := range s.coins {
		if confirmed += c.Value; c.coinbase && s.tip-c.height+1 < regtest.CoinbaseMaturity {
			immature += c.Value
		}
	}
	for _, tx := range mempool {
		s.add(tx, false, 0, true, "0  0 0")
	}
	for out, c := range s.coins {
		whole += c.Value
		s.lines = append(s.lines, fmt.Sprint("utxo ", out, c.Value, c.height, " ", hex.EncodeToString(c.PkScript)))
	}
	return sorted(append(s.lines, fmt.Sprint("balance ", confirmed, whole-confirmed, immature)))
}

type scan struct {
	scripts [][]byte
	tip     int
	made    map[wire.OutPoint]*wire.TxOut
	coins   map[wire.OutPoint]*coin
	lines   []string
}

type coin struct {
	*wire.TxOut
	height   int
	coinbase bool
}

func (s *scan) add(tx *wire.MsgTx, coinbase bool, height int, counts bool, place string) {
	ours := func(out *wire.TxOut) bool {
		return counts && slices.ContainsFunc(s.scripts, func(script []byte) bool { return string(script) == string(out.PkScript) })
	}
	txid, before := tx.TxHash(), len(s.lines)
	var net, fee int64
	for i, in := range tx.TxIn {
		if out := s.made[in.PreviousOutPoint]; out != nil {
			if fee += out.Value; ours(out) {
				net, s.lines = net-out.Value, append(s.lines, fmt.Sprint("spent ", txid, i, out.Value, " ", place, " ", in.PreviousOutPoint))
			}
		}
		delete(s.coins, in.PreviousOutPoint)
	}
	for i, out := range tx.TxOut {
		point := wire.OutPoint{Hash: txid, Index: uint32(i)}
		if s.made[point], fee = out, fee-out.Value; ours(out) {
			net, s.lines = net+out.Value, append(s.lines, fmt.Sprint("received ", txid, i, out.Value, " ", place, " :0"))
			s.coins[point] = &coin{out, height, coinbase}
		}
	}
	if len(s.lines) > before {
		s.lines = append(s.lines, fmt.Sprint("transaction ", txid, net, max(fee, 0)))
	}
}

// Describe has a line for each payment, transaction and coin, and for the balance.
func Describe(h *api.HistoryResponse) string {
	lines := []string{fmt.Sprint("balance ", h.Balance.GetConfirmedSat(), h.Balance.GetPendingSat(), h.Balance.GetImmatureSat())}
	for _, p := range h.Payments {
		lines = append(lines, fmt.Sprintf("%s %s %d %d %d %s %d %d %s:%d",
			p.Kind, p.Txid, p.Index, p.GetAmountSat(), p.GetHeight(), p.GetBlockHash(), p.GetBlockTime(), p.Confirmations, p.GetSpentTxid(), p.GetSpentVout()))
	}
	for _, tx := range h.Transactions {
		lines = append(lines, fmt.Sprintf("transaction %s %d %d", tx.Txid, tx.NetSat, tx.GetFeeSat()))
	}
	for _, u := range h.Utxos {
		lines = append(lines, fmt.Sprintf("utxo %s:%d %d %d %s", u.Txid, u.Vout, u.AmountSat, u.GetHeight(), u.Script))
	}
	return sorted(lines)
}

func sorted(lines []string) string { return strings.Join(slices.Sorted(slices.Values(lines)), "\n") }
