package desk

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// paying returns transactions of 100,000 virtual bytes each, at these rates.
func paying(rates ...int64) (txs []*source.Tx) {
	const size = 100_000
	for _, rate := range rates {
		msg := wire.NewMsgTx(2)
		msg.AddTxIn(&wire.TxIn{})
		msg.AddTxOut(wire.NewTxOut(1000, make([]byte, size-64)))
		txs = append(txs, &source.Tx{Msg: msg, Prevouts: []wire.TxOut{{Value: 1000 + rate*size/1000}}})
	}
	return txs
}

func ten(rate int64) []int64 { return slices.Repeat([]int64{rate}, 10) }

// market is a node whose blocks hold transactions at given rates.
type market struct {
	source.History
	source.Sender
	blocks    [][]int64
	estimates []int64
	reads     int
}

func (m *market) FeeRates(context.Context, []uint32) (int64, []int64, error) {
	return 100, m.estimates, nil
}

func (m *market) Hashes(_ context.Context, _ chain.BlockRef, from, to uint32) (hashes []chainhash.Hash, _ error) {
	for height := from; height <= to; height++ {
		hashes = append(hashes, chainhash.Hash{byte(height)})
	}
	return hashes, nil
}

func (m *market) Block(_ context.Context, ref chain.BlockRef) (*source.Block, error) {
	m.reads++
	return &source.Block{Txs: append([]*source.Tx{nil}, paying(m.blocks[ref.Height]...)...)}, nil
}

func (m *market) estimator(waiting []int64) *estimator {
	return &estimator{cfg: Config{
		Sender: m, Source: m, Mempool: func() []*source.Tx { return paying(waiting...) },
		Tip: func() (chain.BlockRef, error) { return chain.BlockRef{Height: uint32(len(m.blocks) - 1)}, nil },
	}}
}

func summary(reply *clusterv1.FeesReply) (text string) {
	for _, e := range reply.Estimates {
		text += fmt.Sprintf("%d:%d:%s ", e.Blocks, e.Rate, e.Source[:1])
	}
	return text
}

func TestEstimates(t *testing.T) {
	backlog := slices.Concat(ten(2000), ten(9000), ten(5000))
	for name, c := range map[string]struct {
		market
		waiting []int64
		want    string
	}{
		"everything fits": {market{blocks: [][]int64{{90_000}}}, []int64{50_000}, "1:100:m 2:100:m 3:100:m 6:100:m 12:100:m 24:100:m 144:100:m "},
		"a backlog":       {market{blocks: [][]int64{nil}}, backlog, "1:9001:m 2:5001:m 3:2001:m 6:100:m 12:100:m 24:100:m 144:100:m "},
		"full blocks, an empty one, and a miner's own transaction": {
			market{blocks: [][]int64{{500}, ten(3000), nil, append(ten(4000)[1:], 0)}}, nil,
			"1:4000:b 2:3000:b 3:100:m 6:100:m 12:100:m 24:100:m 144:100:m ",
		},
		"the node knows some": {
			market{estimates: []int64{7000, 7000, 0, 0, 3000, 50, 0}}, backlog,
			"1:7000:n 2:7000:n 3:3000:n 6:3000:n 12:3000:n 24:100:n 144:100:m ",
		},
	} {
		reply, err := c.estimator(c.waiting).answer(t.Context(), nil)
		if err != nil || summary(reply) != c.want || reply.Minimum != 100 {
			t.Errorf("%s: got %s and %v\nwant %s", name, summary(reply), err, c.want)
		}
	}
}

func TestEachBlockIsReadOnce(t *testing.T) {
	m := &market{blocks: make([][]int64, 100)}
	e := m.estimator(nil)
	for range 3 {
		m.blocks = append(m.blocks, nil)
		if _, err := e.recentCutoffs(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if m.reads != sampleBlocks+2 || len(e.sampled) != sampleBlocks {
		t.Errorf("%d reads, and %d blocks kept", m.reads, len(e.sampled))
	}
}

func TestSoonerIsNeverCheaper(t *testing.T) {
	rate := rapid.Int64Range(0, 5000)
	rapid.Check(t, func(t *rapid.T) {
		var waiting queue
		for _, r := range slices.Backward(slices.Sorted(slices.Values(rapid.SliceOf(rate).Draw(t, "mempool")))) {
			waiting = append(waiting, bid{r, 400_000})
		}
		minimum := rate.Draw(t, "minimum")
		reply := estimate([]uint32{1, 2, 6, 144}, minimum, rapid.SliceOfN(rate, 4, 4).Draw(t, "node"), waiting, rapid.SliceOf(rate).Draw(t, "blocks"))
		for i, e := range reply.Estimates {
			if e.Rate < uint64(minimum) || i > 0 && e.Rate > reply.Estimates[i-1].Rate {
				t.Fatal(summary(reply))
			}
		}
	})
}
