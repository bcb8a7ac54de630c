package integration

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/regtest"
)

// bip84FirstKey is published in BIP 84, for its test wallet's first address.
const bip84FirstKey = "KyZpNDKnfs94vbrwhJneDi77V6jF64PWPF8x5cdJb8ifgg2DUc9d"

// ask runs the next command, and compares its output with the next JSON block.
func (r *reader) ask(env string) string {
	r.t.Helper()
	got := r.run(env + r.next("sh"))
	r.expectJSON(got)
	return got
}

// readSendingGuide takes the wallet's part in signing.
func readSendingGuide(t *testing.T, r *reader) {
	if options := r.runOptions(); !slices.Equal(options, []string{"--datadir", "data", "--addressindex"}) {
		t.Fatalf("the page starts its server with %v", options)
	}
	r.serve("--addressindex")
	r.run(r.next("sh"))
	scene{gateway: r.gateway}.history(t, asking(bip84Account), nil)
	var history struct {
		Utxos []struct{ Txid, Script string }
	}
	r.decode(r.ask(""), &history)

	r.dial("", "")
	r.send()
	r.expectApplied()
	r.send()
	if e := r.until("set_cursor_result", "ack"); e.Body.Outcome != "accepted" {
		t.Fatalf("the history's cursor got %s", e.text)
	}
	r.ask("")

	const reward, fee = 50 * btcutil.SatoshiPerBitcoin, 1000
	coin, err := chainhash.NewHashFromStr(history.Utxos[0].Txid)
	check(t, err)
	script, err := hex.DecodeString(history.Utxos[0].Script)
	check(t, err)
	key, err := btcutil.DecodeWIF(bip84FirstKey)
	check(t, err)
	msg := wire.NewMsgTx(2)
	msg.AddTxIn(wire.NewTxIn(wire.NewOutPoint(coin, 0), nil, nil))
	msg.AddTxOut(demoShop.Output(reward - fee))
	hashes := txscript.NewTxSigHashes(msg, txscript.NewCannedPrevOutputFetcher(script, reward))
	msg.TxIn[0].Witness, err = txscript.WitnessSignature(msg, hashes, 0, reward, script, txscript.SigHashAll, key.PrivKey, true)
	check(t, err)
	r.ask(fmt.Sprintf("TX=%x; ", (&regtest.Tx{Msg: msg}).Bytes()))

	if pending := r.until("script_matched"); pending.Body.Confirmed || !strings.Contains(pending.text, msg.TxHash().String()) {
		t.Errorf("the stream sent %s", pending.text)
	}
	r.run(r.next("sh"))
	r.expect("script_matched")
}

func readAPI(t *testing.T, r *reader) {
	r.serve("--addressindex")
	r.chain()
	scene{gateway: r.gateway}.history(t, asking(demoShop.String()), nil)
	r.gateway.Await(t, "the index to reach the tip", func() bool {
		return strings.Contains(caller{gateway: r.gateway}.get(t, "/v1/status").text, `"height":200,"building":false`)
	})
	r.ask("")
	r.ask("")
}

func readLedgers(t *testing.T, r *reader) {
	r.serve()
	chain, c := r.chain(), caller{gateway: r.gateway}
	r.run(r.next("sh"))
	script, err := descriptor.AddressScript("bcrt1qcr8te4kr609gcawutmrza0j4xv80jy8zeqchgx", &chaincfg.RegressionNetParams)
	check(t, err)
	chain.Pay(t, wire.NewTxOut(50_000, script))
	c.awaitAnswer(t, "/v1/ledgers/deposits/events", "pending")
	chain.Mine(t)
	r.ask("")
}
