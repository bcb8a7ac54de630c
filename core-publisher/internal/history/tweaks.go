package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/core-publisher/internal/tweakindex"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func (s *Service) tweaks(ctx context.Context, req *clusterv1.TweaksRequest) (*clusterv1.TweaksReply, error) {
	if s.Tweaks == nil {
		return nil, errors.New("the tweak index is off")
	}
	tip, err := record.DecodeBlockRef(req.Tip)
	if err != nil {
		return nil, err
	}
	rows, err := s.Tweaks.Rows(ctx, tip, req.FromHeight, req.ToHeight)
	switch {
	case errors.Is(err, tweakindex.ErrIncomplete):
		return &clusterv1.TweaksReply{State: clusterv1.TweaksReply_STATE_INCOMPLETE}, nil
	case errors.Is(err, tweakindex.ErrDamaged):
		return &clusterv1.TweaksReply{State: clusterv1.TweaksReply_STATE_DAMAGED}, nil
	case err != nil:
		return nil, err
	}
	reply := &clusterv1.TweaksReply{State: clusterv1.TweaksReply_STATE_SERVED}
	for _, row := range rows {
		reply.Rows = append(reply.Rows, &clusterv1.TweaksReply_Row{Block: record.EncodeBlockRef(row.Block), Entries: row.Entries})
	}
	return reply, nil
}

func (s *Service) unspent(ctx context.Context, req *clusterv1.UnspentRequest) (*clusterv1.UnspentReply, error) {
	outpoints, err := record.DecodeOutpoints(req.Outpoints)
	if err != nil {
		return nil, err
	}
	if len(outpoints) > bus.MaxOutpoints {
		return nil, fmt.Errorf("cannot look up %d outputs at once", len(outpoints))
	}
	unspent, tips, err := s.Source.Unspent(ctx, outpoints)
	return &clusterv1.UnspentReply{Unspent: unspent, Tips: record.EncodeBlockRefs(tips)}, err
}
