package publisher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	pb "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func TestTheTweakIndexFollowsItsOption(t *testing.T) {
	dir := t.TempDir()
	// Each run adds a block to the same folder, so the index also meets those mined without it.
	for i, run := range []struct {
		flags []string
		on    bool
	}{{nil, false}, {[]string{"--silentpaymentindex=1"}, true}, {[]string{"--silentpaymentindex=0"}, false}, {[]string{"--silentpaymentindex"}, true}} {
		t.Run(fmt.Sprint(run.flags), func(t *testing.T) {
			var cfg Config
			_, err := kong.Must(&cfg).Parse(append(run.flags, "--datadir", dir, "--rpc=127.0.0.1:0", "--bus-listen=127.0.0.1:0", "--connect=0"))
			bustest.Check(t, err)
			cfg.Log, cfg.Curve = bustest.Quiet, bip352.NewPool()
			p, err := Open(t.Context(), cfg)
			bustest.Check(t, err)
			t.Cleanup(func() { bustest.Check(t, p.Close()) })
			bustest.Go(t, func(ctx context.Context) {
				if err := p.Run(ctx); err != nil {
					t.Error(err)
				}
			})

			client, err := regtest.NewCookieClient(p.RPCAddr().String(), p.CookiePath())
			bustest.Check(t, err)
			hashes, err := client.Mine(t.Context(), 1, regtest.NewAddress())
			bustest.Check(t, err)
			err = client.Call(t.Context(), new(json.RawMessage), "getsilentpaymentblockdata", hashes[0].String())
			if refusal, refused := errors.AsType[*regtest.Error](err); run.on != (err == nil) || !run.on && (!refused || refusal.Code != -8) {
				t.Errorf("the RPC gave %v", err)
			}

			var head *pb.HeadReply
			bustest.Await(t, "the block to be published", func() bool {
				head, _ = bus.Head.Call(t.Context(), p.conn, &pb.HeadRequest{})
				return int(head.GetTip().GetHeight()) == i+1
			})
			reply, err := bus.Tweaks.Call(t.Context(), p.conn, &pb.TweaksRequest{Tip: head.Tip, FromHeight: 1, ToHeight: head.Tip.Height})
			if head.TweakIndex != run.on || run.on != (err == nil) || run.on && len(reply.Rows) != i+1 {
				t.Errorf("the head says %t, and the index gave %v, %v", head.TweakIndex, reply, err)
			}
		})
	}
}
