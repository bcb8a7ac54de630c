// Package addrbook keeps the addresses at which peers might be found.
//
// Anyone can tell the node of addresses. So each source has a share of the book, hearsay never
// displaces an address that has worked, and half of all picks go to those that have.
package addrbook

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/p2p/statefile"
)

const (
	// maxHeard bounds the addresses that have never worked, and maxPerSource one group's part of them.
	maxHeard     = 16_384
	maxPerSource = 256
	// maxProven bounds the addresses that have worked. A new one then replaces any other.
	maxProven = 4096

	retryAfter = 10 * time.Minute
	// An address is forgotten after this many failures in a row.
	heardFailures, provenFailures = 3, 10
)

// reserved lists what netip counts as global unicast, but the internet does not route.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"), netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("2001::/23"),
	netip.MustParsePrefix("2001:db8::/32"), netip.MustParsePrefix("2002::/16"),
}

var globalIPv6 = netip.MustParsePrefix("2000::/3")

// Public reports whether a stranger may have the node dial an address. That rules out the node's
// own network, and the ports of system services.
func Public(addr netip.AddrPort) bool {
	ip := addr.Addr()
	return addr.Port() >= 1024 && ip.IsGlobalUnicast() && !ip.IsPrivate() && (ip.Is4() || globalIPv6.Contains(ip)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// Group returns the part of the internet that one party might easily hold.
func Group(ip netip.Addr) netip.Prefix {
	if ip.Is4() {
		return netip.PrefixFrom(ip, 16).Masked()
	}
	return netip.PrefixFrom(ip, 32).Masked()
}

// Entry is an address and what is known of it.
type Entry struct {
	Addr     netip.AddrPort `json:"addr"`
	Source   netip.Prefix   `json:"source,omitzero"`
	Seen     int64          `json:"seen"` // Unix seconds
	Proven   bool           `json:"proven,omitempty"`
	Failures int            `json:"failures,omitempty"`

	picked time.Time
}

// Book is safe for concurrent use.
type Book struct {
	path string

	mu            sync.Mutex
	heard, proven map[netip.AddrPort]*Entry
	shares        map[netip.Prefix]int // of heard
}

// Open reads the book from its file, if there is one. After an error the book is empty, and usable.
func Open(path string) (*Book, error) {
	b := &Book{path: path, heard: map[netip.AddrPort]*Entry{}, proven: map[netip.AddrPort]*Entry{}, shares: map[netip.Prefix]int{}}
	var entries []Entry
	if err := statefile.Read(path, &entries); err != nil {
		return b, err
	}
	for _, e := range entries {
		b.add(&e)
	}
	return b, nil
}

// Save writes the file, unless the book is empty. Calls must not overlap.
func (b *Book) Save() error {
	if entries := b.entries(); len(entries) > 0 {
		return statefile.Write(b.path, entries)
	}
	return nil
}

func (b *Book) entries() (all []Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, table := range []map[netip.AddrPort]*Entry{b.proven, b.heard} {
		for _, e := range table {
			all = append(all, *e)
		}
	}
	return all
}

// Len returns the number of addresses.
func (b *Book) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.heard) + len(b.proven)
}

// Add notes an address that source has told of, if it is public and source has room.
func (b *Book) Add(addr netip.AddrPort, source netip.Addr, seen time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(&Entry{Addr: addr, Source: Group(source), Seen: seen.Unix()})
}

func (b *Book) add(e *Entry) {
	if !Public(e.Addr) || b.find(e.Addr) != nil || !e.Proven && b.shares[e.Source] >= maxPerSource {
		return
	}
	table, limit := b.heard, maxHeard
	if e.Proven {
		table, limit = b.proven, maxProven
	} else {
		b.shares[e.Source]++
	}
	if len(table) >= limit {
		for _, victim := range table { // a map starts anywhere
			b.remove(victim)
			break
		}
	}
	table[e.Addr] = e
}

func (b *Book) find(addr netip.AddrPort) *Entry {
	if e := b.proven[addr]; e != nil {
		return e
	}
	return b.heard[addr]
}

func (b *Book) remove(e *Entry) {
	delete(b.proven, e.Addr)
	delete(b.heard, e.Addr)
	if !e.Proven {
		if b.shares[e.Source]--; b.shares[e.Source] == 0 {
			delete(b.shares, e.Source)
		}
	}
}

// Pick returns a usable address that has not been picked lately. usable must not call the book.
func (b *Book) Pick(now time.Time, usable func(netip.AddrPort) bool) (netip.AddrPort, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tables := []map[netip.AddrPort]*Entry{b.proven, b.heard}
	shuffle(tables)
	for _, table := range tables {
		entries := slices.Collect(maps.Values(table))
		shuffle(entries)
		for _, e := range entries {
			if now.Sub(e.picked) >= retryAfter && usable(e.Addr) {
				e.picked = now
				return e.Addr, true
			}
		}
	}
	return netip.AddrPort{}, false
}

// Worked notes a handshake with an address that was picked.
func (b *Book) Worked(addr netip.AddrPort, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.find(addr); e != nil {
		b.remove(e)
	}
	b.add(&Entry{Addr: addr, Seen: now.Unix(), Proven: true, picked: now})
}

// Failed notes that an address gave no handshake.
func (b *Book) Failed(addr netip.AddrPort) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.find(addr); e != nil {
		if e.Failures++; e.Failures >= provenFailures || !e.Proven && e.Failures >= heardFailures {
			b.remove(e)
		}
	}
}

// Sample returns up to limit addresses, and no more than a quarter of the book, rounded up.
func (b *Book) Sample(limit int) []Entry {
	all := b.entries()
	shuffle(all)
	return all[:min(limit, (len(all)+3)/4)]
}

func shuffle[T any](list []T) {
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}
