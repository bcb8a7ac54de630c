package console

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/satcast/satcast/client"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

// adminPage is the most rows that one call may give.
const adminPage = 500

// administer prints what work has put in a report, even if it has failed since.
func (o *Options) administer(out Output, work func(client.Admin, *report) error) error {
	c, err := o.newClient(out, func(client.Server) {})
	if err != nil {
		return err
	}
	r := newReport(out, o.JSON)
	return ledgerOutcome(r.finish(work(c.Admin(), r)))
}

// AdminStreams lists streams.
type AdminStreams struct {
	Options `embed:""`
	Tenant  string `env:"-" placeholder:"NAME" help:"Only this tenant's."`
	Subject string `env:"-" placeholder:"SUB" help:"Only those whose signed token has this sub."`
	Ended   bool   `env:"-" help:"List those that have ended lately, newest first, each with its cause."`
	Slowest bool   `env:"-" help:"List those with the longest lag first, and at most 500."`
	Limit   uint32 `env:"-" default:"50" placeholder:"N" help:"The most to list, or 0 for all (default: ${default})."`
}

// Print notes how many more there are.
func (o *AdminStreams) Print(ctx context.Context, out Output) error {
	return o.administer(out, func(admin client.Admin, r *report) error {
		req := &api.ListStreamsRequest{Tenant: o.Tenant, Subject: o.Subject, Ended: o.Ended, Slowest: o.Slowest, Limit: adminPage}
		for {
			if o.Limit > 0 {
				req.Limit = min(adminPage, o.Limit-r.rows)
			}
			page, err := admin.Streams(ctx, req)
			if err != nil {
				return err
			}
			r.lacks(page.Missing)
			for _, s := range page.Streams {
				r.add(s, streamCells(s)...)
			}
			if req.Page = page.NextPage; req.Page == "" || r.rows == o.Limit {
				r.summary = fmt.Sprintf("%d of %s, on %s", r.rows, count(int(page.Total), "stream"), count(int(page.Gateways), "gateway"))
				return nil
			}
		}
	})
}

func streamCells(s *api.AdminStream) []any {
	lag := "0"
	if s.LagEvents > 0 || s.LagMs > 0 {
		lag = fmt.Sprintf("%s, %s", (time.Duration(s.LagMs) * time.Millisecond).Truncate(100*time.Millisecond), count(int(s.LagEvents), "event"))
	}
	cells := []any{
		"ID", s.Id, "TENANT", s.Tenant, "SUBJECT", s.GetSubject(), "ADMITTED BY", s.GetAdmittedBy(), "GATEWAY", s.Gateway, "TRANSPORT", s.Transport,
		"ADDRESS", s.Address, "AGE", time.Duration(s.AgeSeconds) * time.Second, "WATCHES", s.Watches, "LAG", lag, "WAITING FOR", s.WaitingFor,
	}
	if s.EndTime != nil {
		cells = append(cells, "ENDED", localTime(s.GetEndTime()), "CAUSE", s.GetCause())
	}
	return cells
}

func localTime(unix uint32) string { return time.Unix(int64(unix), 0).Format(time.DateTime) }

// AdminEnd ends a stream.
type AdminEnd struct {
	ID      string `arg:"" help:"The stream's id, from admin streams."`
	Options `embed:""`
}

// End prints how the stream stood.
func (o *AdminEnd) End(ctx context.Context, out Output) error {
	return o.administer(out, func(admin client.Admin, r *report) error {
		s, err := admin.EndStream(ctx, strings.TrimSpace(o.ID))
		if err == nil {
			r.add(s, streamCells(s)...)
		}
		return err
	})
}

// AdminLists prints the lists that have no options of their own.
type AdminLists struct {
	Options `embed:""`
}

// PrintTenants prints them all.
func (o *AdminLists) PrintTenants(ctx context.Context, out Output) error {
	return o.administer(out, func(admin client.Admin, r *report) error {
		for req := (&api.ListTenantsRequest{Limit: adminPage}); ; {
			page, err := admin.Tenants(ctx, req)
			if err != nil {
				return err
			}
			r.lacks(page.Missing)
			for _, t := range page.Tenants {
				var stored any = ""
				if t.StoredScripts != nil {
					stored = t.GetStoredScripts()
				}
				r.add(t, "TENANT", t.Tenant, "STREAMS", t.Streams, "WATCHES", t.Watches, "STORED SCRIPTS", stored, "REFUSALS", t.Refusals)
			}
			if req.Page = page.NextPage; req.Page == "" {
				r.summary = count(int(r.rows), "tenant") + ", on " + count(int(page.Gateways), "gateway")
				return nil
			}
		}
	})
}

// PrintRevoked prints them all.
func (o *AdminLists) PrintRevoked(ctx context.Context, out Output) error {
	return o.administer(out, func(admin client.Admin, r *report) error {
		for req := (&api.ListRevokedRequest{Limit: adminPage}); ; {
			page, err := admin.Revoked(ctx, req)
			if err != nil {
				return err
			}
			for _, s := range page.Revoked {
				r.add(s, "TENANT", s.Tenant, "SUBJECT", s.Subject, "REVOKED", localTime(s.Time))
			}
			if req.Page = page.NextPage; req.Page == "" {
				r.summary = count(int(r.rows), "revoked subject")
				return nil
			}
		}
	})
}

// AdminSubject revokes or restores the subject of signed tokens.
type AdminSubject struct {
	Tenant  string `arg:"" help:"The tenant that signs its tokens."`
	Subject string `arg:"" help:"Their sub."`
	Options `embed:""`
}

// Revoke prints how many gateways have applied it.
func (o *AdminSubject) Revoke(ctx context.Context, out Output) error {
	return o.change(ctx, out, "REVOKED ON", client.Admin.Revoke)
}

// Restore does too.
func (o *AdminSubject) Restore(ctx context.Context, out Output) error {
	return o.change(ctx, out, "RESTORED ON", client.Admin.Restore)
}

func (o *AdminSubject) change(ctx context.Context, out Output, heading string,
	call func(_ client.Admin, _ context.Context, tenant, subject string) (*api.SubjectResponse, error),
) error {
	return o.administer(out, func(admin client.Admin, r *report) error {
		reply, err := call(admin, ctx, o.Tenant, o.Subject)
		if err == nil {
			r.lacks(reply.Missing)
			r.add(reply, "TENANT", o.Tenant, "SUBJECT", o.Subject, heading, count(int(reply.Gateways), "gateway"))
		}
		return err
	})
}
