package integration

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// sender is a wallet that sends through a gateway.
type sender struct {
	scene
	caller
}

func newSender(s scene) sender { return sender{s, caller{gateway: s.gateway}} }

// send gives one transaction as hex, and more as a package. Keys are more of the body, each after a comma.
func (s sender) send(t *testing.T, keys string, txs ...*regtest.Tx) apiAnswer {
	t.Helper()
	if len(txs) == 1 {
		return s.post(t, "/v1/transactions", `{"hex":"%x"%s}`, txs[0].Bytes(), keys)
	}
	var texts []string
	for _, tx := range txs {
		texts = append(texts, fmt.Sprintf(`"%x"`, tx.Bytes()))
	}
	return s.post(t, "/v1/transactions", `{"package":[%s]%s}`, strings.Join(texts, ","), keys)
}

// find asks again while the publisher is reading the recent blocks.
func (s sender) find(t *testing.T, tx *regtest.Tx, query string) (a apiAnswer) {
	t.Helper()
	s.scene.gateway.Await(t, "a whole search", func() bool {
		a = s.get(t, "/v1/transactions/"+tx.ID().String()+query)
		return !strings.Contains(a.text, "searched so far")
	})
	return a
}

func (s sender) pooled(t *testing.T, tx *regtest.Tx) bool {
	txids, err := s.RPC.Mempool(t.Context())
	check(t, err)
	return slices.Contains(txids, tx.ID())
}

// settle also waits until the source is in sync, which Core's follower is not while it publishes many blocks.
func (s sender) settle(t *testing.T) chain.BlockRef {
	tip := s.Settle(t, s.scene.gateway)
	s.scene.gateway.AwaitReady(t)
	return tip
}

// withFee changes a transaction's fee, which its witness does not cover.
func withFee(tx *regtest.Tx, fee int64) *regtest.Tx {
	tx.Msg.TxOut[len(tx.Msg.TxOut)-1].Value += tx.Fee - fee
	tx.Fee = fee
	return tx
}

func childOf(tx *regtest.Tx) *regtest.Tx {
	return regtest.NewTx([]regtest.Coin{tx.Change()}, regtest.NewAddress())
}

const dryRun = `,"dry_run":true`

func TestSendingThroughTheEmbeddedNode(t *testing.T) {
	t.Parallel()
	s := newSender(runScene(t))
	s.suite(t)
	s.realPolicy(t)
	t.Run("bad input", s.badInput)
}

func TestSendingThroughTheStandInCore(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{ZMQ: true})
	s, _ := followedScene(t, core.RPC, t.TempDir(), following(core)...)
	newSender(s).suite(t)
}

func TestSendingThroughARealCore(t *testing.T) {
	t.Parallel()
	core := cluster.StartBitcoind(t)
	scene, _ := followedScene(t, core.RPC, t.TempDir(), "--core-rpc", core.Addr, "--core-cookie", core.CookiePath, "--core-poll", "50ms")
	s := newSender(scene)
	s.suite(t)
	s.realPolicy(t)
}

