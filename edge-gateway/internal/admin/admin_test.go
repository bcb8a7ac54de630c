package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/awake"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

func TestPagesGiveEachStreamOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ended := rapid.Bool().Draw(t, "ended")
		var all, want []stream.Info
		for _, id := range rapid.SliceOfNDistinct(rapid.Uint64(), 0, 60, rapid.ID).Draw(t, "ids") {
			at := time.Unix(rapid.Int64Range(1, 4).Draw(t, "time"), 0)
			info := stream.Info{ID: stream.ID(id), Opened: at, Ended: at, Identity: tenant.Identity{Tenant: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "tenant")}}
			if all = append(all, info); info.Tenant == "a" {
				want = append(want, info)
			}
		}
		slices.SortFunc(want, func(a, b stream.Info) int {
			if ended {
				a.Opened, b.Opened = b.Opened, a.Opened
			}
			return cmp.Or(a.Opened.Compare(b.Opened), cmp.Compare(a.ID, b.ID))
		})

		var got []stream.Info
		for q := (&clusterv1.StreamsQuestion{Tenant: "a", Ended: ended, Limit: rapid.Uint32Range(1, 7).Draw(t, "limit")}); ; {
			page, total := firstStreams(slices.Values(all), q)
			if got = append(got, page...); int(total) != len(want) || len(page) > int(q.Limit) || len(got) > len(want) {
				t.Fatalf("got %d more of %d streams, want %d in all", len(page), total, len(want))
			} else if len(page) == 0 {
				break
			}
			token := rankIn(q, &page[len(page)-1]).String()
			if _, err := parsePage(&satcastv1.ListStreamsRequest{Page: token, Ended: !ended}); err == nil {
				t.Fatalf("the other list takes the page %s", token)
			}
			var err error
			if q.After, err = parsePage(&satcastv1.ListStreamsRequest{Page: token, Ended: ended}); err != nil {
				t.Fatalf("%s: %v", token, err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestTenantsSeriesAreBounded(t *testing.T) {
	var tenants []*satcastv1.AdminTenant
	for i := range maxLabelled + 900 {
		tenants = append(tenants, &satcastv1.AdminTenant{Tenant: fmt.Sprint(i), Streams: 1, Watches: 2, Refusals: 3})
	}
	got := labelled(tenants)
	if others := got[len(got)-1]; len(got) != maxLabelled+1 || others.Tenant != "" || others.Streams != 900 || others.Watches != 1800 || others.Refusals != 2700 {
		t.Errorf("got %d series, of which the last is %v", len(got), others)
	}
}

func TestASilentGatewayIsForgottenLateOrOnceItHasRestarted(t *testing.T) {
	r := newRegion(nil, "self", func(context.Context, *clusterv1.AdminQuestion) *clusterv1.AdminAnswer { return nil })
	soon := awake.Time(2 * answerTimeout)
	r.others = map[string]*member{"dead": {name: "a"}, "old": {name: "b"}, "new": {name: "b", heard: soon}}
	r.expire(soon)
	if len(r.others) != 2 || !r.others["dead"].silent || r.others["new"].silent {
		t.Errorf("got %v", r.others)
	}
	r.expire(soon + awake.Time(forgetAfter))
	if len(r.others) != 1 || r.others["new"] == nil {
		t.Errorf("later got %v", r.others)
	}
}
