package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// watchCommand starts `satcast watch`, and waits until it has caught up.
func (s scene) watchCommand(t *testing.T, args ...string) *cluster.Process {
	t.Helper()
	p := cluster.Start(t, append([]string{"watch", "--server", s.gateway.GRPC}, args...)...)
	p.AwaitLog(t, `watching \d+ item`)
	return p
}

func awaitLine(t *testing.T, p *cluster.Process, pattern string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	p.Await(t, pattern, func() bool { return re.MatchString(p.Stdout()) })
}

// transcript is what a command should have printed so far.
type transcript struct {
	*cluster.Process
	want []string
}

var clockAndPadding = regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d +| +( )`)

// next checks that exactly these lines follow, but for their times and padding.
func (p *transcript) next(t *testing.T, lines ...string) {
	t.Helper()
	p.want = append(p.want, lines...)
	p.Await(t, fmt.Sprint(lines), func() bool { return strings.Count(p.Stdout(), "\n") >= len(p.want) })
	if got, want := clockAndPadding.ReplaceAllString(p.Stdout(), "$1"), strings.Join(p.want, "\n")+"\n"; got != want {
		t.Fatalf("got\n%swant\n%s", got, want)
	}
}

// paymentLine is the line about a transaction that pays 7000 satoshis.
func paymentLine(status string, tx *regtest.Tx, to regtest.Address, rest ...any) string {
	return strings.TrimSpace(fmt.Sprintf("%s 0.00007000 BTC to %s %s:0 %s", status, to, tx.ID(), fmt.Sprintln(rest...)))
}

func TestWatchCommand(t *testing.T) {
	t.Parallel()
	s := runScene(t)
	for name, test := range map[string]func(*testing.T, scene){
		"a payment's life":              watchAPaymentsLife,
		"spends and transactions":       watchSpendsAsJSON,
		"a restart":                     watchAcrossAKill,
		"a closed pipe":                 watchIntoAClosedPipe,
		"changed items":                 watchChangedItems,
		"a wallet's gap":                watchAWallet,
		"the firehose, with a failover": tailAcrossAFailover,
	} {
		t.Run(name, func(t *testing.T) {
			s.Settle(t, s.gateway)
			test(t, s)
		})
	}
}

func watchAPaymentsLife(t *testing.T, s scene) {
	shop := regtest.NewAddress()
	list := tempFile(t, "list.txt", "\ufeff# the shop\r\n\r\n  "+strings.ToUpper(shop.String())+" # till 1\r\n")
	p := transcript{Process: s.watchCommand(t, "--confirmations", "2", "--file", list)}
	first := s.Pay(t, shop.Output(7000))
	p.next(t, paymentLine("pending", first, shop))
	tx := s.Send(t, first.Rival(shop.Output(7000)))
	p.next(t, paymentLine("withdrawn", first, shop, "(replaced by", tx.ID().String()+")"), paymentLine("pending", tx, shop))

	s.MineOnly(t)
	s.Reorg(t, 1) // The server takes back the pending payment, and sends it again.
	block := s.Mine(t)
	p.next(t, paymentLine("confirming 1/2", tx, shop, "block", block.Height))
	s.Mine(t)
	p.next(t, paymentLine("final", tx, shop, "block", block.Height))
	s.Mine(t)
	s.Reorg(t, 3)
	p.next(t, paymentLine("pending", tx, shop, "(after a reorg)"))
	block = s.Mine(t)
	p.next(t, paymentLine("confirming 1/2", tx, shop, "block", block.Height))
	s.Mine(t)
	p.next(t, paymentLine("final", tx, shop, "block", block.Height))
	s.Reorg(t, 2, tx.Rival())
	p.next(t, paymentLine("withdrawn", tx, shop, "(a reorg undid it)"))

	p.Signal(t, syscall.SIGINT)
	if code := p.Wait(t); code != 0 {
		t.Errorf("exit code %d after Ctrl-C", code)
	}
}

func watchSpendsAsJSON(t *testing.T, s scene) {
	shop := regtest.NewAddress()
	funding := s.Pay(t, shop.Output(7000))
	block, spend := s.Settle(t, s.gateway), sweep(funding, shop)
	args := []string{"--confirmations", "1", "--from", fmt.Sprint(block.Height), shop.String(), funding.ID().String() + ":0", spend.ID().String()}
	text, p := transcript{Process: s.watchCommand(t, args...)}, transcript{Process: s.watchCommand(t, append(args, "--json")...)}
	s.Send(t, spend)
	text.next(t,
		paymentLine("final", funding, shop, "block", block.Height),
		fmt.Sprintf("pending 0.00007000 BTC spent from %s %s input 0", shop, spend.ID()),
		fmt.Sprintf("pending spend of %s:0 %s input 0", funding.ID(), spend.ID()),
		fmt.Sprint("pending transaction ", spend.ID()))
	script := fmt.Sprintf(`"index":0,"address":"%s","amount_sat":7000,"items":["%[1]s"]`, shop)
	mined, err := s.RPC.Block(t.Context(), block.Hash)
	check(t, err)
	spent := fmt.Sprintf(`"fee_sat":%d,"spent_txid":"%s","spent_vout":0`, spend.Fee, funding.ID())
	p.next(t,
		fmt.Sprintf(`{"seq":1,"status":"final","kind":"received","txid":"%s",%s,"height":%d,"block_hash":"%s","block_time":%d,"fee_sat":%d,"confirmations":1}`,
			funding.ID(), script, block.Height, block.Hash, mined.Header.Timestamp.Unix(), funding.Fee),
		fmt.Sprintf(`{"seq":2,"status":"pending","kind":"spent","txid":"%s",%s,%s,"confirmations":0}`, spend.ID(), script, spent),
		fmt.Sprintf(`{"seq":3,"status":"pending","kind":"spent_outpoint","txid":"%s","index":0,"items":["%s:0"],%s,"confirmations":0}`, spend.ID(), funding.ID(), spent),
		fmt.Sprintf(`{"seq":4,"status":"pending","kind":"transaction","txid":"%s","index":0,"items":["%[1]s"],"fee_sat":%[2]d,"confirmations":0}`, spend.ID(), spend.Fee))
}

func watchAcrossAKill(t *testing.T, s scene) {
	shop, path := regtest.NewAddress(), filepath.Join(t.TempDir(), "state")
	args := []string{"--confirmations", "1", "--state", path, shop.String()}
	final, orphaned := s.Pay(t, shop.Output(7000)), s.Pay(t, shop.Output(7000))
	waiting, outbid := s.Pay(t, shop.Output(7000)), s.Pay(t, shop.Output(7000))
	first := s.watchCommand(t, args...)
	s.MineOnly(t, final)
	s.MineOnly(t, orphaned)
	first.Await(t, "a state that has every line as printed", func() bool {
		printed := first.Stdout()
		data, err := os.ReadFile(path)
		check(t, err)
		// Lines are saved before they are printed, and an empty update follows them.
		return regexp.MustCompile(`final .*`+orphaned.ID().String()).MatchString(printed) &&
			strings.LastIndex(string(data), `"update":{}`) > strings.LastIndex(string(data), `"unprinted":[`) && strings.HasSuffix(string(data), "\n")
	})
	commandFails(t, "another process", append([]string{"watch", "--server", s.gateway.GRPC}, args...)...)
	first.Kill(t)

	missed := s.Draft(t, shop.Output(7000))
	branch := s.Reorg(t, 1, orphaned.Rival(), outbid.Rival(), missed)
	s.gateway.AwaitBlock(t, branch[1])
	withdrawals := []string{
		paymentLine("withdrawn", orphaned, shop, "(a reorg undid it)"),
		paymentLine("withdrawn", outbid, shop, "(it is no longer in the mempool, and is in no block)"),
	}
	if a, b := orphaned.ID(), outbid.ID(); slices.Compare(a[:], b[:]) > 0 {
		slices.Reverse(withdrawals)
	}
	p := transcript{Process: s.watchCommand(t, args...)}
	p.next(t, append(withdrawals, paymentLine("final", missed, shop, "block", branch[0].Height))...)
	p.next(t, paymentLine("final", waiting, shop, "block", s.Mine(t).Height))
}

// watchIntoAClosedPipe stops the command between saving a line and printing it.
func watchIntoAClosedPipe(t *testing.T, s scene) {
	shop := regtest.NewAddress()
	args := []string{"--state", filepath.Join(t.TempDir(), "state"), shop.String()}
	tx := s.Pay(t, shop.Output(7000))
	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	check(t, reader.Close())
	cmd := exec.CommandContext(t.Context(), cluster.Binary(), append([]string{"watch", "--server", s.gateway.GRPC}, args...)...)
	cmd.Stdout, cmd.Env = writer, []string{"GORACE=atexit_sleep_ms=0"}
	check(t, cmd.Run())

	s.gateway.AwaitBlock(t, s.MineOnly(t, tx.Rival()))
	p := transcript{Process: s.watchCommand(t, args...)}
	p.next(t, paymentLine("pending", tx, shop), paymentLine("withdrawn", tx, shop, "(it is no longer in the mempool, and is in no block)"))
}

func watchChangedItems(t *testing.T, s scene) {
	old, added, path := regtest.NewAddress(), regtest.NewAddress(), filepath.Join(t.TempDir(), "state")
	s.Pay(t, old.Output(7000))
	first := s.watchCommand(t, "--state", path, old.String())
	awaitLine(t, first, "pending")
	first.Stop(t)
	tx := s.Pay(t, added.Output(7000))
	block := s.MineOnly(t, tx)
	s.gateway.AwaitBlock(t, block)

	commandFails(t, old.String()+".*--forget", "watch", "--server", s.gateway.GRPC, "--state", path, added.String())
	p := transcript{Process: s.watchCommand(t, "--state", path, "--forget", added.String())}
	p.next(t, paymentLine("confirming 1/6", tx, added, "block", block.Height))
}

func watchAWallet(t *testing.T, s scene) {
	wallet := newAccount(t)
	args := []string{"--gap", "2", "--range", "0", "--state", filepath.Join(t.TempDir(), "state"), wallet.descriptor("/<0;1>/*"), wallet.public.String()}
	first := s.watchCommand(t, args...)
	first.AwaitLog(t, `argument 1: first address bcrt1q\w+\nargument 2: read as legacy \(P2PKH\), first address [mn]`)
	beyond, far := s.Pay(t, wallet.output(t, 0, 5)), s.Pay(t, wallet.output(t, 0, 30))
	s.Settle(t, s.gateway)
	s.Pay(t, wallet.output(t, 1, 3))
	awaitLine(t, first, "confirming 1/6 .*"+beyond.ID().String())
	first.Stop(t)
	if strings.Contains(first.Stdout(), far.ID().String()) {
		t.Error("an address far beyond --gap was watched")
	}

	next := s.Pay(t, wallet.output(t, 0, 7))
	awaitLine(t, s.watchCommand(t, args...), "pending .*"+next.ID().String())
}
