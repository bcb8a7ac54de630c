package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// status is an answer that is being filled in.
type status struct {
	*satcastv1.ClusterStatusResponse
}

func (s status) complain(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

// Status says how the cluster stands, as this gateway sees it. It never fails: a part that does not answer is a problem.
func (a *Admin) Status(ctx context.Context, chain func(context.Context) (*satcastv1.StatusResponse, error)) *satcastv1.ClusterStatusResponse {
	s := status{&satcastv1.ClusterStatusResponse{Shards: uint32(a.cfg.Engine.Shards()), Gateways: a.gateways(ctx), Keepers: a.keepers.list()}}
	if err := a.notePublisher(ctx, s, chain); err != nil {
		s.complain("no publisher answers: %v", err)
	}
	for _, standby := range a.cfg.Bus.Standbys() {
		s.Publishers = append(s.Publishers, &satcastv1.RoleStatus{Name: standby.Name, Cause: unlessEmpty(standby.Cause)})
	}
	for _, list := range [][]*satcastv1.RoleStatus{s.Gateways, s.Keepers} {
		slices.SortFunc(list, func(a, b *satcastv1.RoleStatus) int { return cmp.Compare(a.Name, b.Name) })
	}
	s.noteCauses("the standby %s cannot take over: %s", s.Publishers)
	s.noteCauses("the gateway %s is not ready: %s", s.Gateways)
	s.noteCauses("the keeper %s is not ready: %s", s.Keepers)
	if a.cfg.Store != nil && (a.cfg.Store.Ready() != nil || a.noteLedgers(ctx, s) != nil) {
		s.complain("the ledgers' database does not answer")
	}
	return s.ClusterStatusResponse
}

func (s status) noteCauses(format string, roles []*satcastv1.RoleStatus) {
	for _, role := range roles {
		if role.Cause != nil {
			s.complain(format, role.Name, role.GetCause())
		}
	}
}

func (a *Admin) gateways(ctx context.Context) (all []*satcastv1.RoleStatus) {
	answers, coverage := a.region.ask(ctx, &clusterv1.AdminQuestion{About: &clusterv1.AdminQuestion_Status{Status: true}})
	for _, answer := range answers {
		all = append(all, answer.Status)
	}
	for _, m := range coverage.Missing {
		all = append(all, &satcastv1.RoleStatus{Name: m.Gateway, Cause: &m.Cause})
	}
	return all
}

func (a *Admin) ownStatus() *satcastv1.RoleStatus {
	own := &satcastv1.RoleStatus{Name: a.cfg.Name}
	if err := a.cfg.Engine.Ready(); err != nil {
		own.Cause = new(err.Error())
	}
	return own
}

func (a *Admin) notePublisher(ctx context.Context, s status, chain func(context.Context) (*satcastv1.StatusResponse, error)) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	head, err := a.cfg.Bus.Head(ctx)
	if err != nil {
		return err
	}
	s.Publishers = append(s.Publishers, &satcastv1.RoleStatus{Name: head.Name, Active: true})
	for _, e := range head.Standing {
		kind := strings.ToLower(strings.TrimPrefix(e.Kind.String(), "STATUS_KIND_"))
		s.Conditions = append(s.Conditions, &satcastv1.RaisedCondition{Kind: kind, Message: e.Message})
		s.complain("%s: %s", kind, e.Message)
	}
	if head.Unsynced != "" {
		s.complain("not in sync: %s", head.Unsynced)
	}
	if a.cfg.Engine.View().Network() != nil { // or the gateway has yet to reach the log, and says so itself
		s.Chain, err = chain(ctx)
	}
	return err
}

// noteLedgers goes by the database, since a keeper's report may be on its way or lost.
func (a *Admin) noteLedgers(ctx context.Context, s status) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if some, err := a.cfg.Store.HasLedgers(ctx); !some {
		return err
	}
	height, level, err := a.cfg.Store.Progress(ctx)
	if err != nil {
		return err
	}
	if s.LedgerHeight = &height; !level {
		s.complain("no keeper has the ledgers level with the chain: they are at height %d", height)
	}
	return nil
}
