package integration

import (
	"fmt"
	"sync"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

func TestPaymentRightAfterAckIsMatched(t *testing.T) {
	t.Parallel()
	const clients, rounds = 40, 25 // 1,000 payments for each placing of the shard
	publisher := cluster.StartPublisher(t, t.TempDir())
	shardLink, gatewayLink := cluster.StartProxy(t, publisher.Bus), cluster.StartProxy(t, publisher.Bus)
	cluster.StartMatcher(t, shardLink.Addr)
	s := scene{cluster.NewChain(t, publisher, 3*clients*rounds), cluster.StartGateway(t, gatewayLink.Addr)}

	for _, placing := range []struct {
		name           string
		shard, gateway cluster.Direction
	}{
		{name: "level"},
		{name: "shard ahead", gateway: cluster.Both},
		{name: "shard behind", shard: cluster.Inbound},
	} {
		shardLink.Slow(placing.shard)
		gatewayLink.Slow(placing.gateway)
		var running sync.WaitGroup
		for i := range clients {
			running.Go(func() {
				t.Run(fmt.Sprint(placing.name, "/", i), func(t *testing.T) {
					g := probe.Group{watchers[i%len(watchers)].Open(t, s.gateway.Endpoint, matchesOnly)}
					for range rounds {
						shop := regtest.NewAddress()
						g.Apply(t, addScripts(shop))
						s.paid(t, g, shop)
					}
				})
			})
		}
		running.Wait()
	}
}
