package admin

import (
	"context"
	"maps"
	"sync"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// keepers has the last report of each keeper that has been heard lately.
type keepers struct {
	mu   sync.Mutex
	byID map[string]keeper
}

type keeper struct {
	status *satcastv1.RoleStatus
	heard  awake.Time
}

func (k *keepers) run(ctx context.Context, conn *bus.Conn) error {
	reports, err := bus.Keepers.Listen(conn)
	if err != nil {
		return err
	}
	reports.RunLeases(ctx, func(r *clusterv1.KeeperReport, now awake.Time) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.byID[r.KeeperId] = keeper{r.Status, now}
	}, func(now awake.Time) {
		k.mu.Lock()
		defer k.mu.Unlock()
		maps.DeleteFunc(k.byID, func(_ string, each keeper) bool { return now.Sub(each.heard) > answerTimeout })
	})
	return nil
}

func (k *keepers) list() (all []*satcastv1.RoleStatus) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, each := range k.byID {
		all = append(all, each.status)
	}
	return all
}
