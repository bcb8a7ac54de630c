package integration

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// earlyBlocks returns the file of mainnet blocks 0 to 14131 in btcd's module, and those blocks.
func earlyBlocks(t *testing.T) (file []byte, blocks []*wire.MsgBlock) {
	cmd := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/btcsuite/btcd")
	cmd.Dir = ".."
	dir, err := cmd.Output()
	check(t, err)
	file, err = os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "blockchain", "testdata", "blk_0_to_14131.dat"))
	check(t, err)
	for rest := file; binary.LittleEndian.Uint32(rest) == uint32(wire.MainNet); {
		size, block := binary.LittleEndian.Uint32(rest[4:]), new(wire.MsgBlock)
		check(t, block.Deserialize(bytes.NewReader(rest[8:8+size])))
		blocks, rest = append(blocks, block), rest[8+size:]
	}
	return file, blocks
}

// firstPayment is block 170's transaction, and what is known of the two scripts that it pays.
type firstPayment struct {
	*wire.MsgTx
	coins map[wire.OutPoint]*wire.TxOut // the outputs to those scripts so far
}

func (p firstPayment) watches(script []byte) bool {
	return slices.ContainsFunc(p.TxOut, func(out *wire.TxOut) bool { return bytes.Equal(out.PkScript, script) })
}

// matches works out a block's matches the slow way.
func (p firstPayment) matches(block *wire.MsgBlock, ref chain.BlockRef) []proto.Message {
	var first, spends []proto.Message
	for i, tx := range block.Transactions {
		id := tx.TxHash()
		match := func(out *wire.TxOut, index int, isOutput bool) proto.Message {
			hash := chain.HashScript(out.PkScript)
			m := &pb.ScriptMatched{
				Scripthash: hash[:], Txid: id[:], IsOutput: isOutput, Index: uint32(index),
				Amount: uint64(out.Value), HasAmount: true, Coinbase: i == 0,
			}
			if !isOutput {
				spent := tx.TxIn[index].PreviousOutPoint
				m.SpentTxid, m.SpentVout = spent.Hash[:], spent.Index
			}
			return want.In(ref, m)
		}
		for vin, in := range tx.TxIn {
			spent := in.PreviousOutPoint
			if spent == p.TxIn[0].PreviousOutPoint {
				first = append(first, want.In(ref, &pb.OutpointSpent{
					OutpointTxid: spent.Hash[:], OutpointVout: spent.Index, SpendingTxid: id[:], SpendingVin: uint32(vin),
				}))
			}
			if coin := p.coins[spent]; coin != nil {
				spends = append(spends, match(coin, vin, false))
			}
		}
		for vout, out := range tx.TxOut {
			if p.watches(out.PkScript) {
				p.coins[wire.OutPoint{Hash: id, Index: uint32(vout)}] = out
				first = append(first, match(out, vout, true))
			}
		}
	}
	return append(first, spends...)
}

// TestMainnetImport runs the release, since the race detector makes these 14,131 blocks many times as slow.
func TestMainnetImport(t *testing.T) {
	t.Parallel()
	file, blocks := earlyBlocks(t)
	payment := firstPayment{blocks[170].Transactions[1], map[wire.OutPoint]*wire.TxOut{}}
	if id := payment.TxHash().String(); len(blocks) != 14132 || id != "f4184fc596403b9d638783cf57adfe4c75c605f6356fbc91338530e9831e9e16" {
		t.Fatalf("the file has %d blocks, and block 170 has the payment %s", len(blocks), id)
	}

	// Through a pipe the import cannot begin before the watches are in place.
	pipe := filepath.Join(t.TempDir(), "blocks")
	check(t, syscall.Mkfifo(pipe, 0o600))
	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	check(t, err)
	publisher, gateway := cluster.RunRelease(t, t.TempDir(), "--network", "mainnet", "--loadblock", pipe)
	g := probe.OpenGroup(t, watchers, gateway.Endpoint, blocksOnly)
	for _, out := range payment.TxOut {
		hash := chain.HashScript(out.PkScript)
		g.Apply(t, &pb.AddScripts{Scripthashes: [][]byte{hash[:]}})
	}
	g.Apply(t, &pb.AddOutpoints{Outpoints: outpoints(payment.TxIn[0].PreviousOutPoint)})

	var feeding sync.WaitGroup
	feeding.Go(func() {
		_, _ = writer.Write(file) // The node need not read the padding, and a block that it lacks fails the test.
		writer.Close()
	})
	defer feeding.Wait()
	defer writer.Close()

	var heights []uint32
	for i, block := range blocks[1:] {
		ref := chain.BlockRef{Hash: block.BlockHash(), Height: uint32(i + 1)}
		matches := payment.matches(block, ref)
		g.Expect(t, want.Block(ref))
		g.Expect(t, matches...)
		if len(matches) > 0 {
			heights = append(heights, ref.Height)
		}
	}
	if known := []uint32{9, 170, 181, 182, 183, 248}; !slices.Equal(heights, known) {
		t.Errorf("matches came at heights %v, want %v", heights, known)
	}
	t.Run("limits of history", func(t *testing.T) { historyLimits(t, publisher.RPC, gateway, g) })
	t.Run("the limit of Assure", func(t *testing.T) { assureLimit(t, sceneOf(publisher, gateway), blocks) })
}

// historyLimits needs a chain of over 10,000 blocks.
func historyLimits(t *testing.T, rpc *regtest.Client, gateway *cluster.Gateway, g probe.Group) {
	tip, err := rpc.Tip(t.Context())
	check(t, err)
	g.Refuse(t, &pb.RescanBlocks{FromHeight: 1, ToHeight: 10_001},
		&pb.RescanRejected{Reason: pb.RescanRejected_RANGE_TOO_LARGE, TipHeight: tip.Height})

	earliest, err := rpc.BlockAt(t.Context(), tip.Height-9999)
	check(t, err)
	from := &pb.Cursor{Height: 1}
	probe.OpenGroup(t, transports, gateway.Endpoint, probe.Request{Categories: probe.Chain, From: from}).Expect(t, want.Block(earliest))
	g[0].Apply(t, &pb.SetCursor{Cursor: from}, &pb.CursorAccepted{From: from, Clamped: true, EarliestReplayed: earliest.Height})
}
