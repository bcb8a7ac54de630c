package coretest

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
)

type object = map[string]any

type params []json.RawMessage

// mostParams is as many as any of the methods takes.
const mostParams = 4

// param returns the zero value for one that was left out.
func param[V any](p params, i int) (value V) {
	if i < len(p) {
		mustDecode(p[i], &value)
	}
	return value
}

func refuse(code int, message string) (any, *regtest.Error) {
	return nil, &regtest.Error{Code: code, Message: message}
}

func bitcoins(sats int64) json.Number {
	return json.Number(fmt.Sprintf("%d.%08d", sats/1e8, sats%1e8))
}

func serialize(msg interface{ Serialize(io.Writer) error }) []byte {
	var raw bytes.Buffer
	must(0, msg.Serialize(&raw))
	return raw.Bytes()
}

func outputJSON(out *wire.TxOut) object {
	return object{"value": bitcoins(out.Value), "scriptPubKey": object{"hex": hex.EncodeToString(out.PkScript)}}
}

func (c *Core) call(r request) (any, *regtest.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var p params
	if r.Params != nil {
		mustDecode(r.Params, &p)
	}
	if len(p) > mostParams {
		return refuse(-1, r.Method+": its help")
	}
	s, tip := &c.settings, c.tip()
	switch r.Method {
	case "getblockchaininfo":
		return object{
			"chain": cmp.Or(s.Chain, "regtest"), "blocks": tip.Height, "headers": c.bestHeader().Height + s.HeadersAhead, "bestblockhash": tip.Hash,
			"time": tip.msg.Header.Timestamp.Unix(), "initialblockdownload": s.Downloading, "pruneheight": s.PruneHeight,
			"chainwork": fmt.Sprintf("%064x", 2*(tip.Height+1)), // as on regtest
		}, nil
	case "getnetworkinfo":
		info := object{"version": s.version(), "connections_in": 1, "connections_out": 8, "networkactive": !s.NetworkOff}
		if s.NoPeers || s.NetworkOff {
			info["connections_in"], info["connections_out"] = 0, 0
		}
		return info, nil
	case "getchaintips":
		return c.chainTips(), nil
	case "getindexinfo":
		if s.TxIndex {
			return object{"txindex": object{"synced": s.IndexedBelow == 0, "best_block_height": cmp.Or(s.IndexedBelow, tip.Height+1) - 1}}, nil
		}
		return object{}, nil
	case "getzmqnotifications":
		if s.ZMQ {
			return []object{{"type": "pubsequence", "address": c.ZMQAddress()}}, nil
		}
		return []object{}, nil
	case "getbestblockhash":
		return tip.Hash, nil
	case "getblockhash":
		if height := param[int](p, 0); height < len(c.active) {
			return c.active[height].Hash, nil
		}
		return refuse(-8, "Block height out of range")
	case "getblockheader", "getblock", "invalidateblock", "reconsiderblock":
		if b := c.blocks[param[chainhash.Hash](p, 0)]; b != nil {
			return c.aboutBlock(r.Method, b, p)
		}
		return refuse(-5, "Block not found")
	case "gettxout":
		coin := c.coins[wire.OutPoint{Hash: param[chainhash.Hash](p, 0), Index: param[uint32](p, 1)}]
		if coin == nil {
			return nil, nil
		}
		found := outputJSON(coin)
		found["bestblock"] = tip.Hash
		return found, nil
	case "getrawtransaction":
		return c.rawTransaction(param[chainhash.Hash](p, 0), param[int](p, 1))
	}
	return c.aboutMempool(r.Method, p)
}

func (s *Settings) version() int { return cmp.Or(s.Version, 310000) }

// chainTips lists the active tip, and every block without a child.
func (c *Core) chainTips() (tips []object) {
	parents := map[*block]bool{}
	for _, b := range c.arrivals {
		parents[b.parent] = true
	}
	for _, b := range c.arrivals {
		status := "valid-fork"
		switch {
		case b == c.tip():
			status = "active"
		case parents[b]:
			continue
		case b.failed():
			status = "invalid"
		case b.headerOnly():
			status = "headers-only"
		}
		fork := b
		for !c.isActive(fork) {
			fork = fork.parent
		}
		tips = append(tips, object{"hash": b.Hash, "height": b.Height, "branchlen": b.Height - fork.Height, "status": status})
	}
	return tips
}

