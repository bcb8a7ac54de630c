package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2/bech32"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// demoShop is the address that the demo pays, and that the pages watch.
var demoShop = regtest.NamedAddress("satcast demo shop")

// TestManualExamplesAreTrue does what each page says. No JSON or console block may be left unchecked.
func TestManualExamplesAreTrue(t *testing.T) {
	t.Parallel()
	walks := map[string]func(*testing.T, *reader){
		"docs/assured.md":                   readAssured,
		"README.md":                         readFrontPage,
		"docs/guides/exchange.md":           readExchangeGuide,
		"docs/guides/own-books.md":          readOwnBooksGuide,
		"docs/guides/push.md":               readPushGuide,
		"docs/guides/wallet.md":             readWalletGuide,
		"docs/guides/sending.md":            readSendingGuide,
		"docs/reference/api.md":             readAPI,
		"docs/reference/ledgers.md":         readLedgers,
		"docs/guides/server.md":             readServerGuide,
		"docs/reference/protocol.md":        readProtocol,
		"docs/reference/commands.md":        readCommands,
		"docs/reference/webhooks.md":        readWebhooks,
		"docs/reference/alerts.md":          readAlerts,
		"docs/reference/descriptors.md":     readDescriptors,
		"docs/reference/silent-payments.md": readOneAdd,
		"docs/reference/tenants.md":         readOneTranscript,
	}
	for path, text := range manualPages(t) {
		walk := walks[path]
		delete(walks, path)
		if walk == nil && !strings.Contains(text, "```json") && !strings.Contains(text, "```console") {
			continue
		}
		t.Run(path, func(t *testing.T) {
			r := newReader(t, text)
			if walk != nil {
				walk(t, r)
			}
			for _, block := range slices.Concat(r.blocks["json"], r.blocks["console"]) {
				t.Errorf("nothing checks this example:\n%s", block)
			}
		})
	}
	for path := range walks {
		t.Errorf("%s is missing", path)
	}
}

func readOwnBooksGuide(t *testing.T, r *reader) {
	free, slow := watchToken(t, "free"), watchToken(t, "slow", "--rate-limit", "1/s")
	// The test takes the demo's part, so that it decides when each block comes.
	options := slices.DeleteFunc(r.runOptions(), func(option string) bool { return option == "--demo" })
	r.serve(append(options, "--authfile", tempFile(t, "tokens.toml", tokenFile(free, slow)))...)
	c := r.chain()

	r.dial("", free.secret)
	add := r.send()
	r.expect("ack")
	for _, chunk := range largestChunks(t, r.text) {
		r.write(chunk)
		r.expectApplied()
	}

	first := r.ws
	r.dial("", slow.secret)
	for {
		r.write(add)
		if e := r.until("ack", "watch_add_rejected"); e.Body.Category != "ack" {
			r.expectJSON(e.text)
			break
		}
		r.write(strings.Replace(add, "add_scripts", "remove_scripts", 1))
		r.expectApplied()
	}
	r.ws = first

	r.send()
	r.expect("set_cursor_result")
	payment := c.Pay(t, demoShop.Output(80_000))
	r.expect("script_matched")
	c.Send(t, payment.Rival(demoShop.Output(46_000)))
	r.expect("match_retracted")
	r.until("script_matched")
	c.Mine(t)
	r.expect("script_matched")
	r.expect("checkpoint")

	reconnect := func() {
		r.dial("", free.secret)
		r.write(add)
		r.expectApplied()
	}
	reconnect()
	resume := r.send()
	r.expect("rewound")

	// The same cursor, as a server sees it that never had its block.
	c.Mine(t)
	reconnect()
	r.write(regexp.MustCompile(`[0-9a-f]{64}`).ReplaceAllString(resume, strings.Repeat("ab", 32)))
	r.expect("set_cursor_result")
	r.send()
	if rewound, match := r.until("rewound"), r.until("script_matched"); rewound.Cursor.Height != 101 || match.Cursor.Height != 201 {
		t.Errorf("the recovery gave\n%s\n%s", rewound.text, match.text)
	}
}

// largestChunks returns two adds of the size that the page allows, with the longest addresses that exist.
// One would not do, since a single add may pass a WebSocket's cap.
func largestChunks(t *testing.T, page string) (adds []string) {
	t.Helper()
	stated := regexp.MustCompile(`at\s+most\s+([\d,]+)\s+addresses`).FindStringSubmatch(page)
	if stated == nil {
		t.Fatal("the page gives no size for an add")
	}
	size, err := strconv.Atoi(strings.ReplaceAll(stated[1], ",", ""))
	check(t, err)
	addresses := make([]string, 2*size)
	for i := range addresses {
		const witnessVersion = 2
		program, err := bech32.ConvertBits(fmt.Appendf(nil, "%40d", i), 8, 5, true)
		check(t, err)
		addresses[i], err = bech32.EncodeM("bcrt", append([]byte{witnessVersion}, program...))
		check(t, err)
	}
	for chunk := range slices.Chunk(addresses, size) {
		adds = append(adds, `{"type": "add_scripts", "request_id": 2, "addresses": ["`+strings.Join(chunk, `", "`)+`"]}`)
	}
	return adds
}

func readWalletGuide(t *testing.T, r *reader) {
	if options := r.runOptions(); !slices.Equal(options, []string{"--datadir", "data"}) {
		t.Fatalf("the page starts its server with %v", options)
	}
	r.serve()
	watching := r.start(r.next("sh"))
	watching.AwaitLog(t, `watching \d+ item`)
	r.run(r.next("sh"))
	awaitLine(t, watching, `confirming 1/100 +50\.0+ BTC`)

	r.dial("", "")
	r.send()
	r.expectApplied()
	r.send()
	r.expect("script_matched")
}

