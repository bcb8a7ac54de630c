package admin

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/ledger"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// readTimeout is for reading the revoked subjects, and confirmTimeout for doing so while an operator waits.
	readTimeout    = 30 * time.Second
	confirmTimeout = answerTimeout - time.Second
	readRetry      = time.Second
)

// SpreadRevoked has every gateway read the revoked subjects now. One that misses this hears from the database.
func (a *Admin) SpreadRevoked(ctx context.Context) Coverage {
	_, coverage := a.region.ask(ctx, &clusterv1.AdminQuestion{About: &clusterv1.AdminQuestion_ReadRevoked{ReadRevoked: true}})
	return coverage
}

// confirmRevoked leaves the driver's error out of the failure, since it names the server and its user.
func (a *Admin) confirmRevoked(ctx context.Context) (failure string) {
	switch {
	case a.cfg.Store == nil:
		return "it has no --database, so only its token file can revoke a subject"
	case a.cfg.Store.Ready() != nil || a.readRevoked(ctx, confirmTimeout) != nil:
		return "it cannot reach the database, and will apply the change when it can"
	}
	return ""
}

// followRevoked keeps the last list in force while the database is away.
func (a *Admin) followRevoked(ctx context.Context) {
	changed, stop := a.cfg.Store.Subscribe(ledger.RevokedTopic)
	defer stop()
	select {
	case <-a.cfg.Store.Prepared():
	case <-ctx.Done():
	}
	seldom := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if err := a.readRevoked(ctx, readTimeout); err != nil && ctx.Err() == nil {
			seldom.Do(func() { a.cfg.Log.Warn("cannot read the revoked subjects", "error", err) })
			retry = time.After(readRetry)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (a *Admin) readRevoked(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case a.reading <- struct{}{}:
		defer func() { <-a.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	subjects := map[tenant.Subject]bool{}
	for page := (ledger.Page{Limit: ledger.MaxRevoked}); ; {
		list, err := a.cfg.Store.ListRevoked(ctx, page)
		if err != nil {
			return err
		}
		for _, r := range list.Rows {
			subjects[tenant.Subject{Tenant: r.Tenant, Name: r.Subject}] = true
		}
		if page.Token = list.Next; page.Token == "" { // two revocations at once can pass the limit
			a.cfg.Tenants.SetRevoked(subjects)
			return nil
		}
	}
}
