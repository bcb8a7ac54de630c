package integration

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

// minedSignet is a custom signet, in hex. Its blocks were mined beforehand, since each takes seconds.
type minedSignet struct {
	challenge string
	signed    []string
	forged    string // the next block, with the signature of the one before
}

func readSignet(t *testing.T) minedSignet {
	text, err := os.ReadFile("testdata/signet.txt")
	check(t, err)
	lines := strings.Fields(string(text))
	return minedSignet{lines[0], lines[1 : len(lines)-1], lines[len(lines)-1]}
}

// start does not wait for readiness, since the chain is years old.
func (s minedSignet) start(t *testing.T, dir string, options ...string) (*cluster.Process, *regtest.Client) {
	t.Helper()
	p := cluster.Start(t, cluster.Args("publisher", append(options, "--datadir", dir, "--network", "signet", "--signetchallenge", s.challenge)...)...)
	rpc, err := regtest.NewCookieClient(p.Addr(t, "rpc"), filepath.Join(dir, "signet", ".cookie"))
	check(t, err)
	return p, rpc
}

func expectVerdict(t *testing.T, rpc *regtest.Client, block, want string) {
	t.Helper()
	var got string
	if check(t, rpc.Call(t.Context(), &got, "submitblock", block)); got != want {
		t.Fatalf("submitblock gave %q, want %q", got, want)
	}
}

// follow gives a peer the blocks, and has a new node fetch them from it.
func (s minedSignet) follow(t *testing.T, peer string, rpc *regtest.Client) {
	var tip chain.BlockRef
	for _, block := range s.signed {
		expectVerdict(t, rpc, block, "")
		raw, err := hex.DecodeString(block)
		check(t, err)
		tip = chain.BlockRef{Hash: chainhash.DoubleHashH(raw[:80]), Height: tip.Height + 1}
	}
	dir := t.TempDir()
	doubter, _ := s.start(t, dir, "--connect", peer, "--minimumchainwork", "ffffffff")
	doubter.AwaitLog(t, "less than the minimum work")
	doubter.Stop(t)

	node, nodeRPC := s.start(t, dir, "--connect", peer)
	awaitTip(t, node, nodeRPC, tip)
	for _, rpc := range []*regtest.Client{rpc, nodeRPC} {
		expectVerdict(t, rpc, s.forged, "bad-signet-blksig")
		var info struct {
			Challenge string `json:"signet_challenge"`
		}
		if check(t, rpc.Call(t.Context(), &info, "getblockchaininfo")); info.Challenge != s.challenge {
			t.Errorf("signet_challenge is %q", info.Challenge)
		}
	}
	node.Stop(t)
	failsWith(t, "another signet", cluster.Args("publisher", "--datadir", dir, "--network", "signet")...)
}

func TestACustomSignet(t *testing.T) {
	t.Parallel()
	s := readSignet(t)
	peer, rpc := s.start(t, t.TempDir(), "--listen", cluster.AnyPort)
	s.follow(t, peer.Addr(t, "p2p"), rpc)
}

func TestACustomSignetBesideCore(t *testing.T) {
	t.Parallel()
	s := readSignet(t)
	core := cluster.StartBitcoind(t, "-regtest=0", "-signet", "-signetchallenge="+s.challenge)
	s.follow(t, core.Peer, core.RPC)
}

func TestBadConsensusOptions(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{})
	for cause, options := range map[string][]string{
		"needs --network signet":    {"--signetchallenge", "51"},
		"not a script in hex":       {"--network", "signet", "--signetchallenge", "OP_TRUE"},
		"--minimumchainwork: ":      {"--minimumchainwork", "lots"},
		"--signetchallenge is for":  following(core, "--network", "signet", "--signetchallenge", "51"),
		"--minimumchainwork is for": following(core, "--minimumchainwork", "0"),
	} {
		failsWith(t, cause, cluster.Args("publisher", append(options, "--datadir", t.TempDir())...)...)
	}
}
