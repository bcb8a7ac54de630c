package noderpc

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/regtest"
)

func TestAPackageInAFullMempool(t *testing.T) {
	cfg := nodetest.Config(t.TempDir())
	cfg.MaxMempoolBytes = 2500 // two small transactions
	ctx, s := t.Context(), serve(t, cfg).Client
	wallet, err := regtest.NewWallet(ctx, s, 2)
	check(t, err)
	pay := func() *regtest.Tx {
		tx, err := wallet.Pay()
		check(t, err)
		check(t, s.Send(ctx, tx))
		return tx
	}
	old, _ := pay(), pay()

	parent := old.Rival()
	parent.Msg.TxOut[0].Value += parent.Fee
	poor := regtest.NewTx([]regtest.Coin{parent.Change()}, regtest.NewAddress())
	submit := func(child *regtest.Tx) (result packageJSON) {
		check(t, s.Call(ctx, &result, "submitpackage", []string{hex.EncodeToString(parent.Bytes()), hex.EncodeToString(child.Bytes())}))
		return result
	}
	if got := submit(poor); !strings.Contains(got.Message, "insufficient anti-DoS fees") || got.Results[poor.Msg.WitnessHash().String()].Error == "" {
		t.Errorf("a poor child gave %+v", got)
	}
	if got := submit(poor.Rival()); got.Message != "success" || len(got.Results) != 2 || len(got.Replaced) != 1 || got.Replaced[0] != old.ID() {
		t.Errorf("a rich child gave %+v", got)
	}
	var info struct{ MempoolMinFee, MinRelayTxFee float64 }
	if check(t, s.Call(ctx, &info, "getmempoolinfo")); info.MempoolMinFee <= info.MinRelayTxFee {
		t.Errorf("after an eviction: %+v", info)
	}

	for want, list := range map[int][]string{-8: {}, -22: {"00"}} {
		if refusal, _ := errors.AsType[*regtest.Error](s.Call(ctx, nil, "submitpackage", list)); refusal == nil || refusal.Code != want {
			t.Errorf("%q gave %v, want code %d", list, refusal, want)
		}
	}
}
