package integration

import (
	"errors"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

func TestSDKAssuredWatchSurvivesItsGateway(t *testing.T) {
	t.Parallel()
	const scripts = 500_000
	publisher := cluster.StartPublisher(t, t.TempDir())
	cluster.StartMatcher(t, publisher.Bus)
	doomed, spare := cluster.StartGateway(t, publisher.Bus), cluster.StartGateway(t, publisher.Bus)
	chain := cluster.NewChain(t, publisher, sceneCoins)
	tip := chain.Settle(t, doomed, spare)

	// The shops are so many that every chunk is likely to have some.
	shops, want := newAddresses(100), sdkPayments{}
	var items []client.Item
	var outputs []*wire.TxOut
	for _, shop := range shops {
		items, outputs = append(items, client.Script{Hash: client.ScriptHash(shop.ScriptHash())}), append(outputs, shop.Output(1000))
	}
	for _, hash := range madeUpHashes(scripts - len(shops)) {
		items = append(items, client.Script{Hash: client.ScriptHash(hash)})
	}
	pay := func() {
		tx := chain.Pay(t, outputs...)
		for vout := range uint32(len(shops)) {
			want[sdkOutput(tx, vout)] = 0
		}
	}
	mine := func() {
		tip = chain.Mine(t)
		for output, height := range want {
			if height == 0 {
				want[output] = tip.Height
			}
		}
	}

	var servers []string
	var replica sdkReplica
	replica.resume(t, sdkClient(t, client.Config{Servers: []string{doomed.GRPC, spare.GRPC}, OnConnect: func(s client.Server) {
		if servers = append(servers, s.Address); s.Address == spare.GRPC {
			pay() // while the new stream watches nothing
			mine()
			pay()
		}
	}}), items...)
	replica.expect(tip, want)
	pay()
	mine()
	replica.expect(tip, want)

	pay() // on its way when the gateway dies
	doomed.Kill(t)
	mine()
	pay()
	for len(servers) < 2 {
		replica.commit()
	}
	mine()
	replica.expect(tip, want)
	sdkSame(t, []any{servers, len(want)}, []any{[]string{doomed.GRPC, spare.GRPC}, 5 * len(shops)})
	sdkSame(t, spare.Metric(t, "satcast_gateway_watches"), scripts)
}

func (s sdkScene) growingWallet(t *testing.T) {
	a, want := newAccount(t), sdkPayments{}
	vpub, err := a.public.CloneWithVersion([]byte{0x04, 0x5f, 0x1c, 0xf6})
	check(t, err)
	wallet := client.Wallet{Descriptor: vpub.String(), Gap: 300}
	var l sdkReplica
	tip := s.settle(t)
	l.resume(t, s.client(t, s.free), wallet)
	l.expect(tip, want)

	// Each payment is beyond the range until the next one, in a later block, has been found.
	pay := func(branch, index uint32) {
		tx := s.Pay(t, a.output(t, branch, index))
		tip = s.Mine(t)
		want[sdkOutput(tx, 0)] = tip.Height
	}
	pay(0, 1500)
	pay(1, 1100)
	l.expect(tip, sdkPayments{})

	// The caller is handed the growth, but dies before it has committed any of it.
	pay(0, 599)
	for grown := false; !grown; {
		grown = l.next().Checkpoint.Ranges[wallet.Descriptor].Watched != 600
	}
	l.leave()
	l.resume(t, s.client(t, s.free), wallet)
	l.expect(tip, want)
	sdkSame(t, l.checkpoint.Ranges[wallet.Descriptor].Used, 1501)

	// After a restart the checkpoint alone keeps every index watched.
	l.leave()
	pay(0, 0)
	pay(1, 2000)
	l.resume(t, s.client(t, s.free), wallet)
	l.expect(tip, want)
}

func (s sdkScene) outgrownQuota(t *testing.T) {
	a, tip := newAccount(t), s.settle(t)
	wallet := client.Wallet{Descriptor: a.descriptor("/0/*"), Gap: 11}
	var l sdkReplica
	l.resume(t, s.client(t, s.tiny), wallet)
	l.expect(tip, sdkPayments{})
	s.MineOnly(t, s.Draft(t, a.output(t, 0, 21)))
	_, err, _ := l.step()
	if r, ok := errors.AsType[*client.Refusal](err); !ok || r.Reason != client.ReasonQuotaExceeded || !slices.Contains(r.Items, client.Item(client.Wallet{Descriptor: wallet.Descriptor})) {
		t.Fatalf("the stream went on, or ended with %v", err)
	}
}

func (s sdkScene) history(t *testing.T) {
	shop := regtest.NewAddress()
	old := s.Pay(t, shop.Output(1000))
	block := s.Mine(t)
	tip := s.settle(t)
	var l sdkReplica
	l.resume(t, s.client(t, s.free), sdkAddress(shop)).Rescan(0)
	l.commit()
	sdkSame(t, []any{l.checkpoint.Cursor.Height, l.payments}, []any{tip.Height, sdkPayments{sdkOutput(old, 0): block.Height}})
}
