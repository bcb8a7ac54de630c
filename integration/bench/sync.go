package main

import (
	"os"
	"slices"
	"time"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// A full block of the sync row has this many transactions, each of two signed inputs and two outputs.
const syncBlocks, syncTxs = 4, 4400

// syncCPU has a new publisher and a new Core take turns at fetching one Core's chain. Neither assumes a block valid on regtest.
func syncCPU(t *trial) float64 {
	if os.Getenv("SATCAST_BITCOIND") == "" {
		t.skip("SATCAST_BITCOIND names no Bitcoin Core")
	}
	source := cluster.StartBitcoind(t)
	t.mineSigned(source.RPC)
	tip, err := source.RPC.Tip(t.ctx)
	t.check(err)
	syncing := func(name string, start func(*trial) (*cluster.Process, *regtest.Client)) contender {
		return contender{name, func() float64 {
			return t.apart(func(t *trial) float64 {
				node, rpc := start(t)
				return t.cpuOver(func() {
					t.check(rpc.Call(t.ctx, nil, "addnode", source.Peer, "onetry"))
					node.Await(t, "the source's tip", func() bool {
						time.Sleep(100 * time.Millisecond) // Each question costs the node CPU.
						reached, err := rpc.Tip(t.ctx)
						return err == nil && reached == tip
					})
				}, node)
			})
		}}
	}
	return t.ratio("s of CPU",
		syncing("satcast", func(t *trial) (*cluster.Process, *regtest.Client) {
			p := cluster.StartPublisher(t, t.TempDir())
			t.profile("publisher", p.Process)
			return p.Process, p.RPC
		}),
		syncing("Bitcoin Core", func(t *trial) (*cluster.Process, *regtest.Client) {
			core := cluster.StartBitcoind(t)
			return core.Process, core.RPC
		}))
}

// signedCoin is a P2WPKH output with its key.
type signedCoin struct {
	outpoint wire.OutPoint
	out      *wire.TxOut
	key      *btcec.PrivateKey
}

// mineSigned mines the full blocks. Each spends all that the one before has paid, and each coin of a block has a key of its own.
func (t *trial) mineSigned(rpc *regtest.Client) {
	const amount = 100_000
	coins, outputs := make([]signedCoin, 2*t.capped(syncTxs)), []*wire.TxOut{}
	for i, secret := range madeUp(0, len(coins)) {
		key, public := btcec.PrivKeyFromBytes(secret)
		script := append([]byte{txscript.OP_0, txscript.OP_DATA_20}, address.Hash160(public.SerializeCompressed())...)
		coins[i] = signedCoin{out: wire.NewTxOut(amount, script), key: key}
		outputs = append(outputs, coins[i].out)
	}
	wallet, err := regtest.NewWallet(t.ctx, rpc, 1)
	t.check(err)
	funding, err := wallet.Pay(outputs...)
	t.check(err)
	mine := func(txs ...*regtest.Tx) {
		tip, err := rpc.Tip(t.ctx)
		t.check(err)
		_, err = rpc.Extend(t.ctx, tip, 1, regtest.NewAddress(), txs...)
		t.check(err)
	}
	mine(funding)
	for i, id := 0, funding.ID(); i < len(coins); i++ {
		coins[i].outpoint = wire.OutPoint{Hash: id, Index: uint32(i)}
	}
	for range t.capped(syncBlocks) {
		var txs []*regtest.Tx
		for pair := range slices.Chunk(coins, 2) {
			txs = append(txs, t.respend(pair))
		}
		mine(txs...)
	}
}

// respend pays coins to their own keys, and moves them to the new outputs.
func (t *trial) respend(coins []signedCoin) *regtest.Tx {
	tx, spent := wire.NewMsgTx(2), txscript.NewMultiPrevOutFetcher(nil)
	for _, c := range coins {
		tx.AddTxIn(wire.NewTxIn(&c.outpoint, nil, nil))
		tx.AddTxOut(c.out)
		spent.AddPrevOut(c.outpoint, c.out)
	}
	hashes, id := txscript.NewTxSigHashes(tx, spent), tx.TxHash()
	for i, c := range coins {
		var err error
		tx.TxIn[i].Witness, err = txscript.WitnessSignature(tx, hashes, i, c.out.Value, c.out.PkScript, txscript.SigHashAll, c.key, true)
		t.check(err)
		coins[i].outpoint = wire.OutPoint{Hash: id, Index: uint32(i)}
	}
	return &regtest.Tx{Msg: tx}
}
