package schedule

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/limit"
)

func TestADebtOutlastsItsClientButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, owner := New(2), limit.Owner{Tenant: "greedy"}
		first := s.Join(owner)
		first.Wasted(time.Hour)
		first.Close()
		began := time.Now()
		if s.Join(owner).AwaitDebt(t.Context()); time.Since(began) != maxDebt {
			t.Errorf("it waited for %v", time.Since(began))
		}
		for i := range 100 {
			s.Join(limit.Owner{Tenant: "t", Subject: fmt.Sprint(i)}).Wasted(time.Second)
			time.Sleep(time.Minute)
		}
		if len(s.debtors) > 3 {
			t.Errorf("%d debtors are kept", len(s.debtors))
		}
	})
}

func TestBulkWorkIsPacedAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := New(2), time.Now()
		for range 20 {
			c := s.Join(limit.Owner{Tenant: "greedy"})
			Pace(c.Context(t.Context()), time.Second)
			c.Close()
		}
		if Pace(s.Join(limit.Owner{Tenant: "other"}).Context(t.Context()), time.Second); time.Since(began) != 20*time.Second-freeDebt {
			t.Errorf("it took %v", time.Since(began))
		}
	})
}
