package integration

import (
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/descriptor"
)

// walletForms pays each wallet beyond the 1,000 indexes that a window without extend may have.
func (s sdkScene) walletForms(t *testing.T) {
	const index = 1000
	vpub, err := newAccount(t).public.CloneWithVersion([]byte{0x02, 0x57, 0x54, 0x83})
	check(t, err)
	keys := strings.NewReplacer("VPUB", vpub.String(), "TPUB", newAccount(t).public.String())
	var wallets []client.Item
	var outputs []*wire.TxOut
	for _, form := range []string{"combo([0badf00d]VPUB/**)", "tr(musig(VPUB,TPUB)/0/*)", "sh(or_i(pk(TPUB/*),pkh(TPUB/*)))"} {
		wallet := client.Wallet{Descriptor: keys.Replace(form), Issued: index + 100}
		d, err := descriptor.Parse(wallet.Descriptor, &chaincfg.RegressionNetParams)
		check(t, err)
		scripts, err := d.Expand(t.Context(), index, 1)
		check(t, err)
		for _, derived := range scripts {
			outputs = append(outputs, wire.NewTxOut(1000, derived.Script))
		}
		wallets = append(wallets, wallet)
	}

	var l sdkReplica
	tip, want := s.settle(t), sdkPayments{}
	l.resume(t, s.client(t, s.free), wallets...)
	l.expect(tip, want)
	tx := s.Pay(t, outputs...)
	tip = s.Mine(t)
	for vout := range uint32(len(outputs)) {
		want[sdkOutput(tx, vout)] = tip.Height
	}
	l.expect(tip, want)
	for _, wallet := range wallets {
		sdkSame(t, l.checkpoint.Ranges[wallet.(client.Wallet).Descriptor].Used, index+1)
	}
}
