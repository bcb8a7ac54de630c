package chainview

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// publisher has a chain in which every tenth block pays one script, and each spends the coin numbered by its height.
type publisher struct {
	// The index answers for these heights, twenty at a time.
	first, last uint32
	unspentAt   chain.BlockRef
	hold        chan struct{} // if not nil, reads wait until it is closed

	mu   sync.Mutex
	read []uint32
}

var paid = chain.HashScript([]byte{1})

func blockAt(height uint32) chain.BlockRef {
	return chain.BlockRef{Hash: chainhash.Hash{byte(height), byte(height >> 8), 1}, Height: height}
}

func txsAt(height uint32) [][]byte {
	tx := record.Tx{ID: blockAt(height).Hash, Outpoints: []wire.OutPoint{{Index: height}}, Prevouts: []record.Coin{{}}}
	if height%10 == 0 {
		tx.Outputs = []record.Coin{{ScriptHash: paid, Script: []byte{1}}}
	}
	return record.EncodeTxs([]record.Tx{tx})
}

func serve[Request, Reply proto.Message](t *testing.T, conn *bus.Conn, m bus.Method[Request, Reply], handle func(Request) Reply) {
	bustest.Go(t, func(ctx context.Context) {
		if err := m.Serve(ctx, conn, 8, func(_ context.Context, req Request) (Reply, error) { return handle(req), nil }); err != nil {
			t.Error(err)
		}
	})
}

func (p *publisher) view(t *testing.T) *View {
	conn := bustest.Start(t, 1<<20).Conn
	serve(t, conn, bus.Hashes, func(req *clusterv1.HashesRequest) *clusterv1.HashesReply {
		reply := &clusterv1.HashesReply{}
		for height := req.FromHeight; height <= req.ToHeight; height++ {
			reply.Hashes = append(reply.Hashes, new(blockAt(height).Hash)[:]...)
		}
		return reply
	})
	serve(t, conn, bus.Block, func(req *clusterv1.BlockRequest) *clusterv1.BlockReply {
		p.mu.Lock()
		p.read = append(p.read, req.Block.GetHeight())
		p.mu.Unlock()
		if p.hold != nil {
			<-p.hold
		}
		return &clusterv1.BlockReply{Txs: txsAt(req.Block.GetHeight())}
	})
	serve(t, conn, bus.Search, func(req *clusterv1.SearchRequest) *clusterv1.SearchReply {
		reply, last := &clusterv1.SearchReply{}, min(p.last, req.ToHeight, req.FromHeight+19)
		for height := req.FromHeight; req.FromHeight >= p.first && height <= last; height++ {
			if b := (&clusterv1.SearchReply_Block{Block: record.EncodeBlockRef(blockAt(height))}); height%10 == 0 {
				b.Txs, reply.Blocks = txsAt(height), append(reply.Blocks, b)
			} else if height == last {
				reply.Blocks = append(reply.Blocks, b)
			}
		}
		return reply
	})
	serve(t, conn, bus.Unspent, func(req *clusterv1.UnspentRequest) *clusterv1.UnspentReply {
		reply := &clusterv1.UnspentReply{Tips: record.EncodeBlockRefs([]chain.BlockRef{p.unspentAt})}
		outpoints, _ := record.DecodeOutpoints(req.Outpoints)
		for _, out := range outpoints {
			reply.Unspent = append(reply.Unspent, out.Index > p.unspentAt.Height)
		}
		return reply
	})
	v := New(Config{Bus: conn, DigestBytes: 1 << 20})
	v.network.Store(&Network{AddressIndex: true})
	bustest.Await(t, "the publisher", func() bool {
		_, err1 := bus.Hashes.Call(t.Context(), conn, &clusterv1.HashesRequest{})
		_, err2 := bus.Search.Call(t.Context(), conn, &clusterv1.SearchRequest{})
		_, err3 := bus.Unspent.Call(t.Context(), conn, &clusterv1.UnspentRequest{})
		_, err4 := bus.Block.Call(t.Context(), conn, &clusterv1.BlockRequest{})
		return errors.Join(err1, err2, err3, err4) == nil
	})
	p.read = nil
	return v
}

func (p *publisher) reads() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.read)
}

func keys(more ...record.Fingerprint) digest.Query {
	return digest.NewQuery(slices.Values(append(more, record.ScriptFingerprint(paid))))
}

func TestASearchReadsOnlyWhatTheIndexCannotAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		first, last uint32
		question    Question
		reads       int
	}{
		"a whole index":        {1, 300, Question{From: 1, To: 295, Keys: keys()}, 0},
		"the genesis block":    {1, 300, Question{To: 300, Keys: keys()}, 1},
		"an index that lags":   {1, 250, Question{From: 1, To: 300, Keys: keys()}, 50},
		"one that starts late": {50, 300, Question{From: 1, To: 300, Keys: keys()}, 63},
		"a txid":               {1, 300, Question{From: 1, To: 300, Keys: keys(record.TxFingerprint(chainhash.Hash{}))}, 300},
		"every block":          {1, 300, Question{From: 1, To: 300, Keys: keys(), EveryBlock: true}, 300},
		"a fleet's last day":   {1, 300, Question{From: 157, To: 300, Keys: keys(), Shared: true}, 144},
		"a fleet's longer gap": {1, 300, Question{From: 156, To: 300, Keys: keys(), Shared: true}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			p, q := &publisher{first: c.first, last: c.last}, c.question
			q.Tip = blockAt(300)
			s := p.view(t).Search(q)
			defer s.Close()
			var got, want []chain.BlockRef
			var last chain.BlockRef
			for !s.Done() {
				found, err := s.Next(t.Context())
				bustest.Check(t, err)
				if last = found.Block; len(found.Txs) > 0 && len(found.Txs[0].Outputs) > 0 {
					got = append(got, found.Block)
				}
			}
			for height := (q.From + 9) / 10 * 10; height <= q.To; height += 10 {
				want = append(want, blockAt(height))
			}
			if !slices.Equal(got, want) || last != blockAt(q.To) || p.reads() != c.reads {
				t.Errorf("after %d reads, want %d, it ended at %s and found %v", p.reads(), c.reads, last, got)
			}
		})
	}
}

func TestASearchReadsSeveralBlocksAtOnce(t *testing.T) {
	p := &publisher{}
	s := p.view(t).Search(Question{Tip: blockAt(50), From: 1, To: 50, Keys: keys(), EveryBlock: true})
	p.hold = make(chan struct{})
	stop := bustest.Go(t, func(ctx context.Context) { _, _ = s.Next(ctx) })
	defer s.Close()
	defer stop()
	defer close(p.hold)
	bustest.Await(t, "four reads", func() bool { return p.reads() == maxInFlight })
}

func TestUnspentAtPutsBackWhatLaterBlocksSpent(t *testing.T) {
	v, coins := (&publisher{unspentAt: blockAt(200)}).view(t), []wire.OutPoint{{Index: 190}, {Index: 191}, {Index: 200}, {Index: 201}}
	unspent, err := v.UnspentAt(t.Context(), blockAt(190), coins)
	if err != nil || unspent[coins[0]] || !unspent[coins[1]] || !unspent[coins[2]] || !unspent[coins[3]] {
		t.Errorf("got %v, %v", unspent, err)
	}
	for _, block := range []chain.BlockRef{{Height: 190}, blockAt(201), blockAt(55)} {
		if _, err := v.UnspentAt(t.Context(), block, coins); !errors.Is(err, ErrOutdated) {
			t.Errorf("at %s, got %v", block, err)
		}
	}
}
