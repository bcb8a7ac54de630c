package api

import (
	"cmp"
	"context"
	"log/slog"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/edge-gateway/internal/admin"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/token"
	routes "github.com/satcast/satcast/proto/routes"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const usualAdminRows = 100

var errNoRevocations = status.Error(codes.FailedPrecondition,
	"this gateway has no --database to keep revoked subjects in: list them as revoked_subjects in the token file")

// adminServer is the service Admin.
type adminServer struct {
	satcastv1.UnimplementedAdminServer
	admin   *admin.Admin
	chain   satcastv1.ChainServer
	tenants *tenant.Registry
	db      database
	log     *slog.Logger
}

func adminService(cfg Config, db database, chain satcastv1.ChainServer) service {
	// It works without the log, since that is when an operator is likely to look.
	rule := Rule{Needs: token.Admin, RequestBytes: 4 * smallRequest, WorkBytes: 1 << 20, Stored: true}
	return service{
		desc: &satcastv1.Admin_ServiceDesc, impl: adminServer{admin: cfg.Admin, chain: chain, tenants: cfg.Tenants, db: db, log: cfg.Log},
		rules: map[string]Rule{
			"ClusterStatus": rule, "ListStreams": rule, "EndStream": rule, "ListTenants": rule,
			"RevokeSubject": rule, "RestoreSubject": rule, "ListRevoked": rule,
		},
		route: func(mux *runtime.ServeMux, conn grpc.ClientConnInterface) error {
			return routes.RegisterAdminHandlerClient(context.Background(), mux, satcastv1.NewAdminClient(conn))
		},
	}
}

// settleLimit gives a request's limit its default.
func settleLimit(limit *uint32) error {
	if *limit = cmp.Or(*limit, usualAdminRows); *limit > admin.MaxLimit {
		return invalid("limit may be at most %d", admin.MaxLimit)
	}
	return nil
}

// checkNames is for text from a URL, which protobuf has not checked.
func checkNames(tenant, subject string) error {
	if !utf8.ValidString(tenant) || !utf8.ValidString(subject) || len(subject) > token.MaxSubjectLength {
		return invalid("a tenant and a subject must be UTF-8, and a subject may have at most %d bytes", token.MaxSubjectLength)
	}
	return nil
}

func (s adminServer) ClusterStatus(ctx context.Context, _ *satcastv1.ClusterStatusRequest) (*satcastv1.ClusterStatusResponse, error) {
	return s.admin.Status(ctx, func(ctx context.Context) (*satcastv1.StatusResponse, error) { return s.chain.Status(ctx, nil) }), nil
}

func (s adminServer) ListStreams(ctx context.Context, req *satcastv1.ListStreamsRequest) (*satcastv1.ListStreamsResponse, error) {
	if err := cmp.Or(settleLimit(&req.Limit), checkNames(req.Tenant, req.Subject)); err != nil {
		return nil, err
	}
	reply, err := s.admin.Streams(ctx, req)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return reply, nil
}

func (s adminServer) EndStream(ctx context.Context, req *satcastv1.EndStreamRequest) (*satcastv1.EndStreamResponse, error) {
	id, err := stream.ParseID(req.Id)
	if err != nil {
		return nil, invalid("%v", err)
	}
	s.audit(ctx, "an operator is ending a stream", "stream", id.String())
	ended, coverage := s.admin.End(ctx, id)
	switch {
	case ended != nil:
		return &satcastv1.EndStreamResponse{Stream: ended}, nil
	case len(coverage.Missing) > 0:
		m := coverage.Missing[0]
		return nil, status.Errorf(codes.Unavailable, "no gateway that has answered has that stream, but %s is missing: %s", m.Gateway, m.Cause)
	}
	return nil, status.Error(codes.NotFound, "no gateway of this region has that stream")
}

func (s adminServer) ListTenants(ctx context.Context, req *satcastv1.ListTenantsRequest) (*satcastv1.ListTenantsResponse, error) {
	if err := settleLimit(&req.Limit); err != nil {
		return nil, err
	}
	stored, err := fetch(ctx, s.db, func(ctx context.Context, store *ledger.Store) (map[string]uint64, error) {
		return store.StoredScripts(ctx)
	})
	if err != nil {
		stored = nil // the rest is still worth having
	}
	reply, err := s.admin.Tenants(ctx, req, stored)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return reply, nil
}

func (s adminServer) RevokeSubject(ctx context.Context, req *satcastv1.SubjectRequest) (*satcastv1.SubjectResponse, error) {
	if !s.tenants.Signs(req.Tenant) { // a misspelt tenant would revoke nobody, and look as if it had
		return nil, status.Error(codes.NotFound, "the token file has no public_key of that tenant")
	}
	return s.changeSubject(ctx, req, "an operator has revoked a subject", (*ledger.Store).Revoke)
}

func (s adminServer) RestoreSubject(ctx context.Context, req *satcastv1.SubjectRequest) (*satcastv1.SubjectResponse, error) {
	return s.changeSubject(ctx, req, "an operator has restored a subject", (*ledger.Store).Restore)
}

func (s adminServer) changeSubject(ctx context.Context, req *satcastv1.SubjectRequest, done string,
	change func(_ *ledger.Store, _ context.Context, tenant, subject string) error,
) (*satcastv1.SubjectResponse, error) {
	if err := checkNames(req.Tenant, req.Subject); err != nil {
		return nil, err
	} else if req.Tenant == "" || req.Subject == "" {
		return nil, invalid("give a tenant and a subject")
	} else if s.db.store == nil {
		return nil, errNoRevocations
	}
	err := s.db.query(ctx, func(ctx context.Context, store *ledger.Store) error {
		return change(store, ctx, req.Tenant, req.Subject)
	})
	if err != nil {
		return nil, err
	}
	s.audit(ctx, done, "tenant", req.Tenant, "subject", req.Subject)
	coverage := s.admin.SpreadRevoked(ctx)
	return &satcastv1.SubjectResponse{Gateways: coverage.Gateways, Missing: coverage.Missing}, nil
}

func (s adminServer) ListRevoked(ctx context.Context, req *satcastv1.ListRevokedRequest) (*satcastv1.ListRevokedResponse, error) {
	if err := settleLimit(&req.Limit); err != nil {
		return nil, err
	} else if s.db.store == nil {
		return nil, errNoRevocations
	}
	list, err := fetch(ctx, s.db, func(ctx context.Context, store *ledger.Store) (ledger.Listed[ledger.Revoked], error) {
		return store.ListRevoked(ctx, ledger.Page{Token: req.Page, Limit: int(req.Limit)})
	})
	reply := &satcastv1.ListRevokedResponse{NextPage: list.Next}
	for _, r := range list.Rows {
		reply.Revoked = append(reply.Revoked, &satcastv1.RevokedSubject{Tenant: r.Tenant, Subject: r.Subject, Time: uint32(r.Since)})
	}
	return reply, err
}

// audit logs a change, and who has made it.
func (s adminServer) audit(ctx context.Context, message string, attrs ...any) {
	call := callOf(ctx)
	s.log.Info(message, append(attrs, "operator", call.caller.Owner().Tenant, "address", call.address)...)
}
