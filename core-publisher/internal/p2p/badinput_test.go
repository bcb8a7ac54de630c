package p2p

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

func TestRubbishIsBanned(t *testing.T) {
	r := newRig(t)
	for name, spoil := range map[string]func(ping []byte){
		"magic":    func(ping []byte) { ping[0]++; copy(ping[4:], "nope") },
		"checksum": func(ping []byte) { ping[20]++ },
		"length":   func(ping []byte) { binary.LittleEndian.PutUint32(ping[16:], 1<<30) },
		"content":  func(ping []byte) { copy(ping[4:], "block") },
	} {
		t.Log(name)
		p := r.guest()
		frame := p.frame(wire.NewMsgPing(7))
		spoil(frame)
		_, err := p.conn.Write(frame)
		check(t, err)
		p.expectDrop()
		r.expectBan(p, true)
	}

	t.Log("an unknown command is not rubbish, and nor is a cut connection")
	p := r.guest()
	frame := p.frame(wire.NewMsgPing(7))
	_, err := p.conn.Write(slices.Concat(frame[:4], []byte("news"), frame[8:]))
	check(t, err)
	p.settle()
	_, err = p.conn.Write(frame[:len(frame)-1])
	check(t, err)
	p.conn.Close()
	r.await("the peer to go", func() bool { return len(r.peers()) == 0 })
	r.expectBan(p, false)
}

func TestBadHandshakesAreOnlyDropped(t *testing.T) {
	r := newRig(t)
	old, mirror := greeting(), greeting()
	old.ProtocolVersion, mirror.Nonce = 70002, r.nonce
	framer := &remote{t: t, magic: r.node.Params().Net}
	huge := framer.frame(greeting())
	binary.LittleEndian.PutUint32(huge[16:], maxGreeting+1)
	for _, opening := range [][]byte{framer.frame(old), framer.frame(mirror), framer.frame(wire.NewMsgVerAck()), huge, make([]byte, 64)} {
		p := r.knock("11.0.0.1:1")
		_, err := p.conn.Write(opening)
		check(t, err)
		p.expectDrop()
		r.expectBan(p, false)
	}
}

func TestSilentPeersAreDropped(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.timing.handshake = time.Millisecond }))
	r.knock("11.0.0.1:1").expectDrop()
	r.tune = func(n *Network) { n.timing.silence = 20 * time.Millisecond }
	r.restart()
	p := r.knock("11.0.0.1:1")
	p.send(greeting(), wire.NewMsgVerAck())
	p.expectDrop()
}

func TestAPeerThatDoesNotReadIsDropped(t *testing.T) {
	r := newRig(t)
	r.fund(2000)
	greedy, other := r.guest(), r.guest()
	ask := &wire.MsgGetData{InvList: slices.Repeat(inventory(wire.InvTypeWitnessBlock, r.node.Tip().Hash), wire.MaxInvPerMsg)}
	greedy.send(ask, ask, ask, ask)
	r.await("the peer to go", func() bool { return len(r.peers()) == 1 })
	other.settle()
}

func TestInvalidHeaders(t *testing.T) {
	r := newRig(t)
	r.fund(1)
	child := func(change func(*wire.BlockHeader)) *wire.MsgBlock {
		block := r.grow(r.node.Tip(), 1)[0]
		change(&block.Header)
		return remine(block)
	}
	lazy := r.grow(r.node.Tip(), 1)
	for meetsTarget(&lazy[0].Header) {
		lazy[0].Header.Nonce++
	}
	for name, run := range map[string][]*wire.MsgBlock{
		"no work":    lazy,
		"too old":    {child(func(h *wire.BlockHeader) { h.Timestamp = h.Timestamp.Add(-time.Hour) })},
		"difficulty": {child(func(h *wire.BlockHeader) { h.Bits-- })},
		"a gap":      {r.grow(r.node.Tip(), 1)[0], r.grow(r.node.Tip(), 2)[1]},
	} {
		t.Log(name)
		p := r.guest()
		p.announce(run...)
		p.expectDrop()
		r.expectBan(p, true)
	}

	t.Log("the wrong clock may be ours")
	p := r.guest()
	p.announce(child(func(h *wire.BlockHeader) { h.Timestamp = h.Timestamp.Add(5 * time.Hour) }))
	p.expectNoRequest()
}

