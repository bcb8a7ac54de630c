package node_test

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bitcoindtest"
)

func TestSpendsOf2011BesideCore(t *testing.T) {
	spendsOf2011(t, judgeOfCore(t, bitcoindtest.Start(t, 0)))
}

func TestSignetRulesBesideCore(t *testing.T) {
	if os.Getenv("SATCAST_LONG") == "" {
		t.Skip("set SATCAST_LONG and SATCAST_BITCOIND: each block takes seconds to mine")
	}
	signetRules(t, signetBesideCore)
}

func signetBesideCore(t *testing.T, challenge []byte) *signet {
	text, cfg := hex.EncodeToString(challenge), nodetest.Config(t.TempDir())
	core := bitcoindtest.Start(t, 0, "-regtest=0", "-signet", "-signetchallenge="+text)
	var err error
	cfg.Params, cfg.Rules, err = node.RuleOptions{SignetChallenge: text}.Resolve(chain.Signet)
	check(t, err)
	n, _ := nodetest.Open(t, cfg)
	return &signet{t, challenge, cfg.Params, []judge{judgeOf(t, n), judgeOfCore(t, core)}, n.Tip()}
}

func judgeOfCore(t *testing.T, core *regtest.Client) judge {
	return func(block *wire.MsgBlock) (verdict string) {
		check(t, core.Call(t.Context(), &verdict, "submitblock", hex.EncodeToString(serialize(t, block))))
		verdict, _, _ = strings.Cut(verdict, " (")
		return strings.Replace(verdict, "mandatory-script", "block-script", 1) // its name before Core 30
	}
}