// suite holds for every source.
func (s sender) suite(t *testing.T) {
	t.Run("fees", func(t *testing.T) {
		fees := s.get(t, "/v1/fees").has(t, `"minimum_sat_per_kvb":"100","source":"mempool"`)
		for _, blocks := range []int{1, 2, 3, 6, 12, 24, 144} {
			fees.has(t, fmt.Sprintf(`{"blocks":%d,"sat_per_kvb":"100","source":"mempool"}`, blocks))
		}
	})
	t.Run("one transaction, again and again", s.sendAgain)
	t.Run("packages", s.packages)
	t.Run("refusals", func(t *testing.T) {
		lavish, unsent := withFee(s.Draft(t), 3_000_000), s.Draft(t)
		for _, keys := range []string{dryRun, ""} {
			s.send(t, keys, childOf(unsent)).refused(t, 400, "missing")
			s.send(t, keys, withFee(s.Draft(t), -1)).refused(t, 400, "bad-txns-in-belowout")
			s.send(t, keys, s.Draft(t, wire.NewTxOut(5000, []byte{txscript.OP_RETURN}))).refused(t, 400, "nobody can spend")
			s.send(t, keys, lavish).refused(t, 400, "over 10000000 satoshis for 1,000 virtual bytes, which only max_sat_per_kvb")
			s.send(t, keys+`,"max_sat_per_kvb":1000`, unsent).refused(t, 400, "over 1000 satoshis")
			s.send(t, keys+`,"max_sat_per_kvb":"50000000"`, lavish).has(t)
			s.send(t, keys+`,"max_sat_per_kvb":0`, withFee(s.Draft(t), 20_000_000)).has(t)
		}
	})
	t.Run("an old transaction needs its block", func(t *testing.T) {
		old := s.Pay(t)
		block := s.Mine(t)
		s.MineMany(t, chain.RecentBlocks)
		other := s.settle(t)
		s.get(t, "/v1/status").has(t, `"tx_index":false`)
		s.find(t, old, "").refused(t, 404, "give block_hash")
		s.find(t, old, "?block_hash="+block.Hash.String()).has(t, fmt.Sprintf(`"hex":"%x"`, old.Bytes()), `"confirmations":146`)
		s.find(t, old, "?block_hash="+other.Hash.String()).refused(t, 404, "not in that block")
		s.find(t, old, "?block_hash="+old.ID().String()).refused(t, 404, "not known")
		s.send(t, "", old).has(t)
	})
	t.Run("a block that was reorged away confirms nothing", func(t *testing.T) {
		tx := s.Draft(t)
		block := s.MineOnly(t, tx)
		s.Reorg(t, 1, tx.Rival())
		s.settle(t)
		s.find(t, tx, "?block_hash="+block.Hash.String()).refused(t, 404, "not on the active chain")
		s.find(t, tx, "").refused(t, 404, "not found")
		s.send(t, "", tx).refused(t, 400, "missingorspent")
	})
}

func (s sender) sendAgain(t *testing.T) {
	tx := s.Draft(t)
	txid, raw := fmt.Sprintf(`"txid":"%s"`, tx.ID()), fmt.Sprintf(`"hex":"%x"`, tx.Bytes())
	again := func() {
		t.Helper()
		s.send(t, "", tx).has(t, txid, `"dry_run":false`)
		s.send(t, dryRun, tx).has(t, txid, `"dry_run":true`)
	}
	if s.send(t, dryRun, tx).has(t, txid); s.pooled(t, tx) {
		t.Fatal("a dry run sent it")
	}
	s.find(t, tx, "").refused(t, 404, "not found")
	s.send(t, "", tx).has(t, txid)
	s.find(t, tx, "").has(t, `{`+txid+`,`+raw+`,"confirmations":0}`)
	again()

	block := s.settle(t)
	header, err := s.RPC.Block(t.Context(), block.Hash)
	check(t, err)
	s.find(t, tx, "").has(t, raw, fmt.Sprintf(
		`"height":%d,"block_hash":"%s","block_time":%d,"confirmations":1}`, block.Height, block.Hash, header.Header.Timestamp.Unix()))
	again()

	s.Send(t, childOf(tx)) // with its one output spent, a node no longer knows it
	s.settle(t)
	again()
}

func (s sender) packages(t *testing.T) {
	for name, prepare := range map[string]func(parent, child *regtest.Tx){
		"new":            func(_, _ *regtest.Tx) {},
		"parent pending": func(parent, _ *regtest.Tx) { s.Send(t, parent) },
		"parent mined":   func(parent, _ *regtest.Tx) { s.MineOnly(t, parent) },
	} {
		parent := s.Draft(t)
		child := childOf(parent)
		txids := fmt.Sprintf(`{"txids":["%s","%s"]`, parent.ID(), child.ID())
		prepare(parent, child)
		if s.send(t, dryRun, parent, child).has(t, txids); s.pooled(t, child) {
			t.Errorf("%s: a dry run sent it", name)
		}
		if s.send(t, "", parent, child).has(t, txids); !s.pooled(t, child) {
			t.Errorf("%s: it was not sent", name)
		}
		for range 2 {
			s.send(t, "", parent, child).has(t, txids)
			s.send(t, dryRun, parent, child).has(t, txids)
			s.settle(t)
		}
	}
	parent := s.Draft(t)
	for _, keys := range []string{dryRun, ""} {
		s.send(t, keys, childOf(parent), parent).refused(t, 400, "topology")
		s.send(t, keys, parent, withFee(childOf(parent), -1)).refused(t, 400, "transaction 2: bad-txns-in-belowout")
		s.send(t, keys, parent, withFee(childOf(parent), 3_000_000)).refused(t, 400, "max_sat_per_kvb")
	}
}