func (c *Core) aboutMempool(method string, p params) (any, *regtest.Error) {
	switch method {
	case "getmempoolinfo":
		var fees int64
		for _, e := range c.pool {
			fees += e.fee
		}
		return object{
			"loaded": !c.settings.LoadingMempool, "size": len(c.pool), "total_fee": bitcoins(fees),
			"usage": 1000 * len(c.pool), "maxmempool": 300_000_000, "mempoolminfee": bitcoins(100),
		}, nil
	case "getrawmempool":
		if param[bool](p, 1) {
			return object{"txids": c.txids(), "mempool_sequence": c.sequence}, nil
		}
		return c.txids(), nil
	case "getmempoolentry":
		if e := c.pool[param[chainhash.Hash](p, 0)]; e != nil {
			return object{"time": e.time, "depends": c.parents(e)}, nil
		}
		return refuse(-5, "Transaction not in mempool")
	case "gettxspendingprevout":
		if len(p) > 1 && c.settings.version() < 310000 {
			return refuse(-1, "gettxspendingprevout takes one parameter")
		}
		mempoolOnly := param[map[string]bool](p, 1)["mempool_only"]
		var spends []object
		for _, out := range param[[]struct {
			Txid chainhash.Hash
			Vout uint32
		}](p, 0) {
			spend := object{"txid": out.Txid, "vout": out.Vout}
			if e := c.spenders[wire.OutPoint{Hash: out.Txid, Index: out.Vout}]; e != nil {
				spend["spendingtxid"] = e.id
			} else if c.settings.BuildingSpenders && !mempoolOnly {
				return refuse(-1, "the index of spenders is not ready")
			}
			spends = append(spends, spend)
		}
		if spends == nil {
			return refuse(-8, "Invalid parameter, outputs are missing")
		}
		return spends, nil
	}
	return c.aboutSending(method, p)
}

func (c *Core) aboutBlock(method string, b *block, p params) (any, *regtest.Error) {
	switch {
	case method == "getblockheader":
		header := object{"height": b.Height, "confirmations": -1, "nTx": len(b.msg.Transactions), "time": b.msg.Header.Timestamp.Unix()}
		if c.isActive(b) {
			header["confirmations"] = c.tip().Height - b.Height + 1
		}
		if b.parent != nil {
			header["previousblockhash"] = b.parent.Hash
		}
		return header, nil
	case method != "getblock":
		b.invalid = method == "invalidateblock"
		c.activate()
		return nil, nil
	case b.Height < c.settings.PruneHeight:
		return refuse(-1, "Block not available (pruned data)")
	case b.headerOnly():
		return refuse(-1, "Block not available (not fully downloaded)")
	case param[int](p, 1) == 0:
		return hex.EncodeToString(serialize(b.msg)), nil
	}
	var txs []object
	for i, tx := range b.msg.Transactions {
		inputs := make([]object, len(tx.TxIn))
		for j := range inputs {
			if inputs[j] = (object{}); i > 0 && b.undo != nil && !c.settings.NoUndo {
				inputs[j]["prevout"] = outputJSON(b.undo[i][j])
			}
		}
		txs = append(txs, object{"vin": inputs})
	}
	return object{"tx": txs}, nil
}

// rawTransaction's index, like Core's, keeps the transactions of blocks that were disconnected.
func (c *Core) rawTransaction(id chainhash.Hash, verbosity int) (any, *regtest.Error) {
	var msg *wire.MsgTx
	verbose := object{"txid": id}
	if e := c.pool[id]; e != nil {
		msg = e.msg
	} else if c.settings.TxIndex {
		for _, b := range slices.Concat(c.arrivals, c.active) {
			for _, tx := range b.msg.Transactions {
				if below := c.settings.IndexedBelow; b.undo != nil && tx.TxHash() == id && (below == 0 || b.Height < below) {
					msg, verbose["blockhash"] = tx, b.Hash
				}
			}
		}
	}
	switch {
	case msg == nil:
		return refuse(-5, "No such mempool or blockchain transaction")
	case verbosity == 0:
		return hex.EncodeToString(serialize(msg)), nil
	}
	return verbose, nil
}

func (c *Core) rest(resource *url.URL) *Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind, file := path.Split(resource.Path)
	hash, err := chainhash.NewHashFromStr(strings.TrimSuffix(file, ".bin"))
	if err != nil || !c.settings.REST || c.blocks[*hash] == nil || c.blocks[*hash].Height < c.settings.PruneHeight {
		return &Response{Status: http.StatusNotFound}
	}
	b := c.blocks[*hash]
	switch {
	case b.headerOnly():
		return &Response{Status: http.StatusNotFound}
	case kind == "/rest/block/":
		return &Response{http.StatusOK, string(serialize(b.msg))}
	case kind == "/rest/blockpart/" && c.settings.version() >= 310000:
		offset, err1 := strconv.Atoi(resource.Query().Get("offset"))
		size, err2 := strconv.Atoi(resource.Query().Get("size"))
		if raw := serialize(b.msg); err1 == nil && err2 == nil && offset >= 0 && size > 0 && offset+size <= len(raw) {
			return &Response{http.StatusOK, string(raw[offset:][:size])}
		}
		return &Response{Status: http.StatusBadRequest}
	case kind != "/rest/spenttxouts/" || b.undo == nil || c.settings.NoUndo || c.settings.version() < 300000:
		return &Response{Status: http.StatusNotFound}
	}
	var undo bytes.Buffer
	must(0, wire.WriteVarInt(&undo, 0, uint64(len(b.undo))))
	for _, outs := range b.undo {
		must(0, wire.WriteVarInt(&undo, 0, uint64(len(outs))))
		for _, out := range outs {
			must(0, wire.WriteTxOut(&undo, 0, 0, out))
		}
	}
	return &Response{http.StatusOK, undo.String()}
}
