package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"unicode/utf8"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// Tenants gives a page of the region's tenants. The request's limit must be from 1 to MaxLimit. stored has the
// scripts of each tenant's ledgers, and is nil if they are not known.
func (a *Admin) Tenants(ctx context.Context, req *satcastv1.ListTenantsRequest, stored map[string]uint64) (*satcastv1.ListTenantsResponse, error) {
	after, err := base64.RawURLEncoding.DecodeString(req.Page)
	if err != nil || !utf8.Valid(after) {
		return nil, ErrPage
	}
	q := &clusterv1.TenantsQuestion{Limit: req.Limit + 1, After: string(after)}
	answers, coverage := a.region.ask(ctx, &clusterv1.AdminQuestion{About: &clusterv1.AdminQuestion_Tenants{Tenants: q}})

	sums := map[string]*satcastv1.AdminTenant{}
	for name, scripts := range stored {
		if scripts > 0 { // though it may have no token any more
			sums[name] = &satcastv1.AdminTenant{Tenant: name}
		}
	}
	for _, answer := range answers {
		for _, t := range answer.Tenants {
			sums[t.Tenant] = add(t, sums[t.Tenant])
		}
	}
	reply := &satcastv1.ListTenantsResponse{
		Tenants: firstTenants(slices.Collect(maps.Values(sums)), q), Gateways: coverage.Gateways, Missing: coverage.Missing,
	}
	if len(reply.Tenants) > int(req.Limit) {
		reply.Tenants = reply.Tenants[:req.Limit]
		reply.NextPage = base64.RawURLEncoding.EncodeToString([]byte(reply.Tenants[req.Limit-1].Tenant))
	}
	if stored != nil {
		for _, t := range reply.Tenants {
			t.StoredScripts = new(stored[t.Tenant])
		}
	}
	return reply, nil
}

// add returns sum, with the counts of more, which may be nil.
func add(sum, more *satcastv1.AdminTenant) *satcastv1.AdminTenant {
	sum.Streams += more.GetStreams()
	sum.Watches += more.GetWatches()
	sum.Refusals += more.GetRefusals()
	return sum
}

// ownTenants returns those of this gateway's token file, in the file's order.
func (a *Admin) ownTenants() (tenants []*satcastv1.AdminTenant) {
	byName := map[string]*satcastv1.AdminTenant{}
	for _, tally := range a.cfg.Tenants.Tallies() {
		t := &satcastv1.AdminTenant{Tenant: tally.Tenant, Refusals: tally.Refusals}
		byName[t.Tenant], tenants = t, append(tenants, t)
	}
	for name, watches := range a.cfg.Engine.Use() {
		if t := byName[name]; t != nil { // a reload is about to end any other
			t.Streams++
			t.Watches += watches
		}
	}
	return tenants
}

func firstTenants(all []*satcastv1.AdminTenant, q *clusterv1.TenantsQuestion) []*satcastv1.AdminTenant {
	all = slices.DeleteFunc(all, func(t *satcastv1.AdminTenant) bool { return t.Tenant <= q.After })
	slices.SortFunc(all, func(a, b *satcastv1.AdminTenant) int { return cmp.Compare(a.Tenant, b.Tenant) })
	return all[:min(len(all), int(q.Limit))]
}
