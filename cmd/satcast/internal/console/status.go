package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/apijson"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

// Status says whether a cluster is well.
type Status struct {
	Options `embed:""`
}

// Print fails if it is not, for the sake of scripts.
func (o *Status) Print(ctx context.Context, out Output) error {
	c, err := o.newClient(out, func(client.Server) {})
	if err != nil {
		return err
	}
	s, err := c.Admin().Status(ctx)
	if err != nil {
		return ledgerOutcome(err)
	}
	if err := o.write(s, out); err != nil {
		return unwritten("the results", err)
	}
	if len(s.Problems) > 0 {
		return errors.New("the cluster has " + count(len(s.Problems), "problem"))
	}
	return nil
}

func (o *Status) write(s *api.ClusterStatusResponse, out Output) error {
	if o.JSON {
		line, err := apijson.Marshal(s)
		if err != nil {
			return err
		}
		return out.jsonLine(json.RawMessage(line))
	}
	var text strings.Builder
	say := func(heading, line string) { fmt.Fprintf(&text, "%-12s%s\n", heading, inert(line)) }
	if c := s.Chain; c != nil {
		say("chain", fmt.Sprintf("%s at height %d, %s", c.Network, c.Height, either(c.InSync, "in sync", "not in sync")))
		say("indexes", indexesOf(c))
	}
	say("publishers", rolesOf(s.Publishers, "in use"))
	say("shards", fmt.Sprint(s.Shards))
	say("gateways", fmt.Sprint(len(s.Gateways)))
	say("keepers", rolesOf(s.Keepers, "leading"))
	if s.LedgerHeight != nil {
		say("ledgers", fmt.Sprint("at height ", s.GetLedgerHeight()))
	}
	for _, problem := range s.Problems {
		say("PROBLEM", problem)
	}
	if len(s.Problems) == 0 {
		say("well", "no condition is raised")
	}
	_, err := fmt.Fprint(out.Results, text.String())
	return err
}

func either(yes bool, then, otherwise string) string {
	if yes {
		return then
	}
	return otherwise
}

func indexesOf(c *api.StatusResponse) string {
	address := "off"
	if index := c.AddressIndex; index.GetBuilding() {
		address = fmt.Sprintf("building, at height %d with about %s left", index.Height, time.Duration(index.SecondsLeft)*time.Second)
	} else if index != nil {
		address = fmt.Sprint("at height ", index.Height)
	}
	return fmt.Sprintf("addresses %s; silent payments %s; transactions %s",
		address, either(c.Features.GetSilentPaymentIndex(), "on", "off"), either(c.Features.GetTxIndex(), "on", "off"))
}

func rolesOf(roles []*api.RoleStatus, active string) string {
	var texts []string
	for _, r := range roles {
		texts = append(texts, r.Name+" "+either(r.Cause != nil, "not ready", either(r.Active, active, "standing by")))
	}
	return either(len(roles) == 0, "none", strings.Join(texts, "; "))
}
