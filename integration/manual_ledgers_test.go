package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/regtest"
)

// webhook runs the next command, which makes a webhook, with a receiver of the test's own in place of the page's.
func (r *reader) webhook(env string) (_ hookReceiver, secret string) {
	r.t.Helper()
	receiver, command := newHookReceiver(r.t), r.next("sh")
	url := regexp.MustCompile(`"url":"[^"]+"`)
	if !url.MatchString(command) {
		r.t.Fatalf("the page makes no webhook, but says: %s", command)
	}
	var answer struct{ Secret string }
	r.decode(r.run(env+url.ReplaceAllLiteralString(command, `"url":"`+receiver.URL+`"`)), &answer)
	return receiver, answer.Secret
}

// prints runs the next command, whose output must have each piece of text.
func (r *reader) prints(env string, pieces ...string) string {
	r.t.Helper()
	command := r.next("sh")
	got := r.run(env + command)
	for _, piece := range pieces {
		if !strings.Contains(got, piece) {
			r.t.Fatalf("%sprinted %s, which lacks %s", command, got, piece)
		}
	}
	return got
}

func readFrontPage(t *testing.T, r *reader) {
	cluster.Need(t, "curl")
	if start := r.next("sh"); !strings.HasSuffix(start, "\nsatcast run --demo\n") {
		t.Fatalf("the page starts with %s", start)
	}
	r.serve()
	c := r.chain()
	calls := r.shell(strings.Replace(r.next("sh"), "curl -N", "exec curl -N", 1), "no_proxy=*")
	awaitLine(t, calls, `"added":1`)
	c.Pay(t, demoShop.Output(7000))
	c.Mine(t)
	awaitLine(t, calls, `"status":"final".*"label":"alice".*"credit_sat":"7000"`)
	calls.Kill(t)
}

// readExchangeGuide takes the demo's part, so that it decides when each block comes.
func readExchangeGuide(t *testing.T, r *reader) {
	if options := r.runOptions(); !slices.Equal(options, []string{"--demo"}) {
		t.Fatalf("the page starts its server with %v", options)
	}
	r.serve("--webhook-allow-private")
	chain, c := r.chain(), caller{gateway: r.gateway}
	const feed = "/v1/ledgers/deposits/events"
	r.prints("", `"confirmations":1`)
	r.prints("", `"added":1`)
	chain.Pay(t, demoShop.Output(59_000))
	c.awaitAnswer(t, feed, "pending")
	chain.Mine(t)
	c.awaitAnswer(t, feed, "final")
	r.ask("")

	chain.Reorg(t, 1)
	r.prints("", `"seq":"3"`, `"credit_sat":"-59000"`)
	chain.Mine(t)
	scene{chain, r.gateway}.awaitLedger(t, c.sdk(t).Ledger("deposits"))
	r.prints("", `"credited_sat":"59000"`, `"payment_id":`, `"next_page":""`)

	receiver, secret := r.webhook("")
	var events []struct {
		Credited string `json:"credited_sat"`
	}
	check(t, json.Unmarshal([]byte(receiver.next(t, secret)), &events))
	var credited []string
	for _, e := range events {
		credited = append(credited, e.Credited)
	}
	sdkSame(t, credited, []string{"59000", "0", "59000"})

	r.prints("", "'ledger:read', 'ledger:write', 'webhook:write'")
	bob := regtest.NewAddress().String()
	replaceFile(t, filepath.Join(r.dir, "addresses.csv"), "address,label\n"+bob+",bob\n")
	r.prints("", "1 new")
	c.get(t, "/v1/ledgers/deposits/items").has(t, `{"item":"`+bob+`","label":"bob"}`)
}

func readPushGuide(t *testing.T, r *reader) {
	first, entry, _ := strings.Cut(r.prints("", "# token: "), "\n")
	backend, phones := token{secret: strings.TrimPrefix(first, "# token: "), entry: entry}, newFleet(t)
	phones.entry = strings.NewReplacer("…", strings.Split(phones.entry, `"""`)[1], `"phones"`, `"fleet"`).Replace(r.next("toml"))
	r.serve("--webhook-allow-private", "--authfile", tempFile(t, "tokens.toml", tokenFile(backend, phones.token)))
	chain, env := r.chain(), "BACKEND_TOKEN="+backend.secret+" USER_TOKEN="+phones.sign(t, "user-42", time.Hour).secret+"; "

	receiver, secret := r.webhook(env)
	r.prints(env, `"idle_days":90`, `"added":1`)
	caller{gateway: r.gateway, token: backend.secret}.awaitAnswer(t, "/v1/ledgers/user-42", `"in_sync":true`)
	script, err := descriptor.AddressScript(regexp.MustCompile(`bcrt1\w+`).FindString(r.text), &chaincfg.RegressionNetParams)
	check(t, err)
	chain.Pay(t, wire.NewTxOut(50_000, script))
	r.expectJSON(`{"events":` + receiver.next(t, secret) + `}`)
	r.ask(env)
}

// readLedgerCommands goes on from the rest of its page.
func readLedgerCommands(t *testing.T, r *reader, c *cluster.Chain) {
	c.Settle(t, r.gateway)
	readOneTranscript(t, r)
	readOneTranscript(t, r)

	command, shown := r.transcript()
	follower := r.start(command)
	c.Pay(t, demoShop.Output(46_000))
	awaitLine(t, follower, "pending")
	c.Mine(t)
	awaitLine(t, follower, "confirming")
	c.Mine(t)
	awaitLine(t, follower, "final.*\n")
	r.expectOutput(shown, follower.Stdout())

	scene{c, r.gateway}.awaitLedger(t, caller{gateway: r.gateway}.sdk(t).Ledger("deposits"))
	readOneTranscript(t, r)
	r.run(r.next("sh"))
	if file, err := os.ReadFile(filepath.Join(r.dir, "payments.csv")); err != nil || !strings.Contains(string(file), ",final,2,received,46000,46000,") {
		t.Errorf("the export is %s: %v", file, err)
	}
}