func TestAnInvalidBlockBansOnlyItsSender(t *testing.T) {
	r := newRig(t)
	r.fund(1)
	for name, spoil := range map[string]func(coinbase *wire.MsgTx){
		"stored":     func(coinbase *wire.MsgTx) { coinbase.TxOut[0].Value++ },
		"not stored": func(coinbase *wire.MsgTx) { coinbase.TxOut[0].Value = -1 },
	} {
		t.Log(name)
		tip := r.node.Tip()
		bad, good := r.grow(tip, 1)[0], r.grow(tip, 1)[0]
		spoil(bad.Transactions[0])
		after := r.grow(chain.BlockRef{Hash: remine(bad).BlockHash(), Height: tip.Height + 1}, 1)[0]
		sender, echo := r.guest(), r.guest()
		sender.announce(bad, after)
		sender.settle()
		echo.announce(bad, after)
		echo.settle()
		sender.serve(bad)
		sender.expectDrop()
		r.expectBan(sender, true)

		echo.announce(bad, after)
		echo.expectNoRequest()
		echo.supply(good)
		r.awaitTip(good)
	}
}

func TestAMutatedBlockDoesNotSpoilItsHash(t *testing.T) {
	r := newRig(t)
	coins := r.fund(12)
	for name, mutate := range map[string]func(*wire.MsgBlock){
		"a transaction less": func(b *wire.MsgBlock) { b.Transactions = b.Transactions[:2] },
		"the last one twice": func(b *wire.MsgBlock) { b.Transactions = append(b.Transactions, b.Transactions[2]) },
		"no transactions":    func(b *wire.MsgBlock) { b.Transactions = nil },
		"another witness":    func(b *wire.MsgBlock) { b.Transactions[1].TxIn[0].Witness = wire.TxWitness{{1}} },
		"no witnesses": func(b *wire.MsgBlock) {
			for _, tx := range b.Transactions {
				tx.TxIn[0].Witness = nil
			}
		},
	} {
		t.Log(name)
		block := r.grow(r.node.Tip(), 1, spend(coins[0]), spend(coins[1]))[0]
		coins = coins[2:]
		forged := block.Copy()
		mutate(forged)
		forger, honest := r.guest(), r.guest()
		forger.announce(block)
		forger.settle()
		honest.announce(block)
		honest.settle()
		forger.serve(forged)
		forger.expectDrop()
		honest.serve(block)
		r.awaitTip(block)
		r.expectBan(forger, true)
		r.expectBan(honest, false)
	}
}

func TestNoWitnessIsTakenBeforeSegwit(t *testing.T) {
	r := newRig(t, func(r *rig) { r.nodeCfg.Params.Deployments[chaincfg.DeploymentSegwit].AlwaysActiveHeight = 0 })
	padded := r.grow(r.node.Tip(), 1)[0]
	block := padded.Copy()
	block.Transactions[0].TxIn[0].Witness = nil
	forger := r.guest()
	forger.supply(padded)
	forger.expectDrop()
	r.guest().supply(block)
	r.awaitTip(block)
}

func TestAnInvalidatedChainIsNobodysFault(t *testing.T) {
	r := newRig(t)
	blocks, p := r.grow(r.node.Tip(), 3), r.guest()
	p.supply(blocks[0])
	r.awaitTip(blocks[0])
	p.announce(blocks[1])
	p.expectRequest(blocks[1].BlockHash())
	check(t, r.node.Invalidate(blocks[0].BlockHash()))
	p.send(blocks[1])
	r.await("the block to be refused", func() bool { return r.log.Count("ignoring a chain") == 1 })
	p.announce(blocks...)
	p.expectNoRequest()

	check(t, r.node.Reconsider(blocks[0].BlockHash()))
	p.supply(blocks[1:]...)
	r.awaitTip(blocks[2])
}

func TestBansOutliveARestartAndThenEnd(t *testing.T) {
	r := newRig(t)
	rogue, unwanted := r.guest(), r.guest()
	rogue.send(&wire.MsgBlock{Header: wire.BlockHeader{MerkleRoot: chainhash.Hash{1}}})
	rogue.expectDrop()
	check(t, r.Ban(netip.PrefixFrom(unwanted.addr.Addr(), 24), time.Now().Add(never).Unix()))
	unwanted.expectDrop()

	r.restart()
	r.knock(rogue.addr.String()).expectDrop()
	r.knock("11.2.0.200:1").expectDrop()
	r.node.SetMockTime(time.Now().Add(2 * time.Hour).Unix())
	r.knock(rogue.addr.String()).greet()
	r.expectBan(unwanted, true)
}

func TestAManualPeerIsDroppedButDialledAgain(t *testing.T) {
	r := newRig(t, func(r *rig) { r.options.Connect = []string{"11.0.0.1"} })
	p := r.called().greet()
	p.send(&wire.MsgBlock{})
	p.expectDrop()
	r.expectBan(p, false)
	if again := r.called().greet(); again.addr.String() != "11.0.0.1:18444" {
		t.Errorf("dialled %s", again.addr)
	}
}
