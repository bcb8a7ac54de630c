// Package history answers the other roles' questions about the chain and the journal.
package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/core-publisher/internal/addressindex"
	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/logwriter"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/tweakindex"
	"github.com/satcast/satcast/core-publisher/internal/txfinder"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// workers caps each kind of question, so that no number of clients can overload the node, and
// block reads cannot starve a resume.
const workers = 2

// searchers is more, since a search may take a second and should not hold up a wallet's quick one.
const searchers = 4

// Service is the publisher's side of the bus's methods.
type Service struct {
	Name      string
	Network   chain.Network
	Txs       *txfinder.Finder
	Source    source.History
	Oldest    func() uint32 // the first height that is not pruned; may be nil
	Journal   *journal.Journal
	Writer    *logwriter.Writer
	Tweaks    *tweakindex.Index     // nil if it is off
	Addresses *addressindex.Index   // nil if it is off
	Metrics   prometheus.Registerer // may be nil
	// AwaitsCopy reports whether a position may be a peer's that is yet to be copied.
	AwaitsCopy func(context.Context, record.Position) bool
}

// Serve answers until ctx ends.
func (s *Service) Serve(ctx context.Context, conn *bus.Conn) error {
	requests := promauto.With(s.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "satcast_history_requests_total", Help: "Questions from other roles about the chain and the journal.",
	}, []string{"method", "outcome"})
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return serve(ctx, conn, bus.Head, workers, requests, s.head) })
	g.Go(func() error { return serve(ctx, conn, bus.Hashes, workers, requests, s.hashes) })
	g.Go(func() error { return serve(ctx, conn, bus.Branch, workers, requests, s.branch) })
	g.Go(func() error { return serve(ctx, conn, bus.Block, workers, requests, s.block) })
	g.Go(func() error { return serve(ctx, conn, bus.TxBlocks, workers, requests, s.txBlocks) })
	g.Go(func() error { return serve(ctx, conn, bus.Journal, workers, requests, s.journal) })
	g.Go(func() error { return serve(ctx, conn, bus.Tweaks, tweakindex.Callers, requests, s.tweaks) })
	g.Go(func() error { return serve(ctx, conn, bus.Unspent, workers, requests, s.unspent) })
	g.Go(func() error { return serve(ctx, conn, bus.Mempool, workers, requests, s.mempool) })
	g.Go(func() error { return serve(ctx, conn, bus.Search, searchers, requests, s.search) })
	g.Go(func() error { return serve(ctx, conn, bus.PeerBlock, workers, requests, s.peerBlock) })
	g.Go(func() error { return serve(ctx, conn, bus.PeerReorgs, workers, requests, s.peerReorgs) })
	g.Go(func() error { return serve(ctx, conn, bus.AwaitsCopy, workers, requests, s.awaitsCopy) })
	return g.Wait()
}

func serve[Request, Reply proto.Message](
	ctx context.Context, conn *bus.Conn, m bus.Method[Request, Reply], workers int, requests *prometheus.CounterVec,
	handle func(context.Context, Request) (Reply, error),
) error {
	return m.Serve(ctx, conn, workers, func(ctx context.Context, req Request) (Reply, error) {
		reply, err := handle(ctx, req)
		outcome := "ok"
		if errors.Is(err, source.ErrNotFound) {
			outcome, err = "not_found", bus.ErrNotFound
		} else if err != nil {
			outcome = "error"
		}
		requests.WithLabelValues(m.String(), outcome).Inc()
		return reply, err
	})
}

func (s *Service) head(context.Context, *clusterv1.HeadRequest) (*clusterv1.HeadReply, error) {
	head, err := s.Writer.Head()
	var oldest uint32
	if s.Oldest != nil {
		oldest = s.Oldest()
	}
	return &clusterv1.HeadReply{
		Network:      string(s.Network),
		Position:     record.EncodePosition(head.Position),
		Tip:          record.EncodeBlockRef(head.Tip),
		FirstTip:     record.EncodeBlockRef(head.FirstTip),
		Standing:     head.Standing.Raised(),
		TweakIndex:   s.Tweaks != nil,
		AddressIndex: s.addressIndex(),
		OldestHeight: oldest,
		Unsynced:     head.Unsynced,

		PreviousInstanceId: uint64(head.Previous),
		Name:               s.Name,
	}, err
}

