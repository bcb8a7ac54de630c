package noderpc

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

var miner = regtest.NamedAddress("miner")

// funded returns an indexing node, and a maker of payments that it has not seen.
func funded(t *testing.T) (*server, func(...*wire.TxOut) *regtest.Tx) {
	cfg := nodetest.Config(t.TempDir())
	cfg.TxIndex = true
	s := serve(t, cfg)
	wallet, err := regtest.NewWallet(t.Context(), s.Client, 10)
	check(t, err)
	return s, func(outputs ...*wire.TxOut) *regtest.Tx {
		tx, err := wallet.Pay(outputs...)
		check(t, err)
		return tx
	}
}

func TestAPaymentFromMempoolToBlockAndBack(t *testing.T) {
	s, pay := funded(t)
	ctx, payee := t.Context(), regtest.NewAddress()
	tx := pay(payee.Output(12_345))
	type description struct {
		BlockHash     *chainhash.Hash
		Confirmations int
		Fee           float64
		Vout          []struct {
			ScriptPubKey struct{ Address, Type string }
		}
	}
	describe := func() (d description) {
		check(t, s.Call(ctx, &d, "getrawtransaction", tx.ID(), 2))
		return d
	}

	check(t, s.Send(ctx, tx))
	if d := describe(); d.BlockHash != nil || d.Vout[0].ScriptPubKey.Address != payee.String() || d.Vout[0].ScriptPubKey.Type != "witness_v0_scripthash" {
		t.Errorf("in the mempool: %+v", d)
	}
	if unspent, err := s.Unspent(ctx, tx.Inputs[0].OutPoint); unspent || err != nil {
		t.Errorf("its input is unspent: %t, %v", unspent, err)
	}

	blocks, err := s.Mine(ctx, 2, miner)
	check(t, err)
	if d := describe(); d.BlockHash == nil || *d.BlockHash != blocks[0] || d.Confirmations != 2 || d.Fee != float64(tx.Fee)/1e8 {
		t.Errorf("in a block: %+v", d)
	}
	block, err := s.Block(ctx, blocks[0])
	check(t, err)
	if reward := block.Transactions[0].TxOut[0].Value; reward != 50e8+tx.Fee {
		t.Errorf("the reward is %d", reward)
	}

	_, err = s.Reorg(ctx, 2, miner)
	check(t, err)
	if pool, err := s.Mempool(ctx); err != nil || !slices.Equal(pool, []chainhash.Hash{tx.ID()}) || describe().BlockHash != nil {
		t.Errorf("after a reorg the mempool is %v, %v", pool, err)
	}
	check(t, s.Call(ctx, nil, "generateblock", miner.String(), []chainhash.Hash{tx.ID()}))
	if d := describe(); d.Confirmations != 1 {
		t.Errorf("mined by its id: %+v", d)
	}
}

func TestRefusalsHaveCoresCodes(t *testing.T) {
	s, pay := funded(t)
	raw := func(tx *regtest.Tx) string { return hex.EncodeToString(tx.Bytes()) }
	confirmed, unsent, free := pay(), pay(), pay()
	_, err := s.MineOnly(t.Context(), miner, confirmed)
	check(t, err)
	free.Msg.TxOut[0].Value += free.Fee
	orphan := regtest.NewTx([]regtest.Coin{unsent.Change()}, miner)
	unknown, address := chainhash.Hash{1}, miner.String()
	genesis, err := s.BlockAt(t.Context(), 0)
	check(t, err)
	s.sink.Take()

	for _, c := range []struct {
		call  []any
		code  int
		cause string
	}{
		{[]any{"sendrawtransaction", "zz"}, -22, "TX decode failed"},
		{[]any{"sendrawtransaction", raw(unsent) + "00"}, -22, "1 bytes follow"},
		{[]any{"sendrawtransaction", raw(orphan)}, -25, "missingorspent"},
		{[]any{"sendrawtransaction", raw(confirmed)}, -27, "already in utxo set"},
		{[]any{"sendrawtransaction", raw(free)}, -26, "min relay fee not met"},
		{[]any{"sendrawtransaction", raw(unsent), "0.00001"}, -25, "maxfeerate"},
		{[]any{"sendrawtransaction", raw(pay(wire.NewTxOut(1, []byte{0x6a})))}, -25, "maxburnamount"},
		{[]any{"submitblock", "00"}, -22, "Block decode failed"},
		{[]any{"invalidateblock", unknown}, -5, "Block not found"},
		{[]any{"invalidateblock", genesis.Hash}, -1, "genesis"},
		{[]any{"reconsiderblock", unknown}, -5, "Block not found"},
		{[]any{"getblock", unknown}, -5, "Block not found"},
		{[]any{"getblock", genesis.Hash, 2}, -8, "use 0 or 1"},
		{[]any{"getblockhash", -1}, -8, "out of range"},
		{[]any{"getrawtransaction", unknown}, -5, "No such mempool or blockchain transaction"},
		{[]any{"getrawtransaction", unknown, 0, unknown}, -5, "Block hash not found"},
		{[]any{"getrawtransaction", unknown, 0, genesis.Hash}, -5, "provided block"},
		{[]any{"gettxout", unknown, 1 << 32}, -1, "out of range"},
		{[]any{"generatetoaddress", 1, "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"}, -5, "Invalid address"},
		{[]any{"generatetoaddress", 1 << 40, address}, -8, "nblocks"},
		{[]any{"generateblock", address, []any{unknown}}, -5, "not in mempool"},
		{[]any{"generateblock", address, []any{"00"}}, -22, "decode failed"},
		{[]any{"generateblock", address, []any{raw(orphan)}}, -25, "missingorspent"},
		{[]any{"setmocktime", -1}, -8, "Mocktime"},
	} {
		err := s.Call(t.Context(), nil, c.call[0].(string), c.call[1:]...)
		if refusal, ok := errors.AsType[*regtest.Error](err); !ok || refusal.Code != c.code || !strings.Contains(refusal.Message, c.cause) {
			t.Errorf("%.40v gave %v, want code %d and %q", c.call, err, c.code, c.cause)
		}
	}
	if steps := s.sink.Take(); len(steps) > 0 {
		t.Errorf("the refusals made %d steps", len(steps))
	}
}

func TestNetworkInfoNamesSatcastAndItsFees(t *testing.T) {
	_, reply := serve(t, nodetest.Config(t.TempDir())).request(t, "POST", `{"method":"getnetworkinfo"}`)
	for _, want := range []string{`"subversion":"/satcast:`, `"connections":0`, `"localservicesnames":["NETWORK","WITNESS"]`, `"warnings":[]`, `"relayfee":0.00000100`} {
		if !strings.Contains(reply, want) {
			t.Errorf("%s lacks %s", reply, want)
		}
	}
}

func TestOnlyRegtestMinesAndMocksTime(t *testing.T) {
	for _, name := range []string{"generatetoaddress", "generateblock", "setmocktime"} {
		if _, served := Methods(nil, nil, chain.Mainnet, nil)[name]; served {
			t.Errorf("mainnet serves %s", name)
		}
	}
}
