package integration

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/demo"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestDemoPaysTheAddressThatItPrints(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	gateway := cluster.AsGateway(t, cluster.StartWithEnv(t, []string{"TMPDIR=" + temp}, cluster.Args("run", "--demo")...))
	printed := func(pattern string) (match []string) {
		gateway.Await(t, pattern, func() bool {
			match = regexp.MustCompile(pattern).FindStringSubmatch(gateway.Stdout())
			return match != nil
		})
		return match
	}
	address := printed(`(?m)^ *(bcrt1\w+)$`)[1]
	grpcurl, websocat := printed(`grpcurl .*-d '(.+)' (\S+) `), printed(`echo '(.+)' \| websocat .*ws://(.+)/ws`)

	page := printed(`Page +(\S+)\n`)[1]
	for url, want := range map[string]int{page: http.StatusOK, page + "index.html": http.StatusNotFound} {
		resp, err := http.Get(url)
		check(t, err)
		check(t, resp.Body.Close())
		if resp.StatusCode != want {
			t.Errorf("%s: status %d, want %d", url, resp.StatusCode, want)
		}
	}

	// The streams are told exactly what the command lines would tell them.
	g := probe.OpenGroup(t, watchers, probe.Endpoint{GRPC: grpcurl[2], HTTP: websocat[2]}, matchesOnly)
	for messages := json.NewDecoder(strings.NewReader(grpcurl[1])); messages.More(); {
		var text json.RawMessage
		check(t, messages.Decode(&text))
		control := new(pb.SubscribeControl)
		check(t, protojson.Unmarshal(text, control))
		g[0].Send(t, control)
	}
	g[1].SendFrame(t, websocket.MessageText, websocat[1])
	for _, s := range g {
		s.Until(t, func(e *pb.NodeEvent) bool { return e.GetScriptMatched().GetAddress() == address })
	}

	for command, line := range map[string]string{"watch": `pending +0\.\d{8} BTC to ` + address, "tail": `mempool +\w{64}  fee `} {
		pasted := cluster.StartOther(t, "sh", nil, "-c", "exec "+printed(`(?m)^ *(\S+ ` + command + ` --server .*)$`)[1])
		awaitLine(t, pasted, line)
		pasted.Stop(t)
	}

	during, err := os.ReadDir(temp)
	check(t, err)
	gateway.Stop(t)
	after, err := os.ReadDir(temp)
	check(t, err)
	if len(during) == 0 || len(after) > 0 {
		t.Errorf("the temporary folder held %v, and still holds %v", during, after)
	}
}

// TestDemoScript takes the demo's steps without waiting for its clock.
func TestDemoScript(t *testing.T) {
	t.Parallel()
	publisher, gateway := cluster.Run(t, t.TempDir())
	stream := watch.Open(t, gateway.Endpoint, changes)
	log := slog.New(slog.DiscardHandler)
	stream.Apply(t, &pb.AddScripts{Addresses: []string{demo.New(publisher.RPC, log).Address()}})

	// The second demo has to find the first one's coins.
	for _, steps := range []int{125, 25} {
		d := demo.New(publisher.RPC, log)
		for range steps {
			check(t, d.Step(t.Context()))
		}
		tip, err := publisher.RPC.Tip(t.Context())
		check(t, err)
		seen := map[string]bool{}
		for _, e := range stream.UntilBlock(t, tip) {
			m := e.GetScriptMatched()
			for what, is := range map[string]bool{
				"payment":           m.GetIsOutput() && !m.Confirmed,
				"confirmed payment": m.GetIsOutput() && m.Confirmed,
				"spend":             m != nil && !m.IsOutput,
				"replacement":       e.GetMempool().GetLeaveReplaced() != nil,
				"reorg":             e.GetChain().GetReorg() != nil,
			} {
				seen[what] = seen[what] || is
			}
		}
		for what, happened := range seen {
			if !happened {
				t.Errorf("no %s in %d steps", what, steps)
			}
		}
	}
}