func (s *Service) hashes(ctx context.Context, req *clusterv1.HashesRequest) (*clusterv1.HashesReply, error) {
	tip, err := record.DecodeBlockRef(req.Tip)
	if err != nil {
		return nil, err
	}
	from, to := req.FromHeight, req.ToHeight
	if from > to || to > tip.Height || to-from >= bus.MaxHashes {
		return nil, fmt.Errorf("cannot list heights %d to %d under a tip at %d", from, to, tip.Height)
	}
	hashes, err := s.hashesUnder(ctx, tip, from, to)
	return &clusterv1.HashesReply{Hashes: record.EncodeHashes(hashes)}, err
}

// hashesUnder never gives ErrNotFound, which a gateway would take for a verdict on its client's cursor.
// The tip was published, so a node that lacks it is a Core that has crashed since.
func (s *Service) hashesUnder(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	hashes, err := s.Source.Hashes(ctx, tip, from, to)
	if errors.Is(err, source.ErrNotFound) {
		err = fmt.Errorf("the node does not have the tip %s", tip)
	}
	return hashes, err
}

func (s *Service) branch(ctx context.Context, req *clusterv1.BranchRequest) (*clusterv1.BranchReply, error) {
	tip, err := record.DecodeBlockRef(req.Tip)
	if err != nil {
		return nil, err
	}
	block, err := chainhash.NewHash(req.BlockHash)
	if err != nil {
		return nil, err
	}
	stale, fork, err := s.Source.Branch(ctx, *block, tip)
	if errors.Is(err, source.ErrNotFound) {
		// What was missing may be the tip, and that may have come back since.
		if _, err = s.hashesUnder(ctx, tip, tip.Height, tip.Height); err == nil {
			stale, fork, err = s.Source.Branch(ctx, *block, tip)
		}
	}
	return &clusterv1.BranchReply{Stale: record.EncodeBlockRefs(stale), Fork: record.EncodeBlockRef(fork)}, err
}

func (s *Service) block(ctx context.Context, req *clusterv1.BlockRequest) (*clusterv1.BlockReply, error) {
	ref, err := record.DecodeBlockRef(req.Block)
	if err != nil {
		return nil, err
	}
	block, err := s.Source.Block(ctx, ref)
	if err != nil {
		return nil, err
	}
	return &clusterv1.BlockReply{Txs: record.EncodeTxs(block.Records())}, nil
}

func (s *Service) txBlocks(ctx context.Context, req *clusterv1.TxBlocksRequest) (*clusterv1.TxBlocksReply, error) {
	tip, err := record.DecodeBlockRef(req.Tip)
	if err != nil {
		return nil, err
	}
	txids, err := record.DecodeHashes(req.Txids)
	if err != nil {
		return nil, err
	}
	if len(txids) > bus.MaxTxids {
		return nil, fmt.Errorf("cannot look up %d transactions at once", len(txids))
	}
	found, coverage, err := s.Txs.Find(ctx, tip, txids)
	reply := &clusterv1.TxBlocksReply{Extent: uint32(coverage.Extent), Progress: coverage.Progress}
	for txid, block := range found {
		reply.Found = append(reply.Found, &clusterv1.TxBlocksReply_Found{Txid: txid[:], Block: record.EncodeBlockRef(block)})
	}
	return reply, err
}

func (s *Service) journal(_ context.Context, req *clusterv1.JournalRequest) (*clusterv1.JournalReply, error) {
	return s.Journal.Page(req.Skip)
}

func (s *Service) mempool(_ context.Context, req *clusterv1.MempoolRequest) (*clusterv1.MempoolReply, error) {
	return s.Writer.MempoolPage(record.Seq(req.AfterSeq), record.DecodePosition(req.Through))
}