// realPolicy needs rules that the stand-in lacks.
func (s sender) realPolicy(t *testing.T) {
	t.Run("a child pays for its parent", func(t *testing.T) {
		parent := s.Draft(t)
		parent.Msg.Version = 3
		child := childOf(withFee(parent, 0))
		child.Msg.Version = 3
		s.send(t, "", parent).refused(t, 400, "min relay fee not met")
		s.send(t, "", parent, child).has(t)
		s.find(t, parent, "").has(t, `"confirmations":0`)
	})
	t.Run("a replacement", func(t *testing.T) {
		first := s.Draft(t)
		s.send(t, "", first).has(t)
		s.send(t, "", first.Rival()).has(t)
		s.find(t, first, "").refused(t, 404, "not found")
		s.send(t, "", first).refused(t, 400, "insufficient fee")
	})
	t.Run("a bad witness", func(t *testing.T) {
		tx := s.Draft(t)
		tx.Msg.TxIn[0].Witness = wire.TxWitness{{txscript.OP_TRUE}}
		s.send(t, dryRun, tx).refused(t, 400, "script-verify-flag")
	})
}

func (s sender) badInput(t *testing.T) {
	raw := fmt.Sprintf("%x", s.Draft(t).Bytes())
	for body, cause := range map[string]string{
		`{}`: "either hex or package",
		`{"hex":"` + raw + `","package":["` + raw + `"]}`:     "either hex or package",
		`{"hex":"` + raw + `","dryrun":true}`:                 "write dry_run",
		`{"hex":"` + raw + `","dry_run":"yes"}`:               "true or false",
		`{"hex":"` + raw + `","max_sat_per_kvb":100000000}`:   "at most 99999999",
		`{"hex":"` + raw[1:] + `"}`:                           "even number of hex digits",
		`{"hex":"` + raw[:len(raw)-2] + `"}`:                  "cut short",
		`{"hex":"` + raw + `0000"}`:                           "2 bytes follow",
		`{"hex":"cHNidP8BAA=="}`:                              "PSBT",
		`{"hex":"70736274ff0100"}`:                            "PSBT",
		`{"package":["` + raw + `","zz"]}`:                    "transaction 2 of package",
		`{"package":["` + raw + `",""]}`:                      "transaction 2: it is cut short",
		`{"package":[` + strings.Repeat(`"00",`, 25) + `""]}`: "the limit is 25",
	} {
		s.post(t, "/v1/transactions", "%s", body).refused(t, 400, cause)
	}
	s.post(t, "/v1/transactions", "\uFEFF{\"hex\": \"%s\\n\"}\r\n", strings.ToUpper(raw)).has(t)
	s.get(t, "/v1/transactions/abcd").refused(t, 400, "txid must be 64 hex digits")
	s.get(t, "/v1/transactions/"+strings.Repeat("0", 64)+"?block_hash=12").refused(t, 400, "block_hash must be")
	chain, ctx := s.overGRPC(t)
	_, err := chain.GetTransaction(ctx, &satcastv1.GetTransactionRequest{Txid: strings.Repeat("0", 64)})
	wantStatus(t, err, codes.NotFound, "not found")
}

