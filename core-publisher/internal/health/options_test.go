package health

import (
	"math"
	"testing"

	"github.com/satcast/satcast/internal/chain"
)

// Each of these would wrap to 0, or to little, in some field, unit or sum.
func TestHugeThresholdsDoNotWrap(t *testing.T) {
	for n, bytes := range map[uint64]string{
		1 << 32:        "4503599627370496",
		1 << 43:        "9223372036854775808",
		1<<45/3 + 1:    "12297829382473383936",
		1 << 44:        "18446744073709551615",
		1 << 55:        "18446744073709551615",
		1<<63 + 1:      "18446744073709551615",
		math.MaxUint64: "18446744073709551615",
	} {
		r := newRig((&Options{TipStallSeconds: &n, DiskFreeMB: n, PeerFloor: &n, ReorgDepth: &n}).thresholds(chain.Mainnet))
		r.checkTip(at(1_000_000))
		r.reorg(1000, 0, 1001)
		r.checkDisk(1 << 40)
		r.checkDisk(1 << 40)
		r.want(t, "disk_low raised critical free_bytes=1099511627776 threshold_bytes="+bytes)

		r.checkPeers(Reading{PeersIn: 100}, at(0))
		r.checkPeers(Reading{PeersIn: 100}, at(60))
		if !r.stands(peerFloor) || r.limits.tipStall <= 0 || r.limits.reorgDepth == 0 {
			t.Errorf("%d gave %+v", n, r.limits)
		}
		if (&Options{MempoolFullPct: n}).Check() == nil {
			t.Errorf("%d passed for a percentage", n)
		}
	}
}
