package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// commandFails runs satcast, and returns its log once it has failed for that cause.
func commandFails(t *testing.T, cause string, args ...string) string {
	t.Helper()
	p := cluster.Start(t, args...)
	if code := p.Wait(t); code != 1 || p.Stdout() != "" || !regexp.MustCompile(`(?m)^satcast: .*`+cause).MatchString(p.Log()) {
		t.Errorf("exit code %d, output %q and log %q, want %q", code, p.Stdout(), p.Log(), cause)
	}
	return p.Log()
}

func tailAcrossAFailover(t *testing.T, s scene) {
	down := cluster.StartProxy(t, s.gateway.GRPC)
	down.Cut()
	text := transcript{Process: cluster.Start(t, "tail", "--server", down.Addr+","+s.gateway.GRPC)}
	blocks := cluster.Start(t, "tail", "--server", s.gateway.GRPC, "--categories", "chain", "--json")
	text.AwaitLog(t, down.Addr+`.* unavailable.*\nconnected to `+s.gateway.GRPC+` \(regtest\)`)
	blocks.AwaitLog(t, "connected")

	first := s.Pay(t, regtest.NewAddress().Output(7000))
	tx := s.Send(t, first.Rival())
	block := s.Mine(t)
	branch := s.Reorg(t, 1, tx)
	entered := func(tx *regtest.Tx) string {
		size := int64(3*tx.Msg.SerializeSizeStripped()+tx.Msg.SerializeSize()+3) / 4
		return fmt.Sprintf("mempool %s fee 0.%08d BTC, %d vB, %.3f sat/vB", tx.ID(), tx.Fee, size, float64(tx.Fee*1000/size)/1000)
	}
	text.next(t,
		entered(first), fmt.Sprintf("replaced %s by %s", first.ID(), tx.ID()), entered(tx),
		fmt.Sprintf("mined %s in block %d", tx.ID(), block.Height),
		fmt.Sprintf("block %s height %d", block.Hash, block.Height),
		fmt.Sprintf("reorg %s height %d, to %s height %d", block.Hash, block.Height, branch[1].Hash, branch[1].Height),
		fmt.Sprintf("disconnected %s height %d", block.Hash, block.Height),
		fmt.Sprintf("block %s height %d", branch[0].Hash, branch[0].Height),
		fmt.Sprintf("block %s height %d", branch[1].Hash, branch[1].Height))
	awaitLine(t, blocks, fmt.Sprintf(`^\{"schema_version":1,.*"kind":"block_connected","hash":"%s","height":%d\}\}\n`, block.Hash, block.Height))
}

func TestCommandsWithTLSAndATokenNameWhatIsRefused(t *testing.T) {
	t.Parallel()
	k, own := watchToken(t, "shop", "--watch-quota", "10"), newCertificate(t, "own", nil)
	cert, key := tempFile(t, "cert.pem", own.certPEM), tempFile(t, "key.pem", own.keyPEM)
	_, gateway := cluster.Run(t, t.TempDir(), "--authfile", tempFile(t, "tokens.toml", tokenFile(k)),
		"--eventsgrpctlscert", cert, "--eventsgrpctlskey", key, "--eventsgrpcmtls", "--eventsgrpcmtlsclientca", cert)
	command := func(name string, args ...string) []string {
		return append([]string{name, "--server", gateway.GRPC, "--tls-ca", cert, "--tls-cert", cert, "--tls-key", key}, args...)
	}
	shop, wallet := regtest.NewAddress().String(), newAccount(t)
	cluster.StartWithEnv(t, []string{"SATCAST_TOKEN=" + k.secret}, command("watch", shop)...).AwaitLog(t, "watching 1 item")

	commandFails(t, "wants a valid --token", command("tail")...)
	commandFails(t, "argument 2: .*quota_exceeded", command("watch", "--token", k.secret, shop, wallet.public.String())...)
	list := tempFile(t, "list.txt", shop+"\n1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa\n")
	commandFails(t, "list.txt, line 2: .*another network", command("watch", "--token", k.secret, "--file", list)...)

	secret := wallet.private.String()
	for _, args := range [][]string{command("watch", secret), command("watch", "--file", secret), command("tail", secret)} {
		if log := commandFails(t, "private key", args...); strings.Contains(log, secret[10:30]) || strings.Contains(log, "connecting") {
			t.Errorf("the log is %q", log)
		}
	}
}
