package integration

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// ledgerShell runs `satcast ledger` on a ledger of the test's own.
type ledgerShell struct {
	scene
	t      *testing.T
	ledger *client.Ledger
}

func (s scene) newLedgerShell(t *testing.T) ledgerShell {
	l := ledgerShell{s, t, caller{gateway: s.gateway}.sdk(t).Ledger(t.Name())}
	l.run("create", "--confirmations", "1")
	return l
}

func (l ledgerShell) args(command string, rest ...string) []string {
	return append([]string{"ledger", command, l.t.Name(), "--server", l.gateway.GRPC}, rest...)
}

func (l ledgerShell) run(command string, rest ...string) *cluster.Process {
	l.t.Helper()
	p := cluster.Start(l.t, l.args(command, rest...)...)
	if code := p.Wait(l.t); code != 0 {
		l.t.Fatalf("exit code %d", code)
	}
	return p
}

func (l ledgerShell) prints(pattern, command string, rest ...string) *cluster.Process {
	l.t.Helper()
	p := l.run(command, rest...)
	awaitLine(l.t, p, pattern)
	return p
}

func (l ledgerShell) fails(cause, command string, rest ...string) {
	l.t.Helper()
	commandFails(l.t, cause, l.args(command, rest...)...)
}

func TestLedgerCommand(t *testing.T) {
	t.Parallel()
	s := runScene(t)
	for name, test := range map[string]func(*testing.T, ledgerShell){
		"slips": ledgerCommandSlips, "an import in parts": importInParts, "history": importHistory, "labels and pages": exportLabelsAndPages,
	} {
		t.Run(name, func(t *testing.T) { test(t, s.newLedgerShell(t)) })
	}
}

func ledgerCommandSlips(t *testing.T, l ledgerShell) {
	good, other := regtest.NewAddress().String(), regtest.NewAddress().String()
	for last, cause := range map[string]string{
		other[:len(other)-1] + ",bob":                    "line 3: ",
		"bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4,bob": "line 3: .*another network",
		strings.ToUpper(good) + ",bob":                   "line 3: it repeats .*line 2 with another label",
		other + "," + strings.Repeat("é", 129):           "line 3: the label may have at most 256 bytes",
	} {
		l.fails(cause, "import", "--dry-run", "--file", tempFile(t, "a.csv", "address,label\n"+good+",alice\n"+last+"\n"))
	}
	export := tempFile(t, "core.json", `{"descriptors":[{"desc":"wpkh(`+bip84Account+`/0/*)","range":[0,99]}]}`)
	l.fails("made 100 addresses.*--gap 100", "import", "--file", export)
	l.fails("needs --from", "import", good, "--credit-history")
	l.fails("at least 1", "create", "--confirmations", "0")
	l.fails("--after must be", "follow", "--after", "x")
	l.fails("private key", "show", "--label", bip84FirstKey)
	commandFails(t, "private key", "ledger", "import", "--server", l.gateway.GRPC, bip84FirstKey, good)
	commandFails(t, "no ledger of that name", "ledger", "import", "--server", l.gateway.GRPC, "missing", good)
	l.prints("^"+good+"\talice\n"+other+"\t\n$", "import", "--dry-run", "alice: "+good, other).AwaitLog(t, "no label for 1 item, starting at argument 2")
	l.prints(`watching +0 items`, "show")

	l.prints("final at 1 confirmation, gap 100, no credit below 0.00000546 BTC, deleted after 7 idle days", "create", "--gap", "100", "--min-credit", "546", "--idle-days", "7")
	l.prints("1 new", "import", "--file", export).AwaitLog(t, "give --from")
}

