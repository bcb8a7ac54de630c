package integration

import (
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestGatewaysShareAQuota(t *testing.T) {
	t.Parallel()
	outer := t // for what must outlast a subtest
	redis, redisAddr := cluster.StartRedis(t)
	link := cluster.StartProxy(t, redisAddr)
	raced, orphaned, outage := watchToken(t, "raced", "--watch-quota", "50"),
		watchToken(t, "orphaned", "--watch-quota", "1"), watchToken(t, "outage", "--watch-quota", "2")
	options := []string{"--redis", "redis://" + link.Addr, "--authfile", tempFile(t, "tokens.toml", tokenFile(raced, orphaned, outage))}
	publisher, first := cluster.Run(t, t.TempDir(), options...)
	second := cluster.StartGateway(t, publisher.Bus, options...)
	s := scene{cluster.NewChain(t, publisher, sceneCoins), first}
	redisIs := func(t *testing.T, up float64) {
		first.AwaitMetric(t, "satcast_quota_redis_up", up)
		second.AwaitMetric(t, "satcast_quota_redis_up", up)
	}
	redisIs(t, 1)

	t.Run("racing", func(t *testing.T) {
		g := append(raced.open(t, first.Endpoint, watchers...), raced.open(t, second.Endpoint, watchers...)...)
		const adds = 40
		for id := range uint64(adds) {
			g.Send(t, &pb.SubscribeControl{RequestId: id + 1, Msg: &pb.SubscribeControl_AddScripts{AddScripts: addScripts(regtest.NewAddress())}})
		}
		applied := 0
		for _, stream := range g {
			for _, e := range stream.Until(t, func(e *pb.NodeEvent) bool { return e.GetAck().GetRequestId() == adds }) {
				if e.GetAck().GetApplied() {
					applied++
				}
			}
		}
		if applied != 50 {
			t.Errorf("%d adds were applied under a quota of 50", applied)
		}
	})

	t.Run("without Redis", func(t *testing.T) {
		here, there, a := outage.open(t, first.Endpoint, watch), outage.open(t, second.Endpoint, watch), newAddresses(3)
		here.Apply(t, addScripts(a[0]))
		redis.Kill(t)
		redisIs(t, 0)
		there.Apply(t, addScripts(a[1], a[2]))
		there.Refuse(t, addScripts(a[0]), overQuota(1, 2, 2, a[0]))
		s.paid(t, here, a[0])

		_, emptyRedis := cluster.StartRedis(outer)
		link.Retarget(emptyRedis)
		redisIs(t, 1)
		here.Refuse(t, addScripts(a[1]), overQuota(1, 3, 2, a[1]))
	})

	t.Run("dead gateway", func(t *testing.T) {
		shop := regtest.NewAddress()
		orphaned.open(t, second.Endpoint, watch).Apply(t, addScripts(shop))
		g := orphaned.open(t, first.Endpoint, watch)
		g.Refuse(t, addScripts(shop), overQuota(1, 1, 1, shop))

		// A client that moves over at once is kept waiting, and not refused.
		second.Kill(t)
		g.Apply(t, addScripts(shop))
		s.paid(t, g, shop)
	})
}
