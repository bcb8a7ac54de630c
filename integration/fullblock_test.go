package integration

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/testkit/vectortest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

// fullBlock is a mainnet block with what an independent script found in it.
type fullBlock struct {
	Height       uint32
	Hash         chainhash.Hash `json:"block_hash"`
	Scripthashes []struct {
		Scripthash hexBytes
		Matches    []struct {
			Txid     chainhash.Hash
			IsOutput bool `json:"is_output"`
			Index    uint32
			Amount   uint64
		}
	}
	Outpoints []struct {
		Txid    chainhash.Hash `json:"outpoint_txid"`
		Vout    uint32         `json:"outpoint_vout"`
		Spender chainhash.Hash `json:"spending_txid"`
		Vin     uint32         `json:"spending_vin"`
	}
	Prefixes []struct {
		Prefix        hexBytes
		Bits          uint32
		Txs, Prevouts int
		ByOutput      int `json:"txs_by_output"`
		ByPrevout     int `json:"txs_by_prevout"`
	}

	raw      []byte
	prevouts []json.RawMessage
}

func readFullBlock(t testing.TB, height string) *fullBlock {
	b := &fullBlock{raw: vectortest.Read(t, "mainnet/"+height+".block.zst")}
	vectortest.ReadJSON(t, "mainnet/"+height+".expected.json", b)
	for line := range bytes.Lines(vectortest.Read(t, "mainnet/"+height+".prevouts.jsonl.zst")) {
		b.prevouts = append(b.prevouts, line)
	}
	return b
}

// tally counts matches by a description of each, so that their order does not matter.
type tally map[string]int

func (c tally) script(hash, txid []byte, isOutput bool, index uint32, amount uint64) {
	c[fmt.Sprintf("script %x tx %x output %t index %d amount %d", hash, txid, isOutput, index, amount)]++
}

func (c tally) outpoint(txid []byte, vout uint32, spender []byte, vin uint32) {
	c[fmt.Sprintf("outpoint %x:%d spent by %x:%d", txid, vout, spender, vin)]++
}

func (c tally) prefix(p *pb.ScriptPrefix, what string, n int) {
	if n > 0 {
		c[fmt.Sprintf("prefix %x/%d %s", p.Prefix, p.Bits, what)] += n
	}
}

// expectations returns what to watch, the tally that it must give, and the number of events.
func (b *fullBlock) expectations() (set *pb.SetWatchSet, expected tally, events int) {
	set, expected = &pb.SetWatchSet{Categories: probe.Chain}, tally{}
	for _, s := range b.Scripthashes {
		set.Scripthashes = append(set.Scripthashes, s.Scripthash)
		for _, m := range s.Matches {
			expected.script(s.Scripthash, m.Txid[:], m.IsOutput, m.Index, m.Amount)
		}
		events += len(s.Matches)
	}
	for _, o := range b.Outpoints {
		set.Outpoints = append(set.Outpoints, &pb.Outpoint{Txid: o.Txid[:], Vout: o.Vout})
		expected.outpoint(o.Txid[:], o.Vout, o.Spender[:], o.Vin)
		events++
	}
	for _, p := range b.Prefixes {
		prefix := &pb.ScriptPrefix{Prefix: p.Prefix, Bits: p.Bits}
		set.Prefixes = append(set.Prefixes, prefix)
		expected.prefix(prefix, "transactions", p.Txs)
		expected.prefix(prefix, "by output", p.ByOutput)
		expected.prefix(prefix, "by prevout", p.ByPrevout)
		expected.prefix(prefix, "prevouts", p.Prevouts)
		events += p.ByOutput + p.ByPrevout
	}
	return set, expected, events
}

// readTally reads n events, all of which must be confirmed matches.
func readTally(t *testing.T, s *probe.Stream, n int) tally {
	got, seen := tally{}, map[string]bool{}
	for range n {
		e := s.Next(t)
		if m := e.GetScriptMatched(); m.GetConfirmed() && m.HasAmount {
			got.script(m.Scripthash, m.Txid, m.IsOutput, m.Index, m.Amount)
		} else if m := e.GetOutpointSpent(); m.GetConfirmed() {
			got.outpoint(m.OutpointTxid, m.OutpointVout, m.SpendingTxid, m.SpendingVin)
		} else if m := e.GetPrefixMatched(); m.GetConfirmed() {
			var tx wire.MsgTx
			check(t, tx.Deserialize(bytes.NewReader(m.RawTx)))
			if key := fmt.Sprintf("%x/%d %s", m.Prefix.Prefix, m.Prefix.Bits, tx.TxHash()); !seen[key] {
				seen[key] = true
				got.prefix(m.Prefix, "transactions", 1)
			}
			if len(m.MatchedPrevouts) == 0 {
				got.prefix(m.Prefix, "by output", 1)
			} else {
				got.prefix(m.Prefix, "by prevout", 1)
				got.prefix(m.Prefix, "prevouts", len(m.MatchedPrevouts))
			}
		} else {
			t.Fatalf("%s: got %s, want a confirmed match", s, probe.Describe(e))
		}
	}
	return got
}

func (c tally) compare(t *testing.T, s *probe.Stream, got tally) {
	t.Helper()
	keys := maps.Clone(c)
	maps.Copy(keys, got)
	for key := range keys {
		if got[key] != c[key] {
			t.Fatalf("%s: %s: counted %d, want %d", s, key, got[key], c[key])
		}
	}
}

func TestFullMainnetBlocks(t *testing.T) {
	t.Parallel()
	blocks := []*fullBlock{readFullBlock(t, "367891"), readFullBlock(t, "866342")}
	publisher := cluster.StartPublisher(t, t.TempDir(), "--network", "mainnet", "--fixture")
	cluster.StartMatcher(t, publisher.Bus)
	cluster.StartMatcher(t, publisher.Bus)
	gateway := cluster.StartGateway(t, publisher.Bus)
	gateway.AwaitShards(t, 2)

	for _, b := range blocks {
		t.Run(fmt.Sprint(b.Height), func(t *testing.T) {
			set, expected, events := b.expectations()
			g := probe.OpenGroup(t, watchers, gateway.Endpoint, blocksOnly)
			g.Apply(t, set, &pb.WatchSetAccepted{Added: uint32(len(set.Scripthashes) + len(set.Outpoints) + len(set.Prefixes))})

			check(t, publisher.RPC.Call(t.Context(), nil, "feedblock", b.Height, hex.EncodeToString(b.raw), b.prevouts))
			g.Expect(t, want.Block(chain.BlockRef{Hash: b.Hash, Height: b.Height}))
			for _, s := range g {
				expected.compare(t, s, readTally(t, s, events))
				s.Apply(t, &pb.SetWatchOptions{}) // Nothing comes before its Ack, so there were no more.
			}

			s := g[0]
			s.Apply(t, &pb.RescanBlocks{FromHeight: b.Height, ToHeight: b.Height}, &pb.RescanAccepted{FromHeight: b.Height, ToHeight: b.Height})
			expected.compare(t, s, readTally(t, s, events))
			s.Expect(t, &pb.RescanComplete{FromHeight: b.Height, ToHeight: b.Height, Matches: uint64(events)})
		})
	}
}
