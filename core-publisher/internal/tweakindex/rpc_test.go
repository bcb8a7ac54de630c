package tweakindex_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/tweakindex"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

func TestGetSilentPaymentBlockData(t *testing.T) {
	r := newRig(t)
	genesis, empty := r.node.Tip(), r.mine(1)
	paid, entries := r.pay(empty, 999, 1000)
	side := r.extend(empty)
	r.start(time.Hour)
	server, err := rpc.Listen(rpc.Config{Addr: "127.0.0.1:0", User: "u", Password: "p", Log: bustest.Quiet}, tweakindex.Methods(r.index))
	check(t, err)
	bustest.Go(t, func(ctx context.Context) {
		if err := server.Serve(ctx); err != nil {
			t.Error(err)
		}
	})
	client := regtest.NewClient(server.Addr().String(), "u", "p")
	// call returns the result, or the refusal's code and message.
	call := func(params ...any) string {
		var result json.RawMessage
		err := client.Call(t.Context(), &result, "getsilentpaymentblockdata", params...)
		if refusal, ok := errors.AsType[*regtest.Error](err); ok {
			return fmt.Sprint(refusal.Code, " ", refusal.Message)
		} else if err != nil {
			return err.Error()
		}
		return string(result)
	}
	expect := func(want string, params ...any) {
		t.Helper()
		if got := call(params...); !strings.Contains(got, want) {
			t.Errorf("%v\n got %s\nwant %s", params, got, want)
		}
	}

	hash := paid.Hash.String()
	expect(fmt.Sprintf(`{"block_hash":"%s","height":2,"tweaks":["%x","%x"]}`, hash, entries[0].Tweak, entries[1].Tweak), hash)
	expect(fmt.Sprintf(`"tweaks":[{"txid":"%s","tweak":"%x","max_value":1000}]}`, entries[1].Txid, entries[1].Tweak), hash, 1, 1000)
	expect(`"tweaks":[]}`, hash, 0, 1001)
	expect(`"height":1,"tweaks":[]}`, empty.Hash.String())
	expect("-5 Block not found", chainhash.Hash{1}.String())
	expect("-5 Block is not in the active chain", side.Hash.String())
	expect("-1 Block is not indexed: the index starts", genesis.Hash.String())
	expect("-8 blockhash must be", "00")
	expect("-8 verbosity", hash, 2)
	expect("-8 dust_limit", hash, 0, -1)

	_, release := r.holdAt(3)
	next, waited := r.mine(1), make(chan string, 1)
	go func() { waited <- call(next.Hash.String()) }()
	bustest.Await(t, "the call to wait", func() bool { return r.index.Waiting() == 1 })
	expect("-1 Block is not indexed yet", r.mine(110).Hash.String())
	expect(`"height":2`, hash)
	release()
	if got := bustest.Receive(t, waited); !strings.Contains(got, `"height":3`) {
		t.Errorf("got %s", got)
	}

	r.awaitIndex()
	check(t, r.index.Overwrite(paid, nil))
	expect("-1 the tweak index is damaged", hash)
}
