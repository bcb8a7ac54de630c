package p2p

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/satcast/satcast/core-publisher/internal/p2p/addrbook"
)

const (
	maxAutomatic = 8
	maxManual    = 64
	maxRedial    = time.Minute
	// With fewer outbound peers than this, the node asks the DNS seeds, ever less often.
	enoughPeers = 2
	maxSeedWait = time.Hour
)

// The refusals of AddNode and RemoveNode.
var (
	ErrAdded    = errors.New("the peer has been added already")
	ErrNotAdded = errors.New("the peer has not been added")
	errTooMany  = fmt.Errorf("at most %d peers can be added by hand", maxManual)
)

// dialer makes the outbound connections.
type dialer struct {
	*Network
	target int // how many peers it finds by itself
	wake   signal

	nextSeeding time.Time // these two belong to run
	seedWaits   backoff.ExponentialBackOff

	mu     sync.Mutex
	manual map[string]*manualPeer // by HOST:PORT
	groups map[netip.Prefix]bool  // one for each automatic connection or attempt
}

type manualPeer struct {
	keep  bool // otherwise it is forgotten after one try
	busy  bool
	next  time.Time
	waits backoff.ExponentialBackOff
}

func newDialer(n *Network) (*dialer, error) {
	d := &dialer{Network: n, wake: newSignal(), manual: map[string]*manualPeer{}, groups: map[netip.Prefix]bool{}}
	// A network without seeds is private, and nothing that is heard there may lead off it.
	if len(n.cfg.Connect) == 0 && len(n.node.Params().DNSSeeds) > 0 {
		d.target = min(maxAutomatic, int(n.cfg.MaxConnections))
	}
	for flag, addrs := range map[string][]string{"--connect": n.cfg.Connect, "--addnode": n.cfg.AddNode} {
		for _, addr := range addrs {
			if addr == none && flag == "--connect" {
				continue
			}
			if err := d.add(addr, true); err != nil && !errors.Is(err, ErrAdded) {
				return nil, fmt.Errorf("%s: %w", flag, err)
			}
		}
	}
	return d, nil
}

func (d *dialer) add(addr string, keep bool) error {
	addr, err := withPort(addr, d.node.Params().DefaultPort)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	m := d.manual[addr]
	switch {
	case m == nil && len(d.manual) >= maxManual:
		return errTooMany
	case m == nil:
		m = &manualPeer{waits: backoff.ExponentialBackOff{InitialInterval: d.timing.redial, Multiplier: 2, MaxInterval: maxRedial}}
		d.manual[addr] = m
	case m.keep && keep:
		return ErrAdded
	}
	m.keep, m.next = m.keep || keep, time.Time{}
	d.wake.raise()
	return nil
}

func (d *dialer) remove(addr string) error {
	addr, err := withPort(addr, d.node.Params().DefaultPort)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	m := d.manual[addr]
	if m == nil || !m.keep {
		return ErrNotAdded
	}
	if m.keep = false; !m.busy {
		delete(d.manual, addr)
	}
	return nil
}

func (d *dialer) run(ctx context.Context) {
	d.seedWaits = backoff.ExponentialBackOff{InitialInterval: d.timing.seeds, Multiplier: 2, MaxInterval: maxSeedWait}
	if d.book.Len() > 0 {
		d.nextSeeding = time.Now().Add(d.timing.seeds)
	}
	d.repeat(ctx, d.wake, func(now time.Time) {
		d.dialManual(ctx, now)
		for range d.target {
			if !d.dialAutomatic(ctx, now) {
				break
			}
		}
		d.seed(ctx, now)
	})
}

func (d *dialer) dialManual(ctx context.Context, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for addr, m := range d.manual {
		if m.busy || now.Before(m.next) {
			continue
		}
		m.busy = true
		d.workers.Go(func() {
			if err := d.call(ctx, Manual, addr); err != nil && ctx.Err() == nil {
				d.cfg.Log.Warn("cannot reach a peer", "address", addr, "error", err)
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			if time.Since(now) > maxRedial {
				m.waits.Reset()
			}
			if m.busy, m.next = false, time.Now().Add(m.waits.NextBackOff()); !m.keep {
				delete(d.manual, addr)
			}
		})
	}
}

// dialAutomatic starts one attempt, and reports false if none is needed or the book has no address.
// Each peer is from another group, so that no one party easily supplies them all.
func (d *dialer) dialAutomatic(ctx context.Context, now time.Time) bool {
	taken := map[netip.Prefix]bool{}
	d.mu.Lock()
	for group := range d.groups {
		taken[group] = true
	}
	d.mu.Unlock()
	if len(taken) >= d.target {
		return false
	}
	for _, p := range d.peers() {
		if p.kind == Manual {
			taken[addrbook.Group(p.addr.Addr())] = true
		}
	}
	addr, ok := d.book.Pick(now, func(a netip.AddrPort) bool { return !taken[addrbook.Group(a.Addr())] })
	if !ok || d.bans.Has(addr.Addr()) {
		return ok
	}
	group := addrbook.Group(addr.Addr())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.groups[group] = true
	d.workers.Go(func() {
		if err := d.call(ctx, Automatic, addr.String()); err != nil && ctx.Err() == nil {
			d.book.Failed(addr)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.groups, group)
	})
	return true
}

// call returns once the connection has ended, with an error if it never got past its handshake.
func (d *dialer) call(ctx context.Context, kind Kind, addr string) error {
	dialCtx, cancel := context.WithTimeout(ctx, d.timing.handshake)
	conn, err := d.cfg.Dial(dialCtx, "tcp", addr)
	cancel()
	if err != nil {
		return err
	}
	return d.talk(d.newPeer(ctx, conn, kind, addr))
}

func (d *dialer) seed(ctx context.Context, now time.Time) {
	if _, outbound := d.Counts(); !d.cfg.DNSSeed || outbound >= min(enoughPeers, d.target) || now.Before(d.nextSeeding) {
		return
	}
	d.nextSeeding = now.Add(d.seedWaits.NextBackOff())
	for _, seed := range d.node.Params().DNSSeeds {
		d.workers.Go(func() { d.askSeed(ctx, seed) })
	}
}
