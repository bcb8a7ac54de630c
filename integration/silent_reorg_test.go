package integration

import (
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// paidBlock is the truth about a block. All its payments are to the watched wallet.
type paidBlock struct {
	chain.BlockRef
	payments []*silent.Payment
}

func (b paidBlock) matches() (all []*pb.SilentPaymentMatched) {
	for _, p := range b.payments {
		all = append(all, p.Matches...)
	}
	return all
}

func TestSilentRescansAgreeWithTheIndexOnAndOff(t *testing.T) {
	t.Parallel()
	on := fundedSilent(t, withIndex)
	off, _ := startSilent(t)
	w, base := on.newWallet(0, 1), on.Settle(t, on.gateway)
	off.secrets, off.funding = on.secrets, on.funding
	for height := range base.Height {
		block, err := on.RPC.BlockAt(t.Context(), height+1)
		check(t, err)
		off.copyBlock(t, on, block)
	}
	off.gateway.AwaitBlock(t, base)
	off.refusedWithoutIndex(t)
	keys := slices.Concat(probe.OpenGroup(t, watchers, on.gateway.Endpoint, blocksOnly), probe.OpenGroup(t, watchers, off.gateway.Endpoint, blocksOnly))
	keys.Apply(t, addWallets(w))
	light := on.tweaks(t, probe.TweakOptions{})

	pay := func() *silent.Payment {
		return silent.Pay(on.take(2), w.Plain().Gets(5000), w.Labelled(1).Gets(6000))
	}
	a, b, c, d, lost := pay(), pay(), pay(), pay(), pay()
	// Rivals have the same inputs, and so the same tweak.
	contested := on.take(1)
	loser, winner := silent.Pay(contested, w.Plain().Gets(7000)), silent.Pay(contested, w.Labelled(0).Gets(8000))
	child := silent.Pay([]silent.Coin{w.Claim(a.Matches[1])}, w.Labelled(0).Gets(3000))

	type payments = []*silent.Payment
	history := []paidBlock{{BlockRef: base}}
	for _, step := range []struct {
		depth    int // blocks to take away, before payments are mined
		payments payments
	}{
		{0, payments{a}},
		{0, payments{b, loser}},
		{2, payments{winner}},   // a rival wins, and b goes back to the mempool
		{1, payments{child, b}}, // b returns at another height
		{0, payments{c, lost}},
		{2, nil},                        // payments give way to empty blocks
		{4, payments{d, c}},             // several branches go at once
		{10, payments{loser, a, child}}, // all goes, and the loser wins after all
		{1, payments{d, b}},
	} {
		fork := len(history) - step.depth
		var txs []*regtest.Tx
		for _, p := range step.payments {
			txs = append(txs, p.Tx)
		}
		// A branch ends with an empty block, which shows that no more matches are coming.
		branch, err := on.RPC.Extend(t.Context(), history[fork-1].BlockRef, max(2, step.depth+1), regtest.NewAddress(), txs...)
		check(t, err)
		for _, stale := range history[fork:] {
			on.expectNoRow(t, stale.BlockRef, -5)
		}
		history = history[:fork]
		for _, block := range branch {
			off.copyBlock(t, on, block)
			history = append(history, paidBlock{BlockRef: block})
		}
		history[fork].payments = step.payments

		for _, block := range history[fork:] {
			light.Expect(t, want.Tweaks(block.BlockRef, lean(block.payments...)...))
		}
		for _, stream := range keys {
			live := confirmedOnly(stream.UntilBlock(t, branch[len(branch)-1]))
			stream.Compare(t, live, want.SilentIn(branch[0], history[fork].matches()...)...)
			expectRescan(t, stream, history)
		}
		replay := on.replay(t, base, probe.TweakOptions{})
		for _, block := range history {
			replay.Expect(t, want.Tweaks(block.BlockRef, lean(block.payments...)...))
			on.expectRow(t, block.BlockRef, 0, block.payments...)
		}
		replay.Close()
	}
	light.Expect(t, want.Tweaks(on.MineOnly(t)))
}

// expectRescan rescans the whole chain, in which only history pays.
func expectRescan(t *testing.T, stream *probe.Stream, history []paidBlock) {
	t.Helper()
	tip := history[len(history)-1].Height
	events := []proto.Message{&pb.RescanAccepted{ToHeight: tip}}
	for _, block := range history {
		events = append(events, want.SilentIn(block.BlockRef, block.matches()...)...)
	}
	events = append(events, &pb.RescanComplete{ToHeight: tip, Matches: uint64(len(events) - 1)})
	stream.Send(t, &pb.RescanBlocks{ToHeight: tip})
	stream.Compare(t, confirmedOnly(stream.Until(t, func(e *pb.NodeEvent) bool {
		return e.GetRescanComplete() != nil || e.GetRescanResult().GetRejected() != nil
	})), events...)
}

// confirmedOnly drops the chain's events, and the matches of what a reorg returns to the mempool.
func confirmedOnly(events []*pb.NodeEvent) []*pb.NodeEvent {
	return slices.DeleteFunc(events, func(e *pb.NodeEvent) bool {
		m := e.GetSilentPaymentMatched()
		return e.GetChain() != nil || m != nil && !m.Confirmed
	})
}

func (s *silentScene) copyBlock(t *testing.T, from *silentScene, ref chain.BlockRef) {
	t.Helper()
	block, err := from.RPC.Block(t.Context(), ref.Hash)
	check(t, err)
	check(t, s.RPC.Submit(t.Context(), block))
}

func (s *silentScene) expectNoRow(t *testing.T, block chain.BlockRef, code int) {
	t.Helper()
	err := s.RPC.Call(t.Context(), nil, "getsilentpaymentblockdata", block.Hash)
	if refusal, ok := errors.AsType[*regtest.Error](err); !ok || refusal.Code != code {
		t.Fatalf("block %v gave error %v, want code %d", block, err, code)
	}
}
