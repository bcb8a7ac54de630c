package addrbook

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func address(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{20, byte(i >> 16), byte(i >> 8), byte(i)}), 8333)
}

func open(t *testing.T, path string) *Book {
	b, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestAFloodKeepsToItsShare(t *testing.T) {
	path, now, proven := filepath.Join(t.TempDir(), "peers.json"), time.Now(), address(1<<20)
	b := open(t, path)
	b.Worked(proven, now)
	for i := range 2 * maxPerSource {
		b.Add(address(i), address(i).Addr(), now)
	}
	if b.Len() != maxPerSource+1 {
		t.Errorf("one source left %d addresses", b.Len())
	}
	for i := range 2 * maxHeard {
		b.Add(address(i), netip.AddrFrom4([4]byte{30, byte(i), 0, 1}), now)
	}
	if err := b.Save(); err != nil {
		t.Fatal(err)
	}
	b = open(t, path)
	if _, kept := b.Pick(now, func(a netip.AddrPort) bool { return a == proven }); !kept || b.Len() != maxHeard+1 {
		t.Errorf("many sources left %d addresses; the proven one is kept: %t", b.Len(), kept)
	}
}

func TestADeadAddressRestsAndIsThenForgotten(t *testing.T) {
	b, now, all := open(t, filepath.Join(t.TempDir(), "peers.json")), time.Now(), func(netip.AddrPort) bool { return true }
	b.Add(address(1), address(2).Addr(), now)
	for range heardFailures {
		_, first := b.Pick(now, all)
		if _, again := b.Pick(now, all); !first || again {
			t.Fatalf("picked: %t, and again at once: %t", first, again)
		}
		b.Failed(address(1))
		now = now.Add(retryAfter)
	}
	if b.Len() != 0 {
		t.Error("it is still there")
	}
}

func TestADamagedFileGivesAnEmptyBook(t *testing.T) {
	path := filepath.Join(t.TempDir(), "peers.json")
	if err := os.WriteFile(path, []byte(`[{"addr":`), 0o600); err != nil {
		t.Fatal(err)
	}
	if b, err := Open(path); err == nil || b.Len() != 0 {
		t.Errorf("got %v", err)
	}
}