// readServerGuide uses the embedded node in place of Core, and keeps the listeners on loopback.
func readServerGuide(t *testing.T, r *reader) {
	r.runOptions()
	secret := strings.TrimSpace(r.run(r.next("sh")))
	cert := newCertificate(t, "gateway", nil)
	for name, content := range map[string]string{"cert.pem": cert.certPEM, "key.pem": cert.keyPEM, "satcast.toml": r.next("toml")} {
		replaceFile(t, filepath.Join(r.dir, name), content)
	}
	r.use(cluster.AsGateway(t, r.start("satcast "+strings.Join(cluster.Args("run", "--config", "satcast.toml"), " "))))
	readOneTranscript(t, r)

	r.actual["satcast.example:7350"] = r.gateway.GRPC
	tail := r.start(r.next("sh"), "SECRET="+secret, "SATCAST_TLS_CA=cert.pem", "SATCAST_CATEGORIES=heartbeat")
	awaitLine(t, tail, "heartbeat")
}

func readProtocol(t *testing.T, r *reader) {
	r.serve()
	c := r.chain()
	r.dial("categories=3", "")
	c.Pay(t, regtest.NewAddress().Output(7000))
	r.expect("mempool")
	c.Mine(t)
	r.expect("chain")

	r.send()
	r.expect("ack")
	c.Pay(t, demoShop.Output(80_000))
	r.expect("script_matched")

	// The reason is "searching" until the server has read the recent blocks.
	alarm := r.send()
	ack := r.until("ack")
	for strings.Contains(ack.text, `"searching"`) {
		r.write(alarm)
		ack = r.until("ack")
	}
	r.expectJSON(ack.text)

	r.send()
	r.expect("rescan_result")
	r.expect("rescan_complete")
}

func readAssured(t *testing.T, r *reader) {
	r.serve()
	c := r.chain()
	c.Pay(t, demoShop.Output(7000))
	c.Mine(t)
	c.Pay(t, demoShop.Output(8000))
	r.dial("categories=32", "")
	r.write(`{"type":"add_scripts","request_id":1,"addresses":["` + demoShop.String() + `"]}`)
	r.expectApplied()
	r.write(`{"type":"assure","cursor":{"height":200}}`)

	var got strings.Builder
	for live := false; !live; {
		e := r.until("set_cursor_result", "rewound", "script_matched", "checkpoint")
		detail := fmt.Sprint("height ", e.Cursor.Height)
		switch live = e.Body.Live; {
		case e.Body.Outcome != "":
			detail = e.Body.Outcome
		case e.Body.Confirmed:
			detail += ", confirmed"
		case e.Body.Category == "script_matched":
			detail = "unconfirmed"
		case live:
			detail += ", live"
		case e.Body.Category == "checkpoint":
			detail += ", not live"
		}
		fmt.Fprintf(&got, "%-19s %s\n", e.Body.Category, detail)
	}
	r.expectOutput(r.next(""), got.String())
}

func readCommands(t *testing.T, r *reader) {
	r.serve("--addressindex")
	c := r.chain()
	awaitLines := func(n int, commands ...*cluster.Process) {
		for _, p := range commands {
			p.Await(t, fmt.Sprint(n, " lines"), func() bool { return strings.Count(p.Stdout(), "\n") >= n })
		}
	}

	command, shown := r.transcript()
	text, asJSON := r.start(command), r.start(command+" --json")
	text.AwaitLog(t, `watching \d+ item`)
	asJSON.AwaitLog(t, `watching \d+ item`)
	payment := c.Pay(t, demoShop.Output(80_000))
	awaitLines(1, text, asJSON)
	c.Send(t, payment.Rival(demoShop.Output(46_000)))
	awaitLines(3, text, asJSON)
	c.Mine(t)
	awaitLines(4, text, asJSON)
	c.Mine(t)
	awaitLines(5, text, asJSON)
	r.expectOutput(shown, text.Stdout())
	r.expectJSON(strings.Split(asJSON.Stdout(), "\n")[4])

	scene{gateway: r.gateway}.history(t, asking(demoShop.String()), nil)
	readOneTranscript(t, r)

	command, shown = r.transcript()
	tail := r.start(command)
	tail.AwaitLog(t, "connected to")
	c.Pay(t, regtest.NewAddress().Output(7000))
	c.Mine(t)
	awaitLines(3, tail)
	r.expectOutput(shown, tail.Stdout())

	readLedgerCommands(t, r, c)
}

func readAlerts(t *testing.T, r *reader) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	hooks := tempFile(t, "hooks.toml", regexp.MustCompile(`https?://[^/]+`).ReplaceAllString(r.next("toml"), receiver.URL))
	r.serve("--alertreorgdepth", "3", "--alertdiskfreemb", "0", "--alertfile", hooks)
	c := r.chain()
	r.dial("categories=16", "")
	c.Reorg(t, 3)
	e := r.until("status")
	for e.Body.Kind == "ibd_complete" {
		e = r.until("status")
	}
	r.expectJSON(e.text)
}

func readOneAdd(_ *testing.T, r *reader) {
	r.serve()
	r.dial("", "")
	r.send()
	r.expectApplied()
}

func readDescriptors(t *testing.T, r *reader) {
	readOneAdd(t, r)
	r.send()
	r.expect("descriptor_range")
}

func readOneTranscript(_ *testing.T, r *reader) {
	command, shown := r.transcript()
	r.expectOutput(shown, r.run(command))
}
