package health

import (
	"errors"
	"math"
	"time"

	"github.com/satcast/satcast/internal/chain"
)

// Options are the flags, under satd's names. A threshold of 0 turns its detector off, and a nil
// one has the network's default.
type Options struct {
	TipStallSeconds *uint64 `name:"alerttipstallseconds" placeholder:"SECONDS" help:"Raise tip_stall after this long without a block (default: 3600; off on regtest). For each of these, 0 is off."`
	DiskFreeMB      uint64  `name:"alertdiskfreemb" default:"10240" placeholder:"MIB" help:"Raise disk_low under this much free space (default: ${default})."`
	MempoolFullPct  uint64  `name:"alertmempoolfullpct" default:"90" placeholder:"PERCENT" help:"Raise mempool_congested at this share of --maxmempool (default: ${default})."`
	PeerFloor       *uint64 `name:"alertpeerfloor" placeholder:"PEERS" help:"Raise peer_floor under this many peers (default: 3; off on regtest)."`
	ReorgDepth      *uint64 `name:"alertreorgdepth" placeholder:"BLOCKS" help:"Tell of a reorg at least this deep (default: 3; 10 on test networks; off on regtest)."`
	Notify          string  `name:"alertnotify" placeholder:"COMMAND" help:"A shell command to run for each alert. %s stands for the message."`
}

// Check refuses a threshold that could never be reached.
func (o *Options) Check() error {
	if o.MempoolFullPct > 100 {
		return errors.New("--alertmempoolfullpct must be at most 100")
	}
	return nil
}

// DiskFloor is the free bytes under which disk_low is raised.
func (o *Options) DiskFloor() uint64 {
	if o.DiskFreeMB > math.MaxUint64>>20 {
		return math.MaxUint64
	}
	return o.DiskFreeMB << 20
}

// thresholds are the options in force. One that is too large for its field is held at the largest
// value, which no reading reaches either.
type thresholds struct {
	tipStall   time.Duration
	diskFree   uint64 // bytes
	mempoolPct int64
	peerFloor  int
	reorgDepth uint32
}

func (o *Options) thresholds(network chain.Network) thresholds {
	t := thresholds{diskFree: o.DiskFloor(), mempoolPct: int64(o.MempoolFullPct)}
	if network != chain.Regtest {
		t.tipStall, t.peerFloor, t.reorgDepth = time.Hour, 3, 10
	}
	if network == chain.Mainnet {
		t.reorgDepth = 3
	}
	if o.TipStallSeconds != nil {
		t.tipStall = time.Duration(min(*o.TipStallSeconds, uint64(math.MaxInt64/time.Second))) * time.Second
	}
	if o.PeerFloor != nil {
		t.peerFloor = int(min(*o.PeerFloor, math.MaxInt))
	}
	if o.ReorgDepth != nil {
		t.reorgDepth = uint32(min(*o.ReorgDepth, math.MaxUint32))
	}
	return t
}
