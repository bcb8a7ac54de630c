package zmq

import (
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

func newTx(n int) *source.Tx {
	msg := &wire.MsgTx{TxIn: []*wire.TxIn{{SignatureScript: make([]byte, 400)}}, LockTime: uint32(n)}
	return &source.Tx{ID: msg.TxHash(), Msg: msg}
}

func newBlock(when time.Time, txs int) *source.Block {
	msg := &wire.MsgBlock{Header: wire.BlockHeader{Timestamp: when, Bits: chaincfg.RegressionNetParams.PowLimitBits}}
	for n := range txs {
		msg.Transactions = append(msg.Transactions, newTx(n).Msg)
	}
	return source.NewBlock(msg, 1)
}

func TestTipsAreWithheldUntilOneIsRecent(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	cfg := configure(t, "--zmqpubhashblock", anyPort)
	download := insync.NewDownload(0, time.Time{}, func() time.Time { return now }, nil)
	cfg.Initial = download.Initial
	p := start(t, cfg)
	s := subscribe(t, p.sockets[0])
	old, recent := newBlock(now.Add(-24*time.Hour-time.Second), 1), newBlock(now.Add(-24*time.Hour), 1)
	for _, block := range []*source.Block{old, recent, old} {
		step := source.Step{source.Connected{Block: block}}
		download.Step(step)
		p.Step(step)
	}
	s.expect(message{hashBlock, recent.Ref.Hash.String(), 0}, message{hashBlock, old.Ref.Hash.String(), 1})
}

func TestWhichBlocksAreTips(t *testing.T) {
	a, b := newBlock(time.Unix(1, 0), 1), newBlock(time.Unix(2, 0), 1)
	off, onA, onB := source.Disconnected{Block: newBlock(time.Unix(3, 0), 1)}, source.Connected{Block: a}, source.Connected{Block: b}
	invalid := source.Disconnected{Block: off.Block, Invalidated: true}
	for name, c := range map[string]struct {
		step source.Step
		want []*source.Block
	}{
		"reorg":                       {source.Step{off, onA, onB}, []*source.Block{b}},
		"invalidation":                {source.Step{invalid, invalid}, nil},
		"invalidation, then a reorg":  {source.Step{invalid, off, onA, onB}, []*source.Block{b}},
		"invalidation, then a branch": {source.Step{invalid, invalid, onA, onB}, []*source.Block{a, b}},
	} {
		if got := newTips(c.step); !slices.Equal(got, c.want) {
			t.Errorf("%s: %d tips, want %d", name, len(got), len(c.want))
		}
	}
}

func TestFullBlockReachesAReaderBesideAStalledOne(t *testing.T) {
	p := start(t, configure(t, coreFlags("unix:"+socketPath(t))...)) // which has the smallest kernel buffer
	subscribe(t, p.sockets[0])
	s, block := subscribe(t, p.sockets[0]), newBlock(time.Now(), 7000)
	p.Step(source.Step{source.Connected{Block: block}})
	for n, tx := range block.Txs {
		s.expect(message{hashTx, tx.ID.String(), uint32(n)})
		if m := s.next(); m.Topic != rawTx || m.Seq != uint32(n) {
			t.Fatalf("transaction %d: %.20v", n, m)
		}
	}
	s.expect(message{sequence, block.Ref.Hash.String() + "43", 0}, message{hashBlock, block.Ref.Hash.String(), 0})
}

func TestOverflowOfTheBacklogLeavesExactGaps(t *testing.T) {
	p := open(t, configure(t, "--zmqpubhashtx", anyPort, "--zmqpubhashblock", anyPort, "--zmqpubsequence", anyPort))
	background(t, func() { p.sockets[0].Serve(t.Context()) })
	s, last := subscribe(t, p.sockets[0]), newBlock(time.Now(), 1)
	p.core.limit = 1
	p.Step(source.Step{source.Entered{Tx: newTx(1)}})
	p.Step(source.Step{source.Left{Tx: newTx(1), Reason: source.Mined}, source.Connected{Block: newBlock(time.Now(), 5)}})
	p.Step(source.Step{source.Connected{Block: last}})

	background(t, func() { p.core.run(t.Context()) })
	hash := last.Ref.Hash.String()
	s.expect(message{hashTx, newTx(0).ID.String(), 6}, message{sequence, hash + "43", 2}, message{hashBlock, hash, 1})
	p.Step(source.Step{source.Entered{Tx: newTx(1)}})
	s.expect(message{hashTx, newTx(1).ID.String(), 7})
	if skipped := p.core.skipped.Load(); skipped != 9 {
		t.Errorf("%d numbers count as skipped", skipped)
	}
}

func TestNothingIsEncodedForNobody(t *testing.T) {
	p := open(t, configure(t, "--zmqpubhashtx", anyPort))
	for _, unheard := range []topic{hashTx, rawTx} {
		p.core.send(unheard, func() []byte { t.Error("encoded", unheard); return nil })
	}
	idle := open(t, configure(t))
	idle.Step(source.Step{source.Entered{Tx: newTx(0)}})
	idle.Publish(1, heartbeat)
	idle.Lost()
	if len(idle.core.jobs)+len(idle.native.jobs) > 0 {
		t.Error("a publisher without sockets has work")
	}
}
