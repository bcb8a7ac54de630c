// Package p2p connects the node to the Bitcoin network.
//
// The node never waits for this package: it hands over each step through Step, which only queues.
// The locks of the syncer, the relay and the announcer's lanes come before the node's writer lock, and
// are never held together. Every other lock here is a leaf.
package p2p

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/p2p/addrbook"
	"github.com/satcast/satcast/core-publisher/internal/p2p/banlist"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/wake"
)

// Config is a Network's options and what it depends on.
type Config struct {
	Options
	Node *node.Node
	// Dir holds the addresses and the bans.
	Dir string
	// Dial and Lookup are the only ways out of the process. They have no default, so that no test
	// can reach a public network by leaving them out.
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// timing is how long the network waits for things.
type timing struct {
	tick        time.Duration // between looks at the rest
	handshake   time.Duration // also for a dial, and a seed's answer
	poll        time.Duration // between pings, and between requests for a peer's headers
	silence     time.Duration // for a peer to send a message, or take one
	stall       time.Duration // for the next block, at first, if an idle peer has it
	loneStall   time.Duration // otherwise
	staleTip    time.Duration // without a block, before an outbound peer is exchanged
	tx          time.Duration // for a transaction, before the next peer is asked
	orphan      time.Duration // for an orphan's parents
	rebroadcast time.Duration // at least; up to half as much again
	redial      time.Duration // at first; it doubles up to maxRedial
	seeds       time.Duration // for the address book to give peers, before the seeds are asked
	report      time.Duration // between lines about a sync

	inboundTurn, outboundTurn time.Duration // between batches of announcements, on average
}

var defaultTiming = timing{
	tick: time.Second, handshake: 20 * time.Second, poll: 2 * time.Minute, silence: 5 * time.Minute,
	stall: 5 * time.Second, loneStall: 2 * time.Minute, staleTip: 30 * time.Minute,
	tx: 30 * time.Second, orphan: 20 * time.Minute, rebroadcast: 10 * time.Minute,
	redial: time.Second, seeds: time.Minute, report: 10 * time.Second,
	inboundTurn: 5 * time.Second, outboundTurn: 2 * time.Second,
}

const saveInterval = 15 * time.Minute

// Network is the node's peers. It is safe for concurrent use.
type Network struct {
	cfg      Config
	node     *node.Node
	timing   timing
	metrics  *metrics
	nonce    uint64 // shows a connection to ourselves
	listener net.Listener
	external netip.AddrPort
	book     *addrbook.Book
	bans     *banlist.List
	banned   signal // the list needs saving
	dialer   *dialer
	syncer   *syncer
	relay    *relay

	announcer *announcer
	own       ownTxs
	whitelist whitelist
	// expectsPeers says that the options have the node dial some.
	expectsPeers bool

	workers sync.WaitGroup // every goroutine that Run waits for
	lastID  atomic.Int64

	mu     sync.Mutex              // orders changes to joined
	joined atomic.Pointer[[]*peer] // those past the handshake, oldest first; copied on change
}

// Open reads the stored addresses and bans, and binds the listener. The caller must Close it.
func Open(cfg Config) (_ *Network, err error) {
	n := &Network{cfg: cfg, node: cfg.Node, timing: defaultTiming, nonce: rand.Uint64(), banned: newSignal()}
	n.joined.Store(new([]*peer))
	n.relay, n.announcer, n.own.reached = newRelay(n), newAnnouncer(n), map[chainhash.Hash]reach{}
	if n.whitelist, err = parseWhitelist(cfg.Whitelist); err != nil {
		return nil, fmt.Errorf("--whitelist: %w", err)
	}
	if n.syncer, err = newSyncer(n); err != nil {
		return nil, err
	}
	if n.dialer, err = newDialer(n); err != nil {
		return nil, err
	}
	n.expectsPeers = n.dialer.target > 0 || len(n.dialer.manual) > 0
	if n.bans, err = banlist.Open(filepath.Join(cfg.Dir, "banlist.json"), cfg.Node.Now); err != nil {
		return nil, fmt.Errorf("the ban list, which may be deleted: %w", err)
	}
	if n.book, err = addrbook.Open(filepath.Join(cfg.Dir, "peers.json")); err != nil {
		cfg.Log.Warn("starting with no peer addresses", "error", err)
	}
	var port string
	if cfg.Listen != "" {
		if n.listener, err = net.Listen("tcp", cfg.Listen); err != nil {
			return nil, fmt.Errorf("--listen: %w", err)
		}
		port = fmt.Sprint(addrOf(n.listener.Addr()).Port())
	}
	if n.external, err = cfg.external(port); err != nil {
		return nil, errors.Join(fmt.Errorf("--externalip: %w", err), n.closeListener())
	}
	n.metrics = newMetrics(n)
	return n, nil
}

// Run keeps peers until ctx ends, and returns once all have gone.
func (n *Network) Run(ctx context.Context) {
	if n.listener != nil {
		listen.Announce(n.cfg.Log, "p2p", n.listener.Addr())
		n.workers.Go(func() { n.accept(ctx) })
	}
	for _, loop := range []func(context.Context){n.dialer.run, n.syncer.run, n.syncer.connect, n.relay.run, n.announcer.run, n.keepFiles} {
		n.workers.Go(func() { loop(ctx) })
	}
	<-ctx.Done()
	_ = n.closeListener() // it only has to end Accept
	n.workers.Wait()
}

// Close saves the addresses and the bans. Run must have returned.
func (n *Network) Close() error {
	return errors.Join(n.closeListener(), n.book.Save(), n.bans.Save())
}

func (n *Network) closeListener() error {
	if n.listener == nil {
		return nil
	}
	if err := n.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (n *Network) keepFiles(ctx context.Context) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-n.banned:
			err = n.bans.Save()
		case <-ticker.C:
			err = errors.Join(n.book.Save(), n.bans.Save())
		}
		if err != nil {
			n.cfg.Log.Warn("cannot save peer addresses or bans", "error", err)
		}
	}
}

