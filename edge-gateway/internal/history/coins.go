package history

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// coin is an output that the items received.
type coin struct {
	wire.OutPoint
	amount   int64
	height   uint32
	coinbase bool
	// unspendable outputs never enter a node's set of coins.
	unspendable bool
	utxo        *satcastv1.Utxo // nil beyond the page
}

func (m match) coinAt(height uint32) coin {
	return coin{
		OutPoint: wire.OutPoint{Hash: m.tx.ID, Index: m.index}, amount: int64(m.coin.Amount), height: height,
		coinbase: m.tx.Coinbase(), unspendable: txscript.IsUnspendable(m.coin.Script),
	}
}

func (b balance) plus(c balance) balance {
	return balance{b.Confirmed + c.Confirmed, b.Pending + c.Pending, b.Immature + c.Immature}
}

// settle lists the page's utxos, and adds up every coin that it has noted.
func (p *pager) settle(ctx context.Context) (sum balance, _ error) {
	coins := slices.Concat(p.coins, p.later)
	var all, mined []wire.OutPoint
	for _, c := range coins {
		if all = append(all, c.OutPoint); c.height != inMempool {
			mined = append(mined, c.OutPoint)
		}
	}
	unspent, err := p.view.UnspentAt(ctx, p.at.Tip, mined)
	if err != nil {
		return sum, err
	}
	leaving, err := p.spentInMempool(ctx, all)
	if err != nil {
		return sum, err
	}
	for _, c := range coins {
		switch pending := c.height == inMempool; {
		case pending && (leaving[c.OutPoint] || c.unspendable), !pending && !unspent[c.OutPoint]:
			continue
		case pending:
			sum.Pending += c.amount
		case leaving[c.OutPoint]:
			sum = sum.plus(balance{Confirmed: c.amount, Pending: -c.amount})
			continue
		case c.coinbase && p.confirmations(c.height) < (payment.Payment{Coinbase: true}).Required(0):
			sum = sum.plus(balance{Confirmed: c.amount, Immature: c.amount})
		default:
			sum.Confirmed += c.amount
		}
		if c.utxo != nil {
			p.reply.Utxos = append(p.reply.Utxos, c.utxo)
		}
	}
	return sum, nil
}

func (s *snapshot) spentInMempool(ctx context.Context, outpoints []wire.OutPoint) (map[wire.OutPoint]bool, error) {
	spent := make(map[wire.OutPoint]bool, len(outpoints))
	for _, out := range outpoints {
		spent[out] = false
	}
	return spent, s.searchMempool(ctx, digest.Spenders(outpoints), func(_ chain.BlockRef, txs []*record.Tx) error {
		for tx := range inTurns(ctx, txs) {
			for _, out := range tx.Outpoints {
				if _, ours := spent[out]; ours {
					spent[out] = true
				}
			}
		}
		return nil
	})
}
