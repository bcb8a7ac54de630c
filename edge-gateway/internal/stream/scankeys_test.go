package stream_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// wallet is a number from which a silent-payment wallet's keys follow.
type wallet int

func (w wallet) key(use string) *btcec.PrivateKey {
	key, _ := btcec.PrivKeyFromBytes(hashOf(fmt.Append(nil, use, int(w))))
	return key
}

func (w wallet) id() []byte { return w.key("scan").PubKey().SerializeCompressed() }

func (w wallet) target(labels ...uint32) *eventsv1.SilentPaymentTarget {
	return &eventsv1.SilentPaymentTarget{
		ScanSecret: w.key("scan").Serialize(), SpendPubkey: w.key("spend").PubKey().SerializeCompressed(), Labels: labels,
	}
}

func addWallets(from, to wallet) *eventsv1.AddSilentPayments {
	add := &eventsv1.AddSilentPayments{}
	for w := from; w < to; w++ {
		add.Targets = append(add.Targets, w.target())
	}
	return add
}

func taproot(key *btcec.PrivateKey) []byte {
	return append([]byte{0x51, 32}, key.PubKey().SerializeCompressed()[1:]...)
}

// eligible returns a transaction that has a tweak, and pays nobody.
func eligible(amount uint64) record.Tx {
	spent, script := wire.OutPoint{Hash: randomHash()}, taproot(wallet(0).key("other"))
	msg := &wire.MsgTx{TxIn: []*wire.TxIn{{PreviousOutPoint: spent, Witness: wire.TxWitness{make([]byte, 64)}}}}
	var raw bytes.Buffer
	_ = msg.Serialize(&raw) // A buffer takes every write.
	coins := []record.Coin{coin(script, amount)}
	return record.Tx{ID: randomHash(), Raw: raw.Bytes(), Outpoints: []wire.OutPoint{spent}, Prevouts: coins, Outputs: coins}
}

// pay returns a silent payment, to the wallet's label if one is given.
func (w wallet) pay(t *testing.T, amount uint64, label ...uint32) record.Tx {
	tx := eligible(amount)
	entries, err := bip352.NewPool().Entries(t.Context(), []record.Tx{tx})
	must(t, err)
	tweak, err := btcec.ParsePubKey(entries[0].Tweak[:])
	must(t, err)
	var shared btcec.JacobianPoint
	tweak.AsJacobian(&shared)
	btcec.ScalarMultNonConst(&w.key("scan").Key, &shared, &shared)
	key := w.key("spend")
	add := func(tag string, secret []byte, n uint32) {
		term, _ := btcec.PrivKeyFromBytes(chainhash.TaggedHash([]byte(tag), binary.BigEndian.AppendUint32(secret, n))[:])
		key.Key.Add(&term.Key)
	}
	add("BIP0352/SharedSecret", btcec.JacobianToByteSlice(shared), 0)
	for _, m := range label {
		add("BIP0352/Label", w.key("scan").Serialize(), m)
	}
	tx.Outputs = []record.Coin{coin(taproot(key), amount)}
	return tx
}

func TestScanKeysMatchOnceInTheMempoolAndOnceInEachBlock(t *testing.T) {
	g := newGateway(t, 100)
	c, w := g.watcher("free"), wallet(1)
	early, labelled, plain := w.pay(t, 1), w.pay(t, 2, 7), w.pay(t, 3)
	g.enter(early)
	c.ask(addWallets(w, w+1))
	g.enter(labelled)
	c.ask(&eventsv1.AddSilentPayments{Targets: []*eventsv1.SilentPaymentTarget{w.target(7)}})
	g.enter(plain)
	g.enter(wallet(2).pay(t, 4))
	c.expect("silent 3")

	// The first two entered before a key that finds them, and the last was never in the mempool.
	g.mine(early, labelled, plain, w.pay(t, 5))
	c.expect("silent 1 at 1", "silent 2 at 1", "silent 3 at 1", "silent 5 at 1")
	g.reorg(1, nil, []record.Tx{plain})
	c.expect("silent 3 at 2")

	c.ask(&eventsv1.RemoveSilentPayments{ScanPubkeys: [][]byte{w.id()}})
	g.mine(w.pay(t, 6))
	c.expect()
}

func TestAScanAtAdmissionIsNotRepeated(t *testing.T) {
	g := newGateway(t, 100)
	c, w := g.watcher("free"), wallet(1)
	c.ask(addWallets(w, w+1))
	// No real transaction changes its outputs. This one would match only if it were scanned again.
	tx := w.pay(t, 1)
	disguised := tx
	disguised.Outputs = tx.Prevouts
	g.enter(disguised)
	g.mine(tx)
	c.expect()
}

func TestAScanThatWasSkippedIsMadeUpFor(t *testing.T) {
	g := newGateway(t, 4)
	c, w := g.watcher("free"), wallet(1)
	c.ask(addWallets(w, w+1))
	resume, tx := c.stall(), w.pay(t, 1)
	g.enter(tx)
	for range 8 {
		g.enter(eligible(1))
	}
	g.settle()
	resume()
	c.expect("ack true", "lagged at 0")
	g.mine(tx)
	c.expect("silent 1 at 1")
}

func TestEveryPaymentConfirmsWhenTheMemoOverflows(t *testing.T) {
	g := newGateway(t, 4*tracker.MaxRememberedPayments)
	c, w := g.watcher("free"), wallet(1)
	c.ask(addWallets(w, w+1))
	txs := slices.Repeat([]record.Tx{w.pay(t, 1)}, tracker.MaxRememberedPayments+2)
	for i := range txs {
		txs[i].ID = randomHash()
		g.enter(txs[i])
	}
	g.mine(txs...)
	if got := len(c.drain()); got != 2*len(txs) {
		t.Errorf("%d matches for %d payments", got, len(txs))
	}
}

