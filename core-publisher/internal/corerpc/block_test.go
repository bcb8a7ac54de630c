package corerpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

func encodeUndo(t testing.TB, prevouts spent) []byte {
	var data bytes.Buffer
	check(t, wire.WriteVarInt(&data, 0, uint64(len(prevouts))))
	for _, outs := range prevouts {
		check(t, wire.WriteVarInt(&data, 0, uint64(len(outs))))
		for _, out := range outs {
			check(t, wire.WriteTxOut(&data, 0, 0, &out))
		}
	}
	return data.Bytes()
}

// Whatever is taken is the one encoding of its result, so nothing that is cut or padded passes.
func FuzzParseUndo(f *testing.F) {
	whole := encodeUndo(f, spent{nil, {{Value: 5, PkScript: []byte{1, 2}}, {}}, {{Value: 21e14, PkScript: make([]byte, 300)}}})
	for end := range 40 {
		f.Add(whole[:end])
	}
	f.Add(whole)
	f.Add(append(whole, 0))
	f.Add(bytes.Repeat([]byte{0xff}, 30))
	f.Add(encodeUndo(f, spent{{{Value: -1}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		prevouts, err := parseUndo(data)
		if err != nil && bytes.Equal(data, whole) || err == nil && !bytes.Equal(encodeUndo(t, prevouts), data) {
			t.Fatalf("got %v, %v", prevouts, err)
		}
		for _, outs := range prevouts {
			for _, out := range outs {
				if err == nil && out.Value < 0 {
					t.Fatalf("took %v", out)
				}
			}
		}
	})
}

func TestUndoDataMustFitItsBlock(t *testing.T) {
	core, c := start(t, coretest.Settings{REST: true})
	_, err := regtest.NewWallet(t.Context(), core.RPC, 1)
	check(t, err)
	tip, err := core.RPC.Tip(t.Context())
	check(t, err)
	for i, undo := range []spent{{nil, {{}}}, {nil}, {nil, nil}, {{{}}, nil}, {nil, {{}, {}}}, {nil, {{}}, {{}}}} {
		core.Set(func(s *coretest.Settings) {
			s.OnRequest = func(path, _ string) *coretest.Response {
				if path == "/" {
					t.Error("RPC was used, though REST is on")
				} else if strings.Contains(path, "spenttxouts") {
					return &coretest.Response{Status: http.StatusOK, Body: string(encodeUndo(t, undo))}
				}
				return nil
			}
		})
		if _, err := c.Block(t.Context(), tip); (err == nil) != (i == 0) {
			t.Errorf("%v gave %v", undo, err)
		}
	}
}

func replay(t *testing.T, rest bool, exchanges []coretest.Exchange) *Client {
	settings := coretest.Settings{REST: rest}
	settings.Replay(exchanges, func() {})
	_, c := start(t, settings)
	return c
}

// subject returns the hash that an exchange's call is about.
func subject(t *testing.T, e coretest.Exchange) (hash chainhash.Hash) {
	_, params := e.Call()
	check(t, json.Unmarshal([]byte(params), &[]any{&hash}))
	return hash
}

func TestRecordedBlocksAreTheSameByRESTAndRPC(t *testing.T) {
	recorded, inputs := coretest.Recording(t, "rpc.json"), 0
	byREST, byRPC := replay(t, true, recorded), replay(t, false, recorded)
	for _, e := range recorded {
		if method, params := e.Call(); method != "getblock" || !strings.HasSuffix(params, ",3]") || !strings.Contains(e.Response.Body, `"prevout"`) {
			continue
		}
		ref := chain.BlockRef{Hash: subject(t, e)}
		first, err := byREST.Block(t.Context(), ref)
		check(t, err)
		second, err := byRPC.Block(t.Context(), ref)
		if check(t, err); !reflect.DeepEqual(first, second) {
			t.Errorf("%s differs", e.Name)
		}
		inputs += len(first.Txs[1].Prevouts)
	}
	if inputs == 0 {
		t.Error("no prevout was compared")
	}
}

func TestARecordedBlockThatWasNeverConnected(t *testing.T) {
	var side coretest.Exchange
	var exchanges []coretest.Exchange
	for _, e := range coretest.Recording(t, "rpc.json") {
		if exchanges = append(exchanges, e); strings.HasPrefix(e.Name, "side block never connected: no prevouts") {
			side = e
		}
	}
	c, ref := replay(t, false, append(exchanges, side)), chain.BlockRef{Hash: subject(t, side)}
	_, err := c.BareBlock(t.Context(), ref)
	check(t, err)
	if block, err := c.Block(t.Context(), ref); !errors.Is(err, source.ErrNotFound) {
		t.Errorf("got %v, %v", block, err)
	}
}

func TestRecordedConditions(t *testing.T) {
	for _, e := range coretest.Recording(t, "rpc-conditions.json") {
		ctx, c, ok := t.Context(), replay(t, true, []coretest.Exchange{e}), false
		var err error
		switch method, _ := e.Call(); {
		case e.Response.Status != http.StatusOK:
			ok = refused(c.explain(e.Response.Status, []byte(e.Response.Body), []*call{{}})) == (e.Response.Status/100 == 4)
		case method == "getblock":
			err = c.getBlock(ctx, nil, chain.BlockRef{Hash: subject(t, e)}, 3)
			ok = errors.Is(err, source.ErrNotFound)
		case method == "getblockheader":
			var h Header
			h, err = c.Header(ctx, subject(t, e))
			ok = err == nil && h.HeaderOnly == (e.Name == "header only") && h.Active != h.HeaderOnly
		case method == "getblockchaininfo":
			var s *Status
			s, err = c.Status(ctx)
			ok = e.Name == "pruned node" && s.Chain.PruneHeight == 277 || err != nil && !refused(err) && strings.Contains(err.Error(), "code -28")
		case method == "getindexinfo":
			var index source.TxIndex
			index, err = c.TxIndex(ctx)
			ok = index == source.TxIndex{On: true, Complete: true, Height: 104}
		case method == "getrawtransaction":
			// Core's verbosity 1 is 2 without the prevouts.
			_, c = start(t, coretest.Settings{OnCall: func(method, _ string) string {
				return map[string]string{"getrawtransaction": e.Response.Body, "getblockheader": `{"result":{"height":104}}`, "getblockhash": `{"result":""}`}[method]
			}})
			var found map[chainhash.Hash]Header
			found, err = c.TxBlocks(ctx, chain.BlockRef{}, []chainhash.Hash{subject(t, e)})
			ok = err == nil && (len(found) == 1) == strings.HasPrefix(e.Name, "confirmed")
		}
		if !ok {
			t.Errorf("%s (%s): %v", e.Name, e.Request.Body, err)
		}
	}
}
