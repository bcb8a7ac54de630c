// Package history answers the other roles' questions about the chain and the journal.
package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/logwriter"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// workers caps each kind of question, so that no number of clients can overload the node, and
// block reads cannot starve a resume.
const workers = 2

// Service is the publisher's side of the bus's methods.
type Service struct {
	Network chain.Network
	TxIndex bool
	Source  source.History
	Journal *journal.Journal
	Writer  *logwriter.Writer
}

// Serve answers until ctx ends.
func (s *Service) Serve(ctx context.Context, conn *bus.Conn) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return bus.Head.Serve(ctx, conn, workers, s.head) })
	g.Go(func() error { return bus.Hashes.Serve(ctx, conn, workers, s.hashes) })
	g.Go(func() error { return bus.Branch.Serve(ctx, conn, workers, s.branch) })
	g.Go(func() error { return bus.Block.Serve(ctx, conn, workers, s.block) })
	g.Go(func() error { return bus.TxBlocks.Serve(ctx, conn, workers, s.txBlocks) })
	g.Go(func() error { return bus.Journal.Serve(ctx, conn, workers, s.journal) })
	return g.Wait()
}

func (s *Service) head(context.Context, *clusterv1.HeadRequest) (*clusterv1.HeadReply, error) {
	head, err := s.Writer.Head()
	return &clusterv1.HeadReply{
		Network:  string(s.Network),
		Position: record.EncodePosition(head.Position),
		Tip:      record.EncodeBlockRef(head.Tip),
		FirstTip: record.EncodeBlockRef(head.FirstTip),
		TxIndex:  s.TxIndex,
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
	hashes, err := s.Source.Hashes(ctx, tip, from, to)
	return &clusterv1.HashesReply{Hashes: record.EncodeHashes(hashes)}, onBus(err)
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
	return &clusterv1.BranchReply{Stale: record.EncodeBlockRefs(stale), Fork: record.EncodeBlockRef(fork)}, onBus(err)
}

func (s *Service) block(ctx context.Context, req *clusterv1.BlockRequest) (*clusterv1.BlockReply, error) {
	ref, err := record.DecodeBlockRef(req.Block)
	if err != nil {
		return nil, err
	}
	block, err := s.Source.Block(ctx, ref)
	if err != nil {
		return nil, onBus(err)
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
	found, err := s.Source.TxBlocks(ctx, tip, txids)
	reply := &clusterv1.TxBlocksReply{}
	for txid, block := range found {
		reply.Found = append(reply.Found, &clusterv1.TxBlocksReply_Found{Txid: txid[:], Block: record.EncodeBlockRef(block)})
	}
	return reply, onBus(err)
}

func (s *Service) journal(_ context.Context, req *clusterv1.JournalRequest) (*clusterv1.JournalReply, error) {
	return s.Journal.Page(req.Skip)
}

func onBus(err error) error {
	if errors.Is(err, source.ErrNotFound) {
		return bus.ErrNotFound
	}
	return err
}