func TestScanKeysHaveACapAndAPrice(t *testing.T) {
	g := newGateway(t, 100)
	kind := &rejected{Kind: eventsv1.WatchAddRejected_SILENT_PAYMENTS}
	overCap := func(required uint64) *rejected {
		return &rejected{Reason: eventsv1.WatchAddRejected_CAP_EXCEEDED, Required: required, Quota: maxScanKeys}
	}
	c := g.watcher("free")
	c.ask(addWallets(0, maxScanKeys))
	c.refusedAs(addWallets(maxScanKeys-1, maxScanKeys+1), kind, overCap(maxScanKeys+1), &rejected{ScanPubkeys: [][]byte{wallet(maxScanKeys).id()}})
	c.refusedAs(&eventsv1.AddSilentPayments{Targets: make([]*eventsv1.SilentPaymentTarget, maxTargets+1)}, kind, overCap(maxTargets+1))
	c.ask(&eventsv1.SetWatchSet{SilentPayments: addWallets(0, maxScanKeys+1).Targets}, "not replaced CAP_EXCEEDED 17/16")
	c.ask(&eventsv1.SetWatchSet{Categories: muted, SilentPayments: addWallets(maxScanKeys-1, maxScanKeys+2).Targets}, "replaced +2 -15 =1")
	g.enter(wallet(0).pay(t, 1))
	g.enter(wallet(maxScanKeys).pay(t, 2))
	c.expect("silent 2")

	// With the quota or the rate spent, new labels still apply.
	for _, tokenID := range []string{"limited", "slow"} {
		c = g.watcher(tokenID)
		c.ask(addWallets(0, testQuota))
		if tokenID == "limited" {
			c.ask(addWallets(testQuota, testQuota+1), "refused QUOTA_EXCEEDED")
		}
		for label := range uint32(10) {
			c.ask(&eventsv1.AddSilentPayments{Targets: []*eventsv1.SilentPaymentTarget{wallet(1).target(label)}})
		}
		g.enter(wallet(1).pay(t, 3, 8))
		g.enter(wallet(1).pay(t, 4, 9))
		c.expect("silent 4")
		c.ask(&eventsv1.RemoveSilentPayments{ScanPubkeys: [][]byte{wallet(1).id()}})
	}
	if held := g.held(); held != testQuota-1 {
		t.Errorf("%d units are held", held)
	}
	g.watcher("reader").ask(addWallets(0, 1), "refused PERMISSION_DENIED")
}

func TestInvalidScanKeysAreSkippedAndCounted(t *testing.T) {
	g := newGateway(t, 100)
	c, add := g.watcher("free"), addWallets(0, 4)
	add.Targets[0].ScanSecret = make([]byte, 32)
	add.Targets[1].SpendPubkey[0] = 4
	for label := range uint32(17) {
		add.Targets[2].Labels = append(add.Targets[2].Labels, label)
	}
	msg := control(add)
	msg.RequestId = 1
	c.send(msg)
	if ack := c.expect("ack true")[0].GetAck(); ack.Skipped != 3 || !strings.HasPrefix(ack.Error, "targets[0] ") {
		t.Errorf("got %v", ack)
	}
	g.enter(wallet(2).pay(t, 1))
	g.enter(wallet(3).pay(t, 2))
	c.expect("silent 2")
}

func TestScanSecretsAreWiped(t *testing.T) {
	g := newGateway(t, 100)
	for name, drop := range map[string]func(*client){
		"removal":     func(c *client) { c.ask(&eventsv1.RemoveSilentPayments{ScanPubkeys: [][]byte{wallet(1).id()}}) },
		"new labels":  func(c *client) { c.ask(addWallets(1, 2)) },
		"replacement": func(c *client) { c.ask(&eventsv1.SetWatchSet{Categories: muted}, "replaced +0 -1 =0") },
		"the end":     func(c *client) { c.close() },
	} {
		c, add := g.watcher("free"), addWallets(1, 2)
		c.ask(add)
		if secret := add.Targets[0].ScanSecret; !bytes.Equal(secret, make([]byte, 32)) {
			t.Errorf("the control message still has its secret")
		}
		keys := slices.Clone(c.sub.ScanKeys())
		_, err := bip352.NewPool().Scan(t.Context(), nil, keys)
		must(t, err)
		drop(c)
		if _, err := bip352.NewPool().Scan(t.Context(), nil, keys); err == nil {
			t.Errorf("the secret outlived %s", name)
		}
	}
}

func TestRescanDoesWithoutAnIndexThatFails(t *testing.T) {
	g, index := newIndexedGateway(t)
	c, w := g.watcher("free"), wallet(1)
	for amount := range uint64(5) {
		g.mine(eligible(9), w.pay(t, amount))
	}
	c.ask(addWallets(w, w+1))
	for _, damaged := range []uint32{0, 1, 3} {
		index.damaged.Store(damaged)
		c.send(control(&eventsv1.RescanBlocks{FromHeight: 0, ToHeight: 5}))
		got := describeAll(c.until(func(e *eventsv1.NodeEvent) bool { return e.GetRescanComplete() != nil }))
		want := []string{"rescan 0-5 clamped=false", "silent 0 at 1", "silent 1 at 2", "silent 2 at 3", "silent 3 at 4", "silent 4 at 5", "rescanned 5"}
		if !slices.Equal(got, want) {
			t.Errorf("without row %d: got %q", damaged, got)
		}
	}
	if index.asked.Load() == 0 {
		t.Error("the index was never asked")
	}
}
