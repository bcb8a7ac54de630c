package mempool

import (
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// This file holds the rules that Config.AcceptNonStandard turns off. A pool without them would let
// a transaction that the network ignores evict one that it keeps. The limits are Core's.
const (
	maxVersion      = 3
	maxWeight       = 400_000
	maxScriptSig    = 1650
	maxBareKeys     = 3
	maxRedeemSigOps = 15
	maxLegacySigOps = 2500

	maxWitnessScript = 3600
	maxWitnessItems  = 100
	maxWitnessItem   = 80

	dustRate = 3 // satoshis per virtual byte
	// What Core reckons that it takes to spend an output, in virtual bytes.
	legacySpendSize  = 148
	witnessSpendSize = 67
)

// checkStandardForm applies the rules that need nothing but the transaction. Core's limit on data
// is not among them, since no transaction within maxWeight reaches it.
func checkStandardForm(tx *btcutil.Tx) error {
	msg := tx.MsgTx()
	switch {
	case msg.Version < 1 || msg.Version > maxVersion:
		return refuse(Policy, "version")
	case blockchain.GetTransactionWeight(tx) > maxWeight:
		return refuse(Policy, "tx-size")
	}
	for _, in := range msg.TxIn {
		if len(in.SignatureScript) > maxScriptSig {
			return refuse(Policy, "scriptsig-size")
		}
		if !txscript.IsPushOnlyScript(in.SignatureScript) {
			return refuse(Policy, "scriptsig-not-pushonly")
		}
	}
	for _, out := range msg.TxOut {
		if form := FormOf(out.PkScript); form == NonStandard || form == MultiSig && multiSigKeys(out.PkScript) > maxBareKeys {
			return refuse(Policy, "scriptpubkey")
		}
	}
	if len(dustOf(msg)) > 1 {
		return refuse(Policy, "dust")
	}
	return nil
}

// dustOf returns the indexes of the outputs that are worth less than it costs to make and spend them.
func dustOf(msg *wire.MsgTx) (dust []uint32) {
	for i, out := range msg.TxOut {
		spendSize := legacySpendSize
		if txscript.IsWitnessProgram(out.PkScript) {
			spendSize = witnessSpendSize
		}
		if out.Value < dustRate*int64(out.SerializeSize()+spendSize) && FormOf(out.PkScript) != NullData {
			dust = append(dust, uint32(i))
		}
	}
	return dust
}

// checkStandardSpend applies the rules that need the prevouts, to a transaction of standard form.
func checkStandardSpend(e *Entry) error {
	const nonStandard = "bad-txns-nonstandard-inputs, "
	msg, legacySigOps := e.Tx.Msg, 0
	for i, in := range msg.TxIn {
		script := e.Tx.Prevouts[i].PkScript
		form, sigOps := FormOf(script), txscript.GetPreciseSigOpCount(in.SignatureScript, script, true)
		legacySigOps += sigOps
		switch {
		case form == NonStandard:
			return refuse(Policy, nonStandard+"input %d script unknown", i)
		case form == WitnessUnknown:
			return refuse(Policy, nonStandard+"input %d witness program is undefined", i)
		case form == ScriptHash && len(in.SignatureScript) == 0:
			return refuse(Policy, nonStandard+"input %d P2SH redeemscript missing", i)
		case form == ScriptHash && sigOps > maxRedeemSigOps:
			return refuse(Policy, nonStandard+"p2sh redeemscript sigops exceed limit (input %d: %d > %d)", i, sigOps, maxRedeemSigOps)
		case legacySigOps > maxLegacySigOps:
			return refuse(Policy, nonStandard+"non-witness sigops exceed bip54 limit")
		}
	}
	for i, in := range msg.TxIn {
		if len(in.Witness) > 0 && !isStandardWitness(in, e.Tx.Prevouts[i].PkScript) {
			return refuse(Policy, "bad-witness-nonstandard")
		}
	}
	// With no fee it is mined only along with a child, which checkDustSpent makes spend the dust.
	if e.Fee > 0 && len(e.dust) > 0 {
		return refuse(Policy, "dust, tx with dust output must be 0-fee")
	}
	return nil
}

// isStandardWitness takes an input whose witness is not empty.
func isStandardWitness(in *wire.TxIn, script []byte) bool {
	form := FormOf(script)
	if form == ScriptHash {
		script = lastPush(in.SignatureScript)
	}
	items, last := in.Witness[:len(in.Witness)-1], in.Witness[len(in.Witness)-1]
	oversized := func(item []byte) bool { return len(item) > maxWitnessItem }
	switch {
	case form == Anchor || !txscript.IsWitnessProgram(script):
		return false
	case txscript.IsPayToWitnessScriptHash(script):
		return len(last) <= maxWitnessScript && len(items) <= maxWitnessItems && !slices.ContainsFunc(items, oversized)
	case form != Taproot || len(items) == 0:
		return true
	case len(last) == 0 || last[0] == txscript.TaprootAnnexTag:
		return false
	}
	// last is the control block, and the script comes before it.
	isTapscript := txscript.TapscriptLeafVersion(last[0]&txscript.TaprootLeafMask) == txscript.BaseLeafVersion
	return !isTapscript || !slices.ContainsFunc(items[:len(items)-1], oversized)
}

func lastPush(script []byte) (data []byte) {
	for tokens := txscript.MakeScriptTokenizer(0, script); tokens.Next(); {
		data = tokens.Data()
	}
	return data
}

// checkDustSpent requires each newcomer to spend the dust of its unconfirmed parents.
func (p *Pool) checkDustSpent(entering []*Entry) error {
	for _, e := range entering {
		for _, parent := range p.parentsAmong(e, entering) {
			for _, index := range parent.dust {
				dust := wire.OutPoint{Hash: parent.Tx.ID, Index: index}
				if !slices.ContainsFunc(e.Tx.Msg.TxIn, func(in *wire.TxIn) bool { return in.PreviousOutPoint == dust }) {
					err := refuse(Policy, "missing-ephemeral-spends, tx %s did not spend parent's ephemeral dust", e.Tx.ID)
					return memberError{err, e.Tx.ID, "unspent-dust"}
				}
			}
		}
	}
	return nil
}
