package eventjson

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/testkit/vectortest"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

type expectedSpend struct {
	Txid         string `json:"outpoint_txid"`
	Vout         uint32 `json:"outpoint_vout"`
	SpendingTxid string `json:"spending_txid"`
}

// The expected file spells hashes as explorers do, and the block holds them as the wire does.
func TestByteOrderOnAMainnetBlock(t *testing.T) {
	var expected struct {
		BlockHash string `json:"block_hash"`
		Outpoints []expectedSpend
	}
	var block wire.MsgBlock
	vectortest.ReadJSON(t, "mainnet/866342.expected.json", &expected)
	err := block.Deserialize(bytes.NewReader(vectortest.Read(t, "mainnet/866342.block.zst")))
	if err != nil || len(expected.Outpoints) == 0 {
		t.Fatalf("%d spends: %v", len(expected.Outpoints), err)
	}

	hash := block.BlockHash()
	connected := &eventsv1.ChainEvent{Body: &eventsv1.ChainEvent_BlockConnected{BlockConnected: &eventsv1.BlockConnected{Hash: hash[:]}}}
	if got := bodyOf(t, &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Chain{Chain: connected}})["hash"]; got != expected.BlockHash {
		t.Errorf("the block is written as %s", got)
	}

	spenders := map[string]*wire.MsgTx{}
	for _, tx := range block.Transactions {
		for _, in := range tx.TxIn {
			spenders[fmt.Sprintf("%x:%d", in.PreviousOutPoint.Hash[:], in.PreviousOutPoint.Index)] = tx
		}
	}
	for _, want := range expected.Outpoints {
		c, err := ParseControl(fmt.Appendf(nil, `{"type":"add_outpoints","outpoints":[{"txid":%q,"vout":%d}]}`, want.Txid, want.Vout))
		if err != nil {
			t.Fatal(err)
		}
		watched := c.GetAddOutpoints().Outpoints[0]
		tx := spenders[fmt.Sprintf("%x:%d", watched.Txid, watched.Vout)]
		if tx == nil {
			t.Fatalf("the block does not spend %+v as it was parsed", want)
		}
		txid := tx.TxHash()
		var withWitness bytes.Buffer
		if err := tx.Serialize(&withWitness); err != nil {
			t.Fatal(err)
		}
		for _, ev := range []*eventsv1.NodeEvent{
			{Body: &eventsv1.NodeEvent_OutpointSpent{OutpointSpent: &eventsv1.OutpointSpent{SpendingTxid: txid[:]}}},
			{Body: &eventsv1.NodeEvent_ScriptMatched{ScriptMatched: &eventsv1.ScriptMatched{Txid: txid[:]}}},
			{Body: &eventsv1.NodeEvent_PrefixMatched{PrefixMatched: &eventsv1.PrefixMatched{RawTx: withWitness.Bytes()}}},
		} {
			if got := bodyOf(t, ev); got["display_txid"] != want.SpendingTxid {
				t.Errorf("%s has the display_txid %s, want %s", got["category"], got["display_txid"], want.SpendingTxid)
			}
		}
	}
}
