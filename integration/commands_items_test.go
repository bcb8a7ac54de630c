package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/vectortest"
)

func TestWatchCommandItems(t *testing.T) {
	t.Parallel()
	s := runScene(t)
	for name, test := range map[string]func(*testing.T, scene){
		"a used wallet's bare key":     watchAUsedWallet,
		"labels":                       watchALabelledTable,
		"a mining reward":              watchAReward,
		"a state of the first release": watchAnOldState,
		"inputs from bug reports":      watchReportedInputs,
	} {
		t.Run(name, func(t *testing.T) {
			s.Settle(t, s.gateway)
			test(t, s)
		})
	}
}

func watchAUsedWallet(t *testing.T, s scene) {
	wallet := newAccount(t)
	var used []*wire.TxOut
	for index := range uint32(40) {
		used = append(used, wallet.output(t, 0, index))
	}
	s.Pay(t, used...)
	s.Settle(t, s.gateway)
	p := s.watchCommand(t, "--json", wallet.public.String())
	for _, output := range []*wire.TxOut{wallet.output(t, 0, 40), wallet.output(t, 1, 999), wallet.output(t, 1, 1010)} {
		awaitLine(t, p, fmt.Sprintf(`"pending".*"%s".*"items":\["%s"\]`, s.Pay(t, output).ID(), wallet.public))
	}
}

func watchALabelledTable(t *testing.T, s scene) {
	shop := regtest.NewAddress()
	table := tempFile(t, "shop.csv", "Deposits;\r\nName;Address\r\n\"Zoë\x1b[2J\r\n\"\"Li\"\"\";"+shop.String()+"\r\n")
	text, p := transcript{Process: s.watchCommand(t, "--file", table)}, s.watchCommand(t, "--json", "--file", table)
	text.next(t, paymentLine("pending", s.Pay(t, shop.Output(7000)), shop, `label: Zoë [2J "Li"`))
	awaitLine(t, p, `"label":"Zoë \[2J \\"Li\\""`)
}

func watchAReward(t *testing.T, s scene) {
	miner := regtest.NewAddress()
	p := s.watchCommand(t, "--confirmations", "1", miner.String())
	_, err := s.RPC.MineOnly(t.Context(), miner)
	check(t, err)
	s.MineMany(t, regtest.CoinbaseMaturity-2)
	awaitLine(t, p, "confirming 99/100 ")
	if strings.Contains(p.Stdout(), "final") {
		t.Fatal(p.Stdout())
	}
	s.Mine(t)
	awaitLine(t, p, "final .*a mining reward")
}

// watchAnOldState resumes from a file in which a bare key had one reading and 40 indexes, and a
// young mining reward was final.
func watchAnOldState(t *testing.T, s scene) {
	wallet, miner := newAccount(t), regtest.NewAddress()
	key := wallet.public.String()
	legacy, err := descriptor.Parse(key, &chaincfg.RegressionNetParams)
	check(t, err)
	first, err := legacy.Expand(t.Context(), 0, 1)
	check(t, err)
	waiting := s.Pay(t, wire.NewTxOut(1000, first[0].Script))
	hash, err := s.RPC.MineOnly(t.Context(), miner)
	check(t, err)
	block, err := s.RPC.Block(t.Context(), hash)
	check(t, err)
	tip := s.Tip(t)
	s.gateway.AwaitBlock(t, tip)
	state := tempFile(t, "state", fmt.Sprintf(`{"satcast_watch_state":1,"network":"regtest",
		"checkpoint":{"cursor":"%[1]d:4294967295:0:1:%[2]s","ranges":{"%[3]s":{"used":1,"watched":40,"since":%[1]d}}},
		"ledger":{"seq":2,"forgotten":0,"payments":[
			{"status":"final","kind":"received","txid":"%[5]s","index":0,"address":"%[4]s","coinbase":true,"items":["%[4]s"],"height":%[1]d,"block_hash":"%[2]s","confirmations":1},
			{"status":"pending","kind":"received","txid":"%[6]s","index":0,"items":["%[3]s"],"confirmations":0}]},
		"unprinted":null,"items":["%[4]s","%[3]s"]}`, tip.Height, tip.Hash, key, miner, block.Transactions[0].TxHash(), waiting.ID()))

	p := s.watchCommand(t, "--confirmations", "1", "--json", "--state", state, key, miner.String())
	p.AwaitLog(t, "0 items added and 0 forgotten")
	awaitLine(t, p, fmt.Sprintf(`^\{"seq":3,"status":"pending".*"%s".*\n$`, s.Pay(t, wallet.output(t, 0, 500)).ID()))
	s.MineOnly(t, waiting)
	awaitLine(t, p, fmt.Sprintf(`\n\{"seq":4,"status":"final".*"%s".*\n$`, waiting.ID()))
}

// watchReportedInputs has those that depend on the chain. The item package tries the others.
func watchReportedInputs(t *testing.T, s scene) {
	var inputs []struct {
		Kind  string
		Input any
		PayTo []string `json:"pay_to"`
	}
	vectortest.ReadJSON(t, "user-inputs.json", &inputs)
	for _, in := range inputs {
		switch in.Kind {
		case "used-wallet-missed":
			p := s.watchCommand(t, in.Input.(string))
			script, err := descriptor.AddressScript(in.PayTo[0], &chaincfg.RegressionNetParams)
			check(t, err)
			s.Pay(t, wire.NewTxOut(1000, script))
			awaitLine(t, p, "pending .*"+in.PayTo[0])
		case "txid-already-confirmed":
			tx := s.Pay(t, regtest.NewAddress().Output(7000))
			s.Settle(t, s.gateway)
			p := s.watchCommand(t, "--confirmations", "3", tx.ID().String())
			s.MineMany(t, 2)
			awaitLine(t, p, `(?s)confirming 1/3 .*final +transaction `+tx.ID().String())
		}
	}
}

func TestWatchCommandNarrowsWalletsToAQuota(t *testing.T) {
	t.Parallel()
	k, wallet := watchToken(t, "shop", "--watch-quota", "600"), newAccount(t)
	publisher, gateway := cluster.Run(t, t.TempDir(), "--authfile", tempFile(t, "tokens.toml", tokenFile(k)))
	s, args := scene{cluster.NewChain(t, publisher, 1), gateway}, []string{"--token", k.secret, wallet.descriptor("/<0;1>/*")}
	commandFails(t, "argument 1: .*quota_exceeded", append([]string{"watch", "--server", gateway.GRPC, "--range", "1000"}, args...)...)
	p := s.watchCommand(t, args...)
	p.AwaitLog(t, "trying 250 addresses")
	awaitLine(t, p, "pending .*"+s.Pay(t, wallet.output(t, 0, 200)).ID().String())
}
