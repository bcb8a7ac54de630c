package history

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func (s *Service) peerBlock(ctx context.Context, req *clusterv1.PeerBlockRequest) (*clusterv1.PeerBlockReply, error) {
	height, above, err := s.Journal.PeerBlock(record.DecodePosition(req.Position), req.Height)
	if err != nil {
		return nil, err
	}
	block := above
	if above.Height > height {
		hashes, err := s.Source.Hashes(ctx, above, height, height)
		if err != nil {
			return nil, err
		}
		block = chain.BlockRef{Hash: hashes[0], Height: height}
	}
	return &clusterv1.PeerBlockReply{Block: record.EncodeBlockRef(block)}, nil
}

func (s *Service) peerReorgs(context.Context, *clusterv1.JournalRequest) (*clusterv1.JournalReply, error) {
	return s.Journal.PeerReorgs()
}

func (s *Service) awaitsCopy(ctx context.Context, at *clusterv1.Position) (*clusterv1.Position, error) {
	if !s.AwaitsCopy(ctx, record.DecodePosition(at)) {
		return nil, source.ErrNotFound
	}
	return at, nil
}
