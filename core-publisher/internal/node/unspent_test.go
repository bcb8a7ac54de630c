package node_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
)

func TestUnspentFollowsTheConfirmedChain(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir())
	// There are enough for an index to take three bytes in the database.
	split := regtest.NewTx(r.fund(200), miner, slices.Repeat([]*wire.TxOut{miner.Output(10_000)}, 16_600)...)
	r.extend(r.Tip(), "", split)
	coins := regtest.CoinsOf(split.Msg, miner)
	outpoints, want := make([]wire.OutPoint, len(coins)), slices.Repeat([]bool{true}, len(coins))
	for i, coin := range coins {
		outpoints[i] = coin.OutPoint
	}
	mined, pending := r.spend("", coins[128]), r.spend("", coins[1])
	outpoints, want = append(outpoints, pending.Change().OutPoint, mined.Change().OutPoint), append(want, false, false)
	expect := func(when string, confirmed bool) {
		t.Helper()
		want[128], want[len(want)-1] = !confirmed, confirmed
		if got, _, err := r.Unspent(t.Context(), outpoints); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: %d answers, which are not the right ones; error %v", when, len(got), err)
		}
	}
	r.restart() // moves the coins from the cache to the database
	check(t, r.SendTx(pending.Msg, 0))
	expect("with a spend in the mempool", false)
	block := r.extend(r.Tip(), "", mined)
	expect("with a spend in the cache alone", true)
	r.restart()
	expect("with a spend in the database", true)
	check(t, r.Invalidate(block.Hash))
	expect("with the spend undone", false)

	check(t, r.Close())
	if _, _, err := r.Unspent(t.Context(), outpoints); err == nil {
		t.Error("a closed node answered")
	}
}

// It is not parallel, since it measures the heap.
func TestMissingCoinsAreNotRemembered(t *testing.T) {
	r := newRig(t, t.TempDir())
	outpoints := make([]wire.OutPoint, 60_000)
	for i := range outpoints {
		outpoints[i] = wire.OutPoint{Hash: chainhash.Hash{1}, Index: uint32(i)}
	}
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before := heap()
	_, _, err := r.Unspent(t.Context(), outpoints)
	check(t, err)
	for _, out := range outpoints[:20_000] {
		_, _, err := r.Coin(out, true)
		check(t, err)
	}
	if grown := heap() - before; grown > 500_000 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	runtime.KeepAlive(outpoints)
}

func TestLookUpsBetweenBlocksDoNotOverfillTheCache(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir())
	var coins []regtest.Coin
	for funds := range slices.Chunk(r.fund(200), 100) {
		split := regtest.NewTx(funds, miner, slices.Repeat([]*wire.TxOut{miner.Output(1000)}, 15_000)...)
		r.extend(r.Tip(), "", split)
		coins = append(coins, regtest.CoinsOf(split.Msg, miner)...)
	}
	for name, lookUp := range map[string]func([]regtest.Coin){
		"a question": func(batch []regtest.Coin) {
			for _, c := range batch {
				if coin, _, err := r.Coin(c.OutPoint, false); err != nil || coin == nil {
					t.Fatalf("%s gave %v, %v", c.OutPoint, coin, err)
				}
			}
		},
		"a payment": func(batch []regtest.Coin) { check(t, r.SendTx(regtest.NewTx(batch, miner).Msg, 0)) },
	} {
		r.restart()
		for batch := range slices.Chunk(coins, 100) {
			if lookUp(batch); r.CoinCacheUse() > 1.05 {
				t.Fatalf("%s took the cache to %.2f of its limit", name, r.CoinCacheUse())
			}
		}
	}
}
