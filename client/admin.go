package client

import (
	"context"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// Admin is an operator's view of the region of whichever gateway answers. Its calls need a token with admin.
// They take and give the API's own messages, whose Missing names any gateway that an answer lacks.
type Admin struct{ client *Client }

// Admin does not connect.
func (c *Client) Admin() Admin { return Admin{c} }

// Status says whether the cluster is well.
func (a Admin) Status(ctx context.Context) (*api.ClusterStatusResponse, error) {
	return callOnce(ctx, a.client, services.ClusterStatus, &api.ClusterStatusRequest{})
}

// Streams gives a page of the streams that are open, or have ended lately.
func (a Admin) Streams(ctx context.Context, req *api.ListStreamsRequest) (*api.ListStreamsResponse, error) {
	return callOnce(ctx, a.client, services.ListStreams, req)
}

// EndStream ends a stream, and returns how it stood. Its client may reconnect.
func (a Admin) EndStream(ctx context.Context, id string) (*api.AdminStream, error) {
	m, err := callOnce(ctx, a.client, services.EndStream, &api.EndStreamRequest{Id: id})
	return m.GetStream(), err
}

// Tenants gives a page of the tenants.
func (a Admin) Tenants(ctx context.Context, req *api.ListTenantsRequest) (*api.ListTenantsResponse, error) {
	return callOnce(ctx, a.client, services.ListTenants, req)
}

// Revoke ends the streams of a signed token's subject, and refuses its tokens until [Admin.Restore].
func (a Admin) Revoke(ctx context.Context, tenant, subject string) (*api.SubjectResponse, error) {
	return callOnce(ctx, a.client, services.RevokeSubject, &api.SubjectRequest{Tenant: tenant, Subject: subject})
}

// Restore admits a revoked subject again.
func (a Admin) Restore(ctx context.Context, tenant, subject string) (*api.SubjectResponse, error) {
	return callOnce(ctx, a.client, services.RestoreSubject, &api.SubjectRequest{Tenant: tenant, Subject: subject})
}

// Revoked gives a page of the revoked subjects.
func (a Admin) Revoked(ctx context.Context, req *api.ListRevokedRequest) (*api.ListRevokedResponse, error) {
	return callOnce(ctx, a.client, services.ListRevoked, req)
}
