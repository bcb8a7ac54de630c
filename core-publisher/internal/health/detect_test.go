package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var start = time.Unix(1_800_000_000, 0)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

type rig struct {
	detectors
	told []*eventsv1.StatusEvent
}

func newRig(limits thresholds) *rig {
	r := &rig{}
	r.detectors = detectors{
		limits: limits, raisedBy: map[eventsv1.StatusKind]thresholds{}, height: 7, lastBlock: start, started: start,
		emit: func(e *eventsv1.StatusEvent) { r.told = append(r.told, e) },
	}
	return r
}

// want checks what has been told since the last call, each as "kind state severity key=value…".
func (r *rig) want(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, e := range r.told {
		words := []string{word(e.Kind), word(e.State), word(e.Severity)}
		for _, key := range slices.Sorted(maps.Keys(e.Details)) {
			words = append(words, key+"="+e.Details[key])
		}
		got = append(got, strings.Join(words, " "))
	}
	if r.told = nil; !slices.Equal(got, want) {
		t.Fatalf("told %q, want %q", got, want)
	}
}

func TestDiskLow(t *testing.T) {
	r := newRig(thresholds{diskFree: 1000})
	free := func(readings ...uint64) {
		for _, n := range readings {
			r.checkDisk(n)
		}
	}
	free(1000, 999, 1000, 998, 1499, 0)
	r.want(t, "disk_low raised critical free_bytes=999 threshold_bytes=1000")
	free(1500, 1499, 1000)
	r.want(t, "disk_low cleared critical clear_threshold_bytes=1500 free_bytes=1500 threshold_bytes=1000")

	free(900)
	r.told, r.limits.diskFree = nil, 950 // It is still breached, so the margin applies again.
	free(900, 960)
	r.want(t)
	r.limits.diskFree = 940
	free(960)
	r.want(t, "disk_low cleared critical free_bytes=960 threshold_bytes=940")
	free(0)
	r.told, r.limits.diskFree = nil, 0
	free(0, 0)
	r.want(t, "disk_low cleared critical reason=detector_disabled")
}

func TestMempoolCongested(t *testing.T) {
	r := newRig(thresholds{mempoolPct: 80})
	used := func(readings ...int64) {
		for _, n := range readings {
			r.checkMempool(Reading{MempoolBytes: n, MempoolCap: 1000, MinFeeRate: 100})
		}
	}
	used(799, 800, 799, 1000, 600)
	r.want(t, "mempool_congested raised warning bytes_cap=1000 bytes_used=800 mempoolminfee_sat_per_kvb=100 threshold_pct=80")
	used(599, 600, 799)
	r.want(t, "mempool_congested cleared warning bytes_cap=1000 bytes_used=599 threshold_pct=80")

	used(850)
	r.told, r.limits.mempoolPct = nil, 86
	used(850)
	r.want(t, "mempool_congested cleared warning bytes_cap=1000 bytes_used=850 threshold_pct=86")
	used(900)
	r.told = nil
	r.checkMempool(Reading{})
	r.want(t, "mempool_congested cleared warning reason=mempool_cap_zero")
}

func TestTipStall(t *testing.T) {
	r := newRig(thresholds{tipStall: time.Hour})
	r.checkTip(at(3599))
	r.want(t)
	r.checkTip(at(3600))
	r.checkTip(at(3615))
	r.want(t, "tip_stall raised critical seconds_since_block=3600 threshold_seconds=3600 tip_height=7")
	r.block(8, at(4000))
	r.block(9, at(4000))
	r.checkTip(at(7599))
	r.want(t, "tip_stall cleared critical height=8")

	r.checkTip(at(7600))
	r.told, r.limits.tipStall = nil, 2*time.Hour
	r.checkTip(at(7600))
	r.want(t, "tip_stall cleared critical seconds_since_block=3600 threshold_seconds=7200")
}

