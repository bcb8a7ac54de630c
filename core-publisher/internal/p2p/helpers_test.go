package p2p

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/logtest"
)

const (
	patience = 15 * time.Second
	never    = 100 * time.Hour
)

var miner = regtest.NamedAddress("miner")

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	// A closed leveldb keeps this goroutine for a second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/syndtr/goleveldb/leveldb.(*DB).mpoolDrain"))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a regtest node in a made-up internet. Whatever address a connection claims, it is a pair
// of loopback sockets, and no name is looked up.
type rig struct {
	*Network
	t        *testing.T
	nodeCfg  node.Config
	options  Options
	tune     func(*Network)
	recorder *nodetest.Recorder
	log      logtest.Log
	stop     func()

	door    door
	dialled chan *remote

	mu      sync.Mutex
	seeds   map[string][]netip.Addr
	lookups []string
	paced   chan struct{} // if set, the sink is behind until it is closed
	guests  int
}

// newRig applies changes to the rig, and then starts it.
func newRig(t *testing.T, changes ...func(*rig)) *rig {
	t.Parallel()
	r := &rig{t: t, nodeCfg: nodetest.Config(t.TempDir()), options: Options{MaxConnections: 125, BanTime: 3600, DNSSeed: true}, tune: func(*Network) {}}
	params := *r.nodeCfg.Params
	params.CoinbaseMaturity, r.nodeCfg.Params = 1, &params
	for _, change := range changes {
		change(r)
	}
	r.start()
	return r
}

func tuned(tune func(*Network)) func(*rig) { return func(r *rig) { r.tune = tune } }

func (r *rig) start() {
	t := r.t
	n, recorder := nodetest.Open(t, r.nodeCfg)
	network, err := Open(Config{Options: r.options, Node: n, Dir: r.nodeCfg.Dir, Dial: r.dial, Lookup: r.lookup, Log: r.log.Logger()})
	check(t, err)
	r.Network, r.recorder, r.dialled = network, recorder, make(chan *remote, 100)
	r.door = door{guests: make(chan net.Conn), closed: make(chan struct{})}
	r.listener = &r.door
	// No timer runs out unless a test shortens it, and announcements do not wait.
	r.timing = timing{
		tick: 5 * time.Millisecond, redial: time.Millisecond, handshake: never, poll: never, silence: never, stall: never,
		loneStall: never, staleTip: never, tx: never, orphan: never, rebroadcast: never, seeds: never, report: never,
	}
	r.tune(network)
	source.Observe(n, network.Step).Attach(pacedSink{recorder, r})

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { network.Run(ctx) })
	r.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		check(t, errors.Join(network.Close(), n.Close()))
		if t.Failed() {
			t.Logf("%.5000s", r.log.String())
		}
	})
	t.Cleanup(r.stop)
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

type pacedSink struct {
	source.Sink
	r *rig
}

func (s pacedSink) Pace(ctx context.Context) error {
	s.r.mu.Lock()
	paced := s.r.paced
	s.r.mu.Unlock()
	if paced != nil {
		select {
		case <-paced:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// door is a listener whose connections the test brings.
type door struct {
	net.Listener
	guests chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.guests:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Addr() net.Addr { return &net.TCPAddr{} }

func (d *door) Close() error {
	d.once.Do(func() { close(d.closed) })
	return nil
}

type disguised struct {
	net.Conn
	addr netip.AddrPort
}

func (d disguised) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(d.addr) }

// link returns the node's end of a connection with addr, and the other end.
func (r *rig) link(addr string) (net.Conn, *remote, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	far, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, nil, err
	}
	near, err := listener.Accept()
	p := &remote{t: r.t, conn: far, addr: netip.MustParseAddrPort(addr), magic: r.nodeCfg.Params.Net}
	r.t.Cleanup(func() { far.Close() })
	return disguised{near, p.addr}, p, err
}

func (r *rig) dial(_ context.Context, _, addr string) (net.Conn, error) {
	conn, p, err := r.link(addr)
	if err == nil {
		r.dialled <- p
	}
	return conn, err
}

func (r *rig) lookup(_ context.Context, _, host string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lookups = append(r.lookups, host); r.seeds[host] == nil {
		return nil, errors.New("no such host")
	}
	return r.seeds[host], nil
}

// knock connects from an address, and says nothing yet.
func (r *rig) knock(addr string) *remote {
	conn, p, err := r.link(addr)
	check(r.t, err)
	r.door.guests <- conn
	return p
}

// guest returns a new inbound peer, with an address of its own.
func (r *rig) guest() *remote {
	r.t.Helper()
	r.guests++
	return r.knock(fmt.Sprintf("11.%d.0.1:50000", r.guests)).greet()
}

// called returns the next connection that the node makes.
func (r *rig) called() *remote {
	r.t.Helper()
	select {
	case p := <-r.dialled:
		return p
	case <-time.After(patience):
		r.t.Fatal("the node dialled nobody")
		return nil
	}
}

func (r *rig) await(what string, ok func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (r *rig) awaitTip(block *wire.MsgBlock) {
	r.t.Helper()
	r.await("the tip", func() bool { return r.node.Tip().Hash == block.BlockHash() })
}

func (r *rig) awaitTx(txs ...*wire.MsgTx) {
	r.t.Helper()
	for _, tx := range txs {
		r.await("a transaction", func() bool { return r.node.MempoolTx(tx.TxHash()) != nil })
	}
}

func (r *rig) expectBan(p *remote, want bool) {
	r.t.Helper()
	if got := r.bans.Has(p.addr.Addr()); got != want {
		r.t.Fatalf("%s is banned: %t, want %t", p.addr, got, want)
	}
}

// grow makes n blocks on parent, of which the first holds txs. They are an hour old.
func (r *rig) grow(parent chain.BlockRef, n int, txs ...*regtest.Tx) (blocks []*wire.MsgBlock) {
	for range n {
		block, err := regtest.NewBlock(parent, time.Now().Add(time.Duration(parent.Height)*time.Second-time.Hour), miner, txs...)
		check(r.t, err)
		blocks, parent, txs = append(blocks, block), chain.BlockRef{Hash: block.BlockHash(), Height: parent.Height + 1}, nil
	}
	return blocks
}

func (r *rig) submit(blocks ...*wire.MsgBlock) {
	r.t.Helper()
	for _, block := range blocks {
		_, err := r.node.SubmitBlock(block)
		check(r.t, err)
	}
}

// fund gives the node two blocks, and returns n coins.
func (r *rig) fund(n int) []regtest.Coin {
	first, owner := r.grow(r.node.Tip(), 1)[0], regtest.NewAddress()
	r.submit(first)
	outputs := make([]*wire.TxOut, n)
	for i := range outputs {
		outputs[i] = owner.Output(1_000_000)
	}
	split := regtest.NewTx(regtest.CoinsOf(first.Transactions[0], miner), miner, outputs...)
	r.submit(r.grow(r.node.Tip(), 1, split)...)
	return regtest.CoinsOf(split.Msg, owner)
}

func spend(coins ...regtest.Coin) *regtest.Tx { return regtest.NewTx(coins, regtest.NewAddress()) }

func hashesOf(list []*wire.InvVect) (hashes []chainhash.Hash) {
	for _, item := range list {
		hashes = append(hashes, item.Hash)
	}
	return hashes
}
