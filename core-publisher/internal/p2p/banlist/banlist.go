// Package banlist keeps the subnets that the node will not talk to.
package banlist

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/p2p/statefile"
)

// maxBans bounds the list. A new ban then replaces the automatic one that ends soonest.
const maxBans = 10_000

// The refusals of Add.
var (
	ErrBanned = errors.New("IP/Subnet already banned")
	ErrFull   = errors.New("the ban list is full")
)

// Ban is one entry. Its times are Unix seconds.
type Ban struct {
	Subnet    netip.Prefix `json:"subnet"`
	Created   int64        `json:"created"`
	Until     int64        `json:"until"`
	Automatic bool         `json:"automatic,omitempty"`
}

// List is safe for concurrent use. Its changes reach the file at Save.
type List struct {
	path string
	now  func() time.Time

	saving sync.Mutex // comes before mu, so that a slow disk holds up no look-up
	mu     sync.Mutex
	bans   []Ban
	dirty  bool
}

// Open reads the list from its file, if there is one.
func Open(path string, now func() time.Time) (*List, error) {
	l := &List{path: path, now: now}
	return l, statefile.Read(path, &l.bans)
}

func (l *List) expire() {
	now := l.now().Unix()
	l.bans = slices.DeleteFunc(l.bans, func(b Ban) bool { return b.Until <= now })
}

// Add bans a subnet until a Unix time. It may take the place of an automatic ban of that subnet.
func (l *List) Add(subnet netip.Prefix, until int64, automatic bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expire()
	ban := Ban{subnet.Masked(), l.now().Unix(), until, automatic}
	slot := slices.IndexFunc(l.bans, func(b Ban) bool { return b.Subnet == ban.Subnet })
	switch {
	case slot >= 0 && !l.bans[slot].Automatic:
		return ErrBanned
	case slot >= 0:
	case len(l.bans) < maxBans:
		slot, l.bans = len(l.bans), append(l.bans, ban)
	default:
		for i, b := range l.bans {
			if b.Automatic && (slot < 0 || b.Until < l.bans[slot].Until) {
				slot = i
			}
		}
		if slot < 0 {
			return ErrFull
		}
	}
	l.bans[slot], l.dirty = ban, true
	return nil
}

// Remove lifts the ban of exactly that subnet, and reports whether there was one.
func (l *List) Remove(subnet netip.Prefix) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expire()
	before := len(l.bans)
	l.bans, l.dirty = slices.DeleteFunc(l.bans, func(b Ban) bool { return b.Subnet == subnet.Masked() }), true
	return len(l.bans) < before
}

// Clear lifts every ban.
func (l *List) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bans, l.dirty = nil, true
}

// Has reports whether an address is banned.
func (l *List) Has(addr netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now().Unix()
	return slices.ContainsFunc(l.bans, func(b Ban) bool { return b.Until > now && b.Subnet.Contains(addr) })
}

// All returns the bans that stand, in order of address.
func (l *List) All() []Ban {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expire()
	return slices.SortedFunc(slices.Values(l.bans), func(a, b Ban) int {
		return cmp.Or(a.Subnet.Addr().Compare(b.Subnet.Addr()), cmp.Compare(a.Subnet.Bits(), b.Subnet.Bits()))
	})
}

// Save writes the file if the list has changed.
func (l *List) Save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	if !l.markDirty(false) {
		return nil
	}
	err := statefile.Write(l.path, l.All())
	if err != nil {
		l.markDirty(true)
	}
	return err
}

func (l *List) markDirty(dirty bool) (was bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	was, l.dirty = l.dirty, dirty
	return was
}

// ParseSubnet reads IP/BITS, or an address alone.
func ParseSubnet(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		return netip.ParsePrefix(text)
	}
	ip, err := netip.ParseAddr(text)
	return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()), err
}