func TestCoresEstimatesIndexAndTroubles(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{TxIndex: true, FeeRates: map[int]int64{1: 9000, 2: 9000, 3: 4000, 6: 2500}})
	scene, publisher := followedScene(t, core.RPC, t.TempDir(), following(core, "--core-poll", "20ms")...)
	s, old := newSender(scene), scene.Pay(t)
	s.MineMany(t, chain.RecentBlocks)
	s.settle(t)
	s.get(t, "/v1/status").has(t, `"tx_index":true`)
	s.find(t, old, "").has(t, `"confirmations":145`)
	s.get(t, "/v1/fees").has(t, `{"blocks":6,"sat_per_kvb":"2500","source":"node"},{"blocks":12,"sat_per_kvb":"100","source":"mempool"}`, `"source":"mixed"`)

	core.Set(func(c *coretest.Settings) {
		c.OnRequest = func(_, body string) *coretest.Response {
			if strings.Contains(body, `"method":"get`) && !strings.Contains(body, "estimatesmartfee") {
				return nil
			}
			return &coretest.Response{Status: http.StatusForbidden}
		}
	})
	s.withOldWhitelist(t, publisher)

	core.Set(func(c *coretest.Settings) { c.OnRequest, c.HeadersAhead = nil, 100 })
	scene.gateway.AwaitUnready(t, "not in sync")
	s.get(t, "/v1/status").has(t, `"in_sync":false,"sync_cause":"the node has the headers`)
	s.get(t, "/v1/fees").refused(t, 503, "not in sync")
	s.find(t, s.Draft(t), "").refused(t, 503, "not in sync")
	s.send(t, "", childOf(s.Draft(t))).refused(t, 503, "not in sync")
	s.send(t, "", s.Draft(t)).has(t)
}

// withOldWhitelist is for a Core that allows only what following it needs.
func (s sender) withOldWhitelist(t *testing.T, publisher *cluster.Publisher) {
	tx := s.Draft(t)
	s.send(t, "", tx).refused(t, 503, "-rpcwhitelist must have sendrawtransaction")
	s.send(t, dryRun, tx).refused(t, 503, "-rpcwhitelist must have testmempoolaccept")
	s.send(t, "", tx, childOf(tx)).refused(t, 503, "-rpcwhitelist must have submitpackage")
	var fees apiAnswer
	publisher.Await(t, "the last fees to be forgotten", func() bool { fees = s.get(t, "/v1/fees"); return fees.status != 200 })
	fees.refused(t, 503, "-rpcwhitelist must have estimatesmartfee")

	s.Send(t, tx)
	s.settle(t)
	s.find(t, tx, "").has(t, `"confirmations":1`)
	if strings.Contains(publisher.Log(), "HTTP 403") {
		t.Error("the follower noticed")
	}
}

// The two lists are the manual's.
func TestARealCoresWhitelist(t *testing.T) {
	t.Parallel()
	following, sending := whitelistsOfTheManual(t)
	core := cluster.StartBitcoind(t, "-rpcwhitelistdefault=0", "-rpcwhitelist=__cookie__:"+following)
	scene, publisher := followedScene(t, core.RPC, t.TempDir(), "--core-rpc", core.Addr, "--core-cookie", core.CookiePath, "--core-poll", "50ms")
	newSender(scene).withOldWhitelist(t, publisher)

	core = cluster.StartBitcoind(t, "-rpcwhitelistdefault=0", "-rpcwhitelist=__cookie__:"+following+","+sending)
	scene, _ = followedScene(t, core.RPC, t.TempDir(), "--core-rpc", core.Addr, "--core-cookie", core.CookiePath, "--core-poll", "50ms")
	s := newSender(scene)
	s.get(t, "/v1/fees").has(t)
	s.packages(t)
}

func whitelistsOfTheManual(t *testing.T) (following, sending string) {
	page, err := os.ReadFile("../docs/core.md")
	check(t, err)
	list := regexp.MustCompile(`rpcwhitelist=\w+:(get\S+?),(estimatesmartfee\S+)`).FindStringSubmatch(string(page))
	if list == nil {
		t.Fatal("the page has no rpcwhitelist")
	}
	return list[1], list[2]
}
