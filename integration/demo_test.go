package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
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

	cluster.Need(t, "curl")
	for command, want := range map[string]string{
		`\S+ history --server `: "balance at block", `curl \S+/v1/history `: `"balance":`,
		`curl \S+/demo/balance`: `"confirmed_sat":`, `curl '\S+/demo/events`: `"label":"shop"`,
	} {
		pasted := cluster.StartOther(t, "sh", []string{"no_proxy=*"}, "-c", printed(`(?m)^ *(` + command + `.*)$`)[1])
		if pasted.Wait(t) != 0 || !strings.Contains(pasted.Stdout(), want) {
			t.Errorf("%s printed %s", command, pasted.Stdout())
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

	for command, line := range map[string]string{
		"watch": `pending +0\.\d{8} BTC to ` + address, "tail": `mempool +\w{64}  fee `, "ledger follow": `1 +pending .* label: shop`,
	} {
		pasted := cluster.StartOther(t, "sh", nil, "-c", "exec "+printed(`(?m)^ *(\S+ ` + command + ` --server .*)$`)[1])
		awaitLine(t, pasted, line)
		pasted.Stop(t)
	}

	feed := cluster.StartOther(t, "sh", []string{"no_proxy=*"}, "-c", "exec "+printed(`(?m)^ *(curl -N .*/demo/events)$`)[1])
	awaitLine(t, feed, `data: .*"label":"shop"`)
	feed.Kill(t)

	during, err := os.ReadDir(temp)
	check(t, err)
	gateway.Stop(t)
	after, err := os.ReadDir(temp)
	check(t, err)
	if len(during) == 0 || len(after) > 0 {
		t.Errorf("the temporary folder held %v, and still holds %v", during, after)
	}
}
