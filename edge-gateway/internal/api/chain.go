package api

import (
	"context"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"

	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/token"
	"github.com/satcast/satcast/internal/version"
	routes "github.com/satcast/satcast/proto/routes"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	smallRequest = 1 << 10
	// largeRequest has room for the largest package that a node takes, in hex.
	largeRequest = 1 << 20
)

// chainServer is the service Chain.
type chainServer struct {
	satcastv1.UnimplementedChainServer
	view    *chainview.View
	desk    *chainview.Desk
	ledgers bool
}

func chainService(server chainServer) service {
	return service{
		desc: &satcastv1.Chain_ServiceDesc, impl: server,
		rules: map[string]Rule{
			"Status":         {Needs: tenant.AnyToken, RequestBytes: smallRequest},
			"Fees":           {Needs: token.ReadChain, RequestBytes: smallRequest},
			"Broadcast":      {Needs: token.Send, RequestBytes: largeRequest},
			"GetTransaction": {Needs: token.ReadChain, RequestBytes: smallRequest},
			"History":        {Needs: token.ReadChain, RequestBytes: largeRequest, WorkBytes: 16 << 20},
		},
		route: func(mux *runtime.ServeMux, conn grpc.ClientConnInterface) error {
			return routes.RegisterChainHandlerClient(context.Background(), mux, satcastv1.NewChainClient(conn))
		},
	}
}

func (s chainServer) Status(ctx context.Context, _ *satcastv1.StatusRequest) (*satcastv1.StatusResponse, error) {
	index, err := s.view.AddressIndex(ctx)
	if err != nil {
		return nil, err
	}
	oldest, err := s.view.Oldest(ctx)
	if err != nil {
		return nil, err
	}
	features, err := s.desk.Features(ctx)
	if err != nil {
		return nil, err
	}
	head, network := s.view.Head(), s.view.Network()
	reply := &satcastv1.StatusResponse{
		Network: string(network.Name), Height: head.Tip.Height, BlockHash: head.Tip.Hash.String(), InSync: head.InSync(),
		OldestHeight: oldest, Version: version.Satcast,
		Features: &satcastv1.Features{AddressIndex: index != nil, SilentPaymentIndex: network.TweakIndex, TxIndex: features.TxIndex, Ledgers: s.ledgers},
	}
	if !head.InSync() {
		reply.SyncCause = &head.Unsynced
	}
	if index != nil {
		reply.AddressIndex = &satcastv1.AddressIndexStatus{
			FirstHeight: index.FirstHeight, Height: index.Height, Building: index.Building, SecondsLeft: index.SecondsLeft,
		}
	}
	return reply, nil
}

func (s chainServer) Fees(ctx context.Context, _ *satcastv1.FeesRequest) (*satcastv1.FeesResponse, error) {
	fees, err := s.desk.Fees(ctx)
	if err != nil {
		return nil, err
	}
	reply := &satcastv1.FeesResponse{MinimumSatPerKvb: fees.Minimum, Source: fees.Estimates[0].Source}
	for _, e := range fees.Estimates {
		reply.Estimates = append(reply.Estimates, &satcastv1.FeeEstimate{Blocks: e.Blocks, SatPerKvb: e.Rate, Source: e.Source})
		if e.Source != reply.Source {
			reply.Source = "mixed"
		}
	}
	return reply, nil
}

func (s chainServer) History(ctx context.Context, req *satcastv1.HistoryRequest) (*satcastv1.HistoryResponse, error) {
	return history.Page(ctx, s.view, req)
}
