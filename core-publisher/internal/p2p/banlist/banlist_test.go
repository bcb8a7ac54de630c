package banlist

import (
	"errors"
	"net/netip"
	"path/filepath"
	"testing"
	"time"
)

func TestAFullListKeepsTheOperatorsBans(t *testing.T) {
	l, err := Open(filepath.Join(t.TempDir(), "banlist.json"), func() time.Time { return time.Unix(0, 0) })
	if err != nil {
		t.Fatal(err)
	}
	host := func(i int) netip.Prefix {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{20, 0, byte(i >> 8), byte(i)}), 32)
	}
	for i := range maxBans {
		l.bans = append(l.bans, Ban{Subnet: host(i), Until: int64(i + 1), Automatic: i > 0})
	}
	if err := l.Add(host(maxBans), maxBans, true); err != nil || len(l.All()) != maxBans || !l.Has(host(0).Addr()) || l.Has(host(1).Addr()) {
		t.Errorf("the wrong ban made room: %v", err)
	}
	if err := l.Add(host(0), 5, true); !errors.Is(err, ErrBanned) {
		t.Errorf("replacing the operator's ban gave %v", err)
	}
}
