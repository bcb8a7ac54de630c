// Package noderpc gives the node Bitcoin Core's JSON-RPC methods, with Core's parameters, results
// and error codes.
package noderpc

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"strings"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

type service struct {
	node     *node.Node
	peers    *p2p.Network
	network  chain.Network
	warnings func() []string
}

type handler = func(context.Context, *rpc.Args) (any, error)

// Methods returns the RPCs of a node on a network. warnings lists the conditions that stand.
func Methods(n *node.Node, peers *p2p.Network, network chain.Network, warnings func() []string) rpc.Methods {
	s, methods := service{n, peers, network, warnings}, rpc.Methods{}
	add := func(name string, required int, params string, call handler) {
		methods[name] = rpc.Method{Params: strings.Fields(params), Required: required, Call: call}
	}
	addChange := func(name string, required int, params string, call handler) {
		methods[name] = rpc.Method{Params: strings.Fields(params), Required: required, Call: call, Changes: true}
	}
	add("getblockchaininfo", 0, "", s.getBlockchainInfo)
	add("getnetworkinfo", 0, "", s.getNetworkInfo)
	add("getblockcount", 0, "", s.getBlockCount)
	add("getbestblockhash", 0, "", s.getBestBlockHash)
	add("getblockhash", 1, "height", s.getBlockHash)
	add("getblockheader", 1, "blockhash verbose", s.getBlockHeader)
	add("getblock", 1, "blockhash verbosity|verbose", s.getBlock)
	add("getrawtransaction", 1, "txid verbosity|verbose blockhash", s.getRawTransaction)
	add("gettxout", 2, "txid n include_mempool", s.getTxOut)
	add("getrawmempool", 0, "verbose mempool_sequence", s.getRawMempool)
	add("getmempoolinfo", 0, "", s.getMempoolInfo)
	addChange("sendrawtransaction", 1, "hexstring maxfeerate maxburnamount", s.broadcasting(s.sendRawTransaction))
	addChange("submitpackage", 1, "package maxfeerate maxburnamount", s.broadcasting(s.submitPackage))
	addChange("submitblock", 1, "hexdata dummy", s.submitBlock)
	addChange("invalidateblock", 1, "blockhash", s.invalidateBlock)
	addChange("reconsiderblock", 1, "blockhash", s.reconsiderBlock)
	add("getpeerinfo", 0, "", s.getPeerInfo)
	add("getconnectioncount", 0, "", s.getConnectionCount)
	add("addnode", 2, "node command v2transport", s.addNode)
	add("disconnectnode", 0, "address nodeid", s.disconnectNode)
	add("setban", 2, "subnet command bantime absolute", s.setBan)
	add("listbanned", 0, "", s.listBanned)
	add("clearbanned", 0, "", s.clearBanned)
	if network == chain.Regtest {
		addChange("generatetoaddress", 2, "nblocks address maxtries", s.generateToAddress)
		addChange("generateblock", 2, "output transactions", s.generateBlock)
		addChange("setmocktime", 1, "timestamp", s.setMockTime)
	}
	return methods
}

// blockError gives an unknown block Core's code.
func blockError(err error) error {
	if errors.Is(err, source.ErrNotFound) {
		return rpc.Errorf(rpc.CodeAddressOrKey, "Block not found")
	}
	return err
}

func toHex(msg interface{ Serialize(io.Writer) error }) string {
	var raw bytes.Buffer
	_ = msg.Serialize(&raw) // a buffer takes every write
	return hex.EncodeToString(raw.Bytes())
}
