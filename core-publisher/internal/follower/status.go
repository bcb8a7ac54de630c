package follower

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/health"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// minVersion is Core 28.0, the first with JSON-RPC 2.0.
const minVersion = 280000

func versionName(version int) string { return fmt.Sprintf("%d.%d", version/10000, version/100%100) }

// meet checks that Core can be followed, and chooses the tip to start from.
func (f *Follower) meet(ctx context.Context) error {
	published, found, err := f.cfg.Journal.Tip()
	if err != nil {
		return corerpc.Refuse("journal: %v", err)
	}
	if f.startup.hadPeers, err = f.cfg.Journal.HadPeers(); err != nil {
		return corerpc.Refuse("journal: %v", err)
	}
	status, err := f.readStatus(ctx)
	if err != nil {
		return err
	}
	if _, err = f.live.TxIndex(ctx); err != nil { // so that a whitelist that lacks the call is noticed now
		return err
	}
	if !found {
		f.tip = status.Tip()
		return f.syncing(status) // or the whole chain would be streamed
	}
	if f.tip = published; status.Chain.Blocks <= published.Height {
		return nil // Run waits for it, if need be, where /readyz can say so
	}
	_, fork, err := f.divergence(ctx, status.Tip())
	if err == nil && fork.Height+1 < status.Chain.PruneHeight {
		return corerpc.Refuse("the blocks after height %d were never published, and Core has pruned those below %d: use a Core that has them, or a new data folder",
			fork.Height, status.Chain.PruneHeight)
	}
	return err
}

// syncing says so if Core is in its initial download. Only regtest is ever at rest on an old tip.
func (f *Follower) syncing(s *corerpc.Status) error {
	if s.Chain.Downloading && (s.Lacking() > 0 || f.cfg.Network != chain.Regtest) {
		return fmt.Errorf("syncing or reindexing: Core has %d blocks and %d headers", s.Chain.Blocks, s.Chain.Headers)
	}
	return nil
}

// readStatus checks Core each time, since another node may have taken its address.
func (f *Follower) readStatus(ctx context.Context) (*corerpc.Status, error) {
	s, err := f.live.Status(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.Network.Version < minVersion:
		return nil, corerpc.Refuse("this is Bitcoin Core %s, and satcast needs %d or later", versionName(s.Network.Version), minVersion/10000)
	case s.Chain.Name != f.cfg.Network.CoreName():
		return nil, corerpc.Refuse("the chain of this Core is %q, but --network and the data folder are %s", s.Chain.Name, f.cfg.Network)
	}
	f.status.Store(s)
	return s, nil
}

// divergence returns the published blocks that target's chain lacks, newest first, and the last that it has.
func (f *Follower) divergence(ctx context.Context, target chain.BlockRef) (stale []chain.BlockRef, fork chain.BlockRef, err error) {
	stale, fork, err = f.cfg.Journal.Branch(ctx, f.live.branch, f.tip.Hash, target)
	if !errors.Is(err, source.ErrNotFound) {
		return stale, fork, err
	}
	return nil, fork, corerpc.Refuse("block %s was published from this data folder, and Core knows neither it nor those before it: use a Core that does, or a new data folder", f.tip)
}

// Reading returns Core's state as last seen.
func (f *Follower) Reading() health.Reading {
	s := f.status.Load()
	return health.Reading{
		Height:       s.Chain.Blocks,
		MempoolBytes: s.Mempool.Usage, MempoolCap: s.Mempool.MaxUsage, MinFeeRate: int64(s.Mempool.MinFeeRate),
		PeersIn: s.Network.PeersIn, PeersOut: s.Network.PeersOut,
	}
}

// Oldest returns the height of the first block that Core had not pruned, when last seen.
func (f *Follower) Oldest() uint32 { return f.status.Load().Chain.PruneHeight }
