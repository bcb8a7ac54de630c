package node_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

var miner = regtest.NamedAddress("miner")

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimDir); dir != "" {
		runVictim(dir)
	}
	os.Exit(m.Run())
}

func check(t nodetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// rig is a node whose blocks and transactions have names.
type rig struct {
	*node.Node
	t     nodetest.T
	cfg   node.Config
	sink  *nodetest.Recorder
	names map[chainhash.Hash]string
}

// quickConfig lets a reward be spent in the next block, which saves a test from mining a hundred.
func quickConfig(dir string) node.Config {
	cfg := nodetest.Config(dir)
	params := *cfg.Params
	params.CoinbaseMaturity = 1
	cfg.Params, cfg.TxIndex = &params, true
	return cfg
}

func newRig(t nodetest.T, dir string) *rig {
	r := &rig{t: t, cfg: quickConfig(dir), names: map[chainhash.Hash]string{}}
	r.Node, r.sink = nodetest.Open(t, r.cfg)
	return r
}

func (r *rig) restart() {
	r.t.Helper()
	check(r.t, r.Close())
	r.Node, r.sink = nodetest.Open(r.t, r.cfg)
}

// fund mines two blocks, and returns n confirmed coins.
func (r *rig) fund(n int) []regtest.Coin {
	r.t.Helper()
	block, err := r.ReadBlock(r.mine("").Hash)
	check(r.t, err)
	owner := regtest.NewAddress()
	outputs := make([]*wire.TxOut, n)
	for i := range outputs {
		outputs[i] = owner.Output(1_000_000)
	}
	split := regtest.NewTx(regtest.CoinsOf(block.Transactions[0], miner), miner, outputs...)
	r.extend(r.Tip(), "", split)
	r.sink.Take()
	return regtest.CoinsOf(split.Msg, owner)
}

func (r *rig) mine(name string) chain.BlockRef {
	r.t.Helper()
	hash, err := r.Mine(context.Background(), miner.Script())
	check(r.t, err)
	r.names[hash] = name
	return r.Tip()
}

// child returns a block that has not been submitted.
func (r *rig) child(parent chain.BlockRef, txs ...*regtest.Tx) *wire.MsgBlock {
	r.t.Helper()
	h, err := r.Header(parent.Hash)
	check(r.t, err)
	block, err := regtest.NewBlock(parent, h.Timestamp.Add(time.Second), miner, txs...)
	check(r.t, err)
	return block
}

func (r *rig) extend(parent chain.BlockRef, name string, txs ...*regtest.Tx) chain.BlockRef {
	r.t.Helper()
	block := r.child(parent, txs...)
	_, err := r.SubmitBlock(block)
	check(r.t, err)
	r.names[block.BlockHash()] = name
	return chain.BlockRef{Hash: block.BlockHash(), Height: parent.Height + 1}
}

// spend returns a transaction that has not been sent.
func (r *rig) spend(name string, coin regtest.Coin) *regtest.Tx {
	tx := regtest.NewTx([]regtest.Coin{coin}, regtest.NewAddress())
	r.names[tx.ID()] = name
	return tx
}

// expect compares the steps since the last call. C and D are blocks, + and - the mempool's changes.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	r.compare(r.sink.Take(), want...)
}

func (r *rig) compare(steps []source.Step, want ...string) {
	r.t.Helper()
	var got []string
	for _, step := range steps {
		var words []string
		for _, change := range step {
			switch c := change.(type) {
			case source.Entered:
				words = append(words, "+"+r.names[c.Tx.ID])
			case source.Left:
				words = append(words, "-"+r.names[c.Tx.ID]+":"+reasons[c.Reason])
			case source.Connected:
				words = append(words, "C:"+r.names[c.Block.Ref.Hash])
			case source.Disconnected:
				words = append(words, "D:"+r.names[c.Block.Ref.Hash])
			}
		}
		got = append(got, strings.Join(words, " "))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		r.t.Fatalf("steps:\n got %q\nwant %q", got, want)
	}
}

var reasons = map[source.Reason]string{
	source.Mined: "mined", source.Replaced: "replaced", source.BlockConflict: "conflict", source.Expired: "expired", source.Reorged: "reorged",
}

func (r *rig) expectTip(want chain.BlockRef) {
	r.t.Helper()
	if tip := r.Tip(); tip != want {
		r.t.Fatalf("the tip is %q at %d, want %q at %d", r.names[tip.Hash], tip.Height, r.names[want.Hash], want.Height)
	}
}