// Step is the source.Observer through which the network must hear the node.
func (n *Network) Step(step source.Step) {
	if n.relay.news.add(step) {
		n.syncer.changed.raise()
	}
	n.announcer.step(step)
	n.relay.wake.raise()
}

// Counts returns how many peers are past their handshake. It takes no lock.
func (n *Network) Counts() (inbound, outbound int) {
	peers := n.peers()
	for _, p := range peers {
		if p.kind == Inbound {
			inbound++
		}
	}
	return inbound, len(peers) - inbound
}

func (n *Network) peers() []*peer { return *n.joined.Load() }

func (n *Network) join(p *peer) {
	p.lane = n.announcer.laneFor(p)
	n.mu.Lock()
	n.joined.Store(new(append(slices.Clip(n.peers()), p)))
	n.mu.Unlock()
	n.syncer.join(p)
	n.announcer.wake.raise()
	n.relay.wake.raise()
}

// leave takes the peer off the list first, so that nothing more is asked of it.
func (n *Network) leave(p *peer) {
	n.mu.Lock()
	n.joined.Store(new(slices.DeleteFunc(slices.Clone(n.peers()), func(other *peer) bool { return other == p })))
	n.mu.Unlock()
	n.syncer.leave(p)
	n.relay.leave(p)
}

// punish drops a peer that has broken a rule, and bans it unless the operator chose it. The ban
// comes first, so that the peer cannot be back before it.
func (n *Network) punish(p *peer, why cause, err error) {
	banned := false
	if ip := p.addr.Addr(); !p.chosen() && n.cfg.BanTime > 0 && ip.IsValid() {
		banned = n.bans.Add(netip.PrefixFrom(ip, ip.BitLen()), n.node.Now().Unix()+int64(n.cfg.BanTime), true) == nil
		n.banned.raise()
	}
	p.log.Warn("peer misbehaved", "reason", why, "error", fmt.Sprintf("%.400s", err), "banned", banned)
	p.drop(why, err)
}

// signal wakes a loop. Raising it never blocks, and several raises may wake it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	wake.Up(s)
}

// repeat calls work at once, at every tick and whenever wake is raised, until ctx ends.
func (n *Network) repeat(ctx context.Context, wake signal, work func(now time.Time)) {
	ticker := time.NewTicker(n.timing.tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		work(time.Now())
		select {
		case <-ctx.Done():
		case <-wake:
		case <-ticker.C:
		}
	}
}