func TestPeerFloor(t *testing.T) {
	const raise = "peer_floor raised warning peers=%d peers_inbound=0 peers_outbound=%[1]d threshold=3"
	r := newRig(thresholds{peerFloor: 3})
	peers := func(n int, seconds ...int) {
		for _, s := range seconds {
			r.checkPeers(Reading{PeersOut: n}, at(s))
		}
	}
	peers(0, 0, 89, 90, 149) // The hold starts when the grace is over.
	r.want(t)
	peers(0, 150, 165)
	r.want(t, fmt.Sprintf(raise, 0))
	peers(3, 200, 259)
	peers(2, 260)
	peers(3, 261, 320)
	r.want(t)
	peers(3, 321, 400)
	r.want(t, "peer_floor cleared warning peers=3 peers_inbound=0 peers_outbound=3")

	r = newRig(thresholds{peerFloor: 3})
	peers(1, 0, 59) // A first peer ends the grace.
	r.want(t)
	peers(1, 60)
	r.want(t, fmt.Sprintf(raise, 1))
	r.limits.peerFloor = 1
	peers(1, 61)
	r.want(t, "peer_floor cleared warning peers=1 peers_inbound=0 peers_outbound=1")
}

func TestSingleOccurrences(t *testing.T) {
	r := newRig(thresholds{reorgDepth: 3})
	r.reorg(10, 8, 11)
	r.reorg(10, 7, 11)
	r.want(t, "deep_reorg edge critical depth=3 fork_height=7 from_height=10 threshold=3 to_height=11")
	r.limits.reorgDepth = 0
	r.reorg(100, 0, 101)
	r.caughtUp() // It did not start in a download.
	r.want(t)

	r.downloading = true
	r.block(10, start)
	r.caughtUp()
	r.block(11, start)
	r.caughtUp()
	r.want(t, "ibd_complete edge info height=10")
}

func TestDefaultsGoByNetwork(t *testing.T) {
	for network, want := range map[chain.Network]thresholds{
		chain.Mainnet: {tipStall: time.Hour, peerFloor: 3, reorgDepth: 3},
		chain.Signet:  {tipStall: time.Hour, peerFloor: 3, reorgDepth: 10},
		chain.Regtest: {},
	} {
		if got := new(Options).thresholds(network); got != want {
			t.Errorf("%s: got %+v, want %+v", network, got, want)
		}
	}
	off := Options{TipStallSeconds: new(uint64), PeerFloor: new(uint64), ReorgDepth: new(uint64)}
	if got := off.thresholds(chain.Mainnet); got != (thresholds{}) {
		t.Errorf("zeros gave %+v", got)
	}
}

func TestRaisesAndClearsAlternate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, now, small := newRig(thresholds{}), start, rapid.IntRange(0, 6)
		for range 200 {
			n := small.Draw(t, "n")
			now = now.Add(time.Duration(n) * 15 * time.Second)
			switch small.Draw(t, "action") {
			case 0:
				r.limits = thresholds{tipStall: time.Duration(n) * time.Minute, diskFree: uint64(n), mempoolPct: 15 * int64(n), peerFloor: n}
			case 1:
				r.block(r.height+1, now)
			default:
				reading := Reading{MempoolBytes: int64(n), MempoolCap: 6, PeersIn: n}
				r.checkTip(now)
				r.checkDisk(uint64(n))
				r.checkMempool(reading)
				r.checkPeers(reading, now)
				if uint64(n) < r.limits.diskFree && !r.stands(diskLow) {
					t.Fatalf("%d bytes free is not an alert under %+v", n, r.limits)
				}
			}
		}
		up := map[eventsv1.StatusKind]bool{}
		for _, e := range r.told {
			if up[e.Kind] == (e.State == raised) {
				t.Fatalf("%s was %s twice", word(e.Kind), word(e.State))
			}
			up[e.Kind] = e.State == raised
		}
	})
}
