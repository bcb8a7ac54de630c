package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func (s *Service) search(ctx context.Context, req *clusterv1.SearchRequest) (*clusterv1.SearchReply, error) {
	tip, err := record.DecodeBlockRef(req.Tip)
	switch {
	case err != nil:
		return nil, err
	case s.Addresses == nil:
		return nil, errors.New("the address index is off")
	case len(req.Scripts) > bus.MaxScripts:
		return nil, fmt.Errorf("cannot look up %d scripts at once", len(req.Scripts))
	}
	scripts := make([]record.Fingerprint, len(req.Scripts))
	for i, script := range req.Scripts {
		scripts[i] = record.Fingerprint(script)
	}
	blocks, err := s.Addresses.Search(ctx, tip, req.FromHeight, req.ToHeight, scripts)
	reply := &clusterv1.SearchReply{}
	for _, b := range blocks {
		reply.Blocks = append(reply.Blocks, &clusterv1.SearchReply_Block{Block: record.EncodeBlockRef(b.Block), Txs: record.EncodeTxs(b.Txs)})
	}
	return reply, err
}

func (s *Service) addressIndex() *clusterv1.AddressIndex {
	if s.Addresses == nil {
		return nil
	}
	status := s.Addresses.Status()
	return &clusterv1.AddressIndex{
		FirstHeight: status.First, Height: status.Height, Building: status.Building, SecondsLeft: uint32(status.Left.Seconds()),
	}
}
