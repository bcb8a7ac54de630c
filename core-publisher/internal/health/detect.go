package health

import (
	"fmt"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// peerHold is how long the number of peers must stay on one side of the floor.
	peerHold = time.Minute
	// peerGrace is how long a starting node gets to find its first peer.
	peerGrace = 90 * time.Second
)

// Reading is what the detectors need to know of the node.
type Reading struct {
	Height uint32
	// A MempoolCap of 0 says that the source has no mempool.
	MempoolBytes, MempoolCap int64
	MinFeeRate               int64 // sat/kvB
	PeersIn, PeersOut        int
}

// detectors is the state machine: readings and blocks go in, and status events come out through
// emit. It has no clock, and is not safe for concurrent use.
//
// A condition clears only well away from the line at which it was raised, so that it does not
// flap. If its threshold has been moved meanwhile, not breaching the new one is enough.
type detectors struct {
	limits   thresholds
	emit     func(*eventsv1.StatusEvent)
	standing *record.Standing
	raisedBy map[eventsv1.StatusKind]thresholds

	downloading bool // the process began in the initial download, and has not told its end
	height      uint32
	lastBlock   time.Time // or the start

	started  time.Time
	hadPeer  bool
	fewPeers bool
	crossed  time.Time // when fewPeers last changed

	badTokenFiles map[string]time.Time // when each gateway last reported one
}

func (d *detectors) stands(kind eventsv1.StatusKind) bool {
	return slices.ContainsFunc(d.standing.Raised(), func(e *eventsv1.StatusEvent) bool { return e.Kind == kind })
}

func (d *detectors) tell(e *eventsv1.StatusEvent) {
	if d.standing = d.standing.After(e); e.State == raised {
		d.raisedBy[e.Kind] = d.limits
	}
	d.emit(e)
}

// off clears a condition that can no longer be judged, if unjudged says so.
func (d *detectors) off(kind eventsv1.StatusKind, unjudged bool, reason string) bool {
	if unjudged && d.stands(kind) {
		e := newStatus(kind, cleared, word(kind)+" is no longer checked", nil)
		e.Details["reason"] = reason
		d.tell(e)
	}
	return unjudged
}

const disabled = "detector_disabled"

// block notes a new tip.
func (d *detectors) block(height uint32, now time.Time) {
	d.height, d.lastBlock = height, now
	at := figures{"height": int64(height)}
	if d.stands(tipStall) {
		d.tell(newStatus(tipStall, cleared, fmt.Sprintf("block %d has ended the stall", height), at))
	}
}

// caughtUp notes that the source is in sync, and past its initial download.
func (d *detectors) caughtUp() {
	if d.downloading {
		d.downloading = false
		message := fmt.Sprintf("the initial block download is complete at height %d", d.height)
		d.tell(newStatus(ibdComplete, edge, message, figures{"height": int64(d.height)}))
	}
}

func (d *detectors) reorg(from, fork, to uint32) {
	if depth := from - fork; d.limits.reorgDepth > 0 && depth >= d.limits.reorgDepth {
		d.tell(newStatus(deepReorg, edge, fmt.Sprintf("a reorg has taken %d blocks off the chain, above height %d", depth, fork), figures{
			"depth": int64(depth), "from_height": int64(from), "to_height": int64(to), "fork_height": int64(fork),
			"threshold": int64(d.limits.reorgDepth),
		}))
	}
}

func (d *detectors) checkTip(now time.Time) {
	if d.off(tipStall, d.limits.tipStall == 0, disabled) {
		return
	}
	quiet := now.Sub(d.lastBlock).Truncate(time.Second)
	f := figures{"seconds_since_block": int64(quiet.Seconds()), "threshold_seconds": int64(d.limits.tipStall.Seconds())}
	switch stalled := quiet >= d.limits.tipStall; {
	case stalled && !d.stands(tipStall):
		f["tip_height"] = int64(d.height)
		d.tell(newStatus(tipStall, raised, fmt.Sprintf("no block for %s, since height %d", quiet, d.height), f))
	case !stalled && d.stands(tipStall):
		d.tell(newStatus(tipStall, cleared, fmt.Sprintf("%s without a block is within the new threshold", quiet), f))
	}
}

func (d *detectors) checkDisk(free uint64) {
	floor := d.limits.diskFree
	if d.off(diskLow, floor == 0, disabled) {
		return
	}
	f := figures{"free_bytes": free, "threshold_bytes": floor}
	message := fmt.Sprintf("the data folder has %d MiB free, and the floor is %d", free>>20, floor>>20)
	switch {
	case !d.stands(diskLow):
		if free < floor {
			d.tell(newStatus(diskLow, raised, message, f))
		}
	case free >= floor && d.raisedBy[diskLow].diskFree != floor:
		d.tell(newStatus(diskLow, cleared, message, f))
	case free >= floor && free-floor >= floor/2: // the sum could overflow
		f["clear_threshold_bytes"] = floor + floor/2
		d.tell(newStatus(diskLow, cleared, message, f))
	default:
		d.raisedBy[diskLow] = d.limits
	}
}

func (d *detectors) checkMempool(r Reading) {
	pct := d.limits.mempoolPct
	if d.off(mempoolCongested, pct == 0, disabled) || d.off(mempoolCongested, r.MempoolCap == 0, "mempool_cap_zero") {
		return
	}
	used, line := 100*r.MempoolBytes, pct*r.MempoolCap
	f := figures{"bytes_used": r.MempoolBytes, "bytes_cap": r.MempoolCap, "threshold_pct": pct}
	message := fmt.Sprintf("the mempool is %d%% full", used/r.MempoolCap)
	switch {
	case !d.stands(mempoolCongested):
		if used >= line {
			f["mempoolminfee_sat_per_kvb"] = r.MinFeeRate
			d.tell(newStatus(mempoolCongested, raised, message, f))
		}
	case 4*used < 3*line, used < line && d.raisedBy[mempoolCongested].mempoolPct != pct:
		d.tell(newStatus(mempoolCongested, cleared, message, f))
	default:
		d.raisedBy[mempoolCongested] = d.limits
	}
}

func (d *detectors) checkPeers(r Reading, now time.Time) {
	peers, floor := r.PeersIn+r.PeersOut, d.limits.peerFloor
	d.hadPeer = d.hadPeer || peers > 0
	few := peers < floor && (d.hadPeer || now.Sub(d.started) >= peerGrace)
	if few != d.fewPeers {
		d.fewPeers, d.crossed = few, now
	}
	if d.off(peerFloor, floor == 0, disabled) {
		return
	}
	f := figures{"peers": int64(peers), "peers_inbound": int64(r.PeersIn), "peers_outbound": int64(r.PeersOut)}
	message := fmt.Sprintf("the node has %d peers, and the floor is %d", peers, floor)
	switch held := now.Sub(d.crossed) >= peerHold; {
	case !d.stands(peerFloor):
		if few && held {
			f["threshold"] = int64(floor)
			d.tell(newStatus(peerFloor, raised, message, f))
		}
	case !few && (held || d.raisedBy[peerFloor].peerFloor != floor):
		d.tell(newStatus(peerFloor, cleared, message, f))
	default:
		d.raisedBy[peerFloor] = d.limits
	}
}
