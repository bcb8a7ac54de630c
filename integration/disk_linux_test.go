package integration

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/coder/websocket"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// limitFiles makes a process's writes fail past a size, as on a full disk.
func limitFiles(t *testing.T, p *cluster.Process, size uint64) {
	check(t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

// flip changes a bit of a stored block.
func flip(t *testing.T, path string, block *wire.MsgBlock) {
	data, err := os.ReadFile(path)
	check(t, err)
	data[bytes.Index(data, block.Header.MerkleRoot[:])] ^= 1
	check(t, os.WriteFile(path, data, 0o600))
}

func TestADamagedBlockEndsItsReadersForGood(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher, gateway := cluster.Run(t, dir)
	s := scene{cluster.NewChain(t, publisher, 1), gateway}
	block, err := s.RPC.Block(t.Context(), blockAt(t, s.Chain, 5).Hash)
	check(t, err)
	publisher.Stop(t)
	flip(t, filepath.Join(dir, "regtest", "chain", "000000000.fdb"), block)

	publisher, s.gateway = cluster.Run(t, dir)
	s.RPC = publisher.RPC
	g := s.open(t, watchers, blocksOnly)
	g.Apply(t, addScripts(regtest.NewAddress()))
	for _, stream := range g {
		stream.Send(t, &pb.RescanBlocks{FromHeight: 1, ToHeight: 10})
		stream.ExpectEnd(t, codes.Internal, websocket.StatusInternalError)
	}
	publisher.AwaitLog(t, `a stored block is damaged.* from a backup.* file=\S+000000000.fdb`)
}

func TestMovingADamagedRedoLogAwayLosesNoPendingPayment(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher := cluster.StartPublisher(t, dir)
	c := cluster.NewChain(t, publisher, 1)
	pending := c.Pay(t, regtest.NewAddress().Output(1000))
	blocks := make([]*wire.MsgBlock, c.Tip(t).Height)
	for i := range blocks {
		var err error
		blocks[i], err = c.RPC.Block(t.Context(), blockAt(t, c, uint32(i+1)).Hash)
		check(t, err)
	}
	publisher.Kill(t)
	path := filepath.Join(dir, "regtest", "redo.log")
	flip(t, path, blocks[0])
	args := cluster.Args("publisher", "--datadir", dir)
	if p := cluster.Start(t, args...); p.Wait(t) != 1 || strings.Count(p.Log(), "\n") != 1 || !strings.Contains(p.Log(), path+" is damaged") {
		t.Fatalf("the log is %q", p.Log())
	}

	check(t, os.Remove(path))
	p := cluster.Start(t, args...)
	p.AwaitUnready(t, "behind what was published")
	rpc, err := regtest.NewCookieClient(p.Addr(t, "rpc"), filepath.Join(dir, "regtest", ".cookie"))
	check(t, err)
	for _, block := range blocks {
		check(t, rpc.Submit(t.Context(), block))
	}
	p.AwaitReady(t)
	if pool, err := rpc.Mempool(t.Context()); len(pool) != 1 || pool[0] != pending.ID() {
		t.Errorf("the mempool is %v: %v", pool, err)
	}
}

func TestARelayOnAFullDiskIsUnreadyUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	publisher := cluster.StartPublisher(t, t.TempDir(), "--leaf-listen", cluster.AnyPort)
	c, dir := cluster.NewChain(t, publisher, 1), t.TempDir()
	relay := cluster.StartRelay(t, publisher.Addr(t, "leaf"), "--datadir", dir)
	cluster.StartMatcher(t, relay.Addr(t, "bus"))
	s := scene{c, cluster.StartGateway(t, relay.Addr(t, "bus"))}
	g := s.open(t, transports, blocksOnly)

	limitFiles(t, relay, 8<<10) // its copy of the log is past that, and its standard error is not
	blocks := s.MineMany(t, 1)
	var cause string
	relay.Await(t, "/readyz to fail", func() bool {
		status, body := relay.Get(t, "/readyz")
		cause = body
		return status == http.StatusServiceUnavailable
	})
	if !strings.Contains(cause, dir) || !strings.Contains(cause, "free some space") {
		t.Errorf("the cause is %q", cause)
	}

	limitFiles(t, relay, unix.RLIM_INFINITY)
	relay.AwaitReady(t)
	g.Expect(t, want.Connected(append(blocks, s.Mine(t))...)...)
}
