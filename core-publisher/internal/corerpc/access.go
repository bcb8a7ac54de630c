package corerpc

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// FollowingMethods are the calls of a follower.
func FollowingMethods() []string {
	return []string{
		"getbestblockhash", "getblock", "getblockchaininfo", "getblockhash", "getblockheader", "getchaintips", "getindexinfo", "getmempoolentry",
		"getmempoolinfo", "getnetworkinfo", "getrawmempool", "getrawtransaction", "gettxout", "gettxspendingprevout", "getzmqnotifications",
	}
}

// SendingMethods are those that only the request API's fees and broadcasts need.
func SendingMethods() []string {
	return []string{"estimatesmartfee", "sendrawtransaction", "submitpackage", "testmempoolaccept"}
}

// tooManyParams is more than any of them takes.
const tooManyParams = 16

// Forbidden returns the methods that Core does not let this user call. It runs none of them: Core looks at its
// whitelist first, and then answers a call that has too many parameters with the method's help.
func (c *Client) Forbidden(ctx context.Context, methods []string) (forbidden []string, _ error) {
	for _, method := range methods {
		body, err := json.Marshal([]request{{"2.0", 0, method, make([]any, tooManyParams)}})
		if err != nil {
			return nil, err
		}
		status, _, err := c.post(ctx, body)
		if err != nil {
			return nil, err
		}
		if status == http.StatusForbidden {
			forbidden = append(forbidden, method)
		}
	}
	return forbidden, nil
}

// ServesREST reports whether a block that Core has would come by REST.
func (c *Client) ServesREST(ctx context.Context, block chainhash.Hash) (bool, error) {
	_, found, err := c.rest(ctx, "block", block.String()+".bin")
	return found, err
}