func importInParts(t *testing.T, l ledgerShell) {
	const rows = 25_002
	var table strings.Builder
	for i := range rows {
		fmt.Fprintf(&table, "%x;%d\n", fmt.Appendf(nil, "%32d", i), i)
	}
	file, last := tempFile(t, "many.csv", "item;label\n"+table.String()), fmt.Sprintf("%x", fmt.Appendf(nil, "%32d", rows-1))
	l.run("import", "someone else: "+last)
	l.fails(`many.csv, line 25003: the ledger has it with another label.*after 25000 of 25002 items`, "import", "--file", file)
	_, err := l.ledger.Remove(t.Context(), []client.LedgerItem{{Item: last}})
	check(t, err)
	l.prints(`^{"added":2,"items":25002}\n$`, "import", "--json", "--file", file).AwaitLog(t, `stored 25000 of 25002 items \(99%\)\nstored 25002 `)
}

func importHistory(t *testing.T, l ledgerShell) {
	alice, bob := regtest.NewAddress(), regtest.NewAddress()
	paid := l.Pay(t, alice.Output(1000), bob.Output(2000))
	from := fmt.Sprint(l.Settle(t, l.gateway).Height)
	l.run("import", "alice: "+alice.String(), "--from", from)
	l.run("import", "bob: "+bob.String(), paid.ID().String()+":0", "--from", from, "--credit-history")
	end := l.awaitLedger(t, l.ledger)
	l.prints(`"in_sync":true,"seq":2,"id":"`+end.ID+`","balance":{"confirmed_sat":2000,`, "show", "--json", "--label", "bob")
	l.prints(`0.00001000 BTC confirmed`, "show", "--address", alice.String())

	whole, later := cluster.Start(t, l.args("follow")...), cluster.Start(t, l.args("follow", "--after", "now", "--json")...)
	later.AwaitLog(t, "--after 2:"+end.ID)
	l.Send(t, sweep(paid, alice))
	for _, line := range []string{`final +historic +0.00001000 BTC`, `final +credit \+0.00002000 BTC`, `pending +spend of ` + paid.ID().String() + ":0 "} {
		awaitLine(t, whole, line)
	}
	awaitLine(t, later, `^{"seq":3,`)
	l.fails("cannot go on.*ledger export", "follow", "--after", "1:"+end.ID)
}

func exportLabelsAndPages(t *testing.T, l ledgerShell) {
	const label, shown, payments = "=1+1\x1b[2J\u009b\n@é", `=1+1\u001b[2J\u009b\u000a@é`, 1001
	a := regtest.NewAddress()
	_, err := l.ledger.Add(t.Context(), []client.LedgerItem{{Item: a.String(), Label: label}}, client.LedgerAddOptions{})
	check(t, err)
	outputs := make([]*wire.TxOut, payments)
	for i := range outputs {
		outputs[i] = a.Output(1000)
	}
	l.MineOnly(t, l.Draft(t, outputs...))
	end := l.awaitLedger(t, l.ledger)

	export := l.run("export")
	text, marked := strings.CutPrefix(export.Stdout(), "\uFEFF")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !marked || len(rows) != 1+payments {
		t.Fatalf("%d rows, with a byte-order mark: %t: %v", len(rows), marked, err)
	}
	last := map[string]string{}
	for i, name := range rows[0] {
		last[name] = rows[payments][i]
	}
	sdkSame(t, []string{last["label"], last["credited_sat"], last["status"], last["historic"]}, []string{"'" + shown, "1000", "final", "false"})
	after := export.AwaitLog(t, `exported 1001 payments.*--after (\S+)`)[1]
	sdkSame(t, after, fmt.Sprint(end.Seq, ":", end.ID))
	sdkSame(t, l.run("export", "--label", "", "--json").Stdout(), "")
	var exact client.LedgerPayment
	check(t, json.NewDecoder(strings.NewReader(l.run("export", "--label", label, "--json").Stdout())).Decode(&exact))
	sdkSame(t, exact.Label, label)

	l.prints(regexp.QuoteMeta(shown), "show", "--label", label)
	follower := cluster.Start(t, l.args("follow", "--after", after)...)
	l.Pay(t, a.Output(1000))
	awaitLine(t, follower, `^1002 +pending .* label: `+regexp.QuoteMeta(shown)+"\n$")
}
