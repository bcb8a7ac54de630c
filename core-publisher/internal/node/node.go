// Package node is the state of a Bitcoin node: btcd's chain, and a mempool that changes in
// Bitcoin Core's order. It is the publisher's source, and offers nothing that a crash could undo.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/node/redo"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

const (
	// btcd allocates its caches at once, and scans the coins' at each disconnected block.
	// Regtest has few coins and many reorgs, so its caches are smaller.
	coinCacheBytes    = 250 << 20
	signatureCacheLen = 100_000
	regtestCacheShare = 100

	expiryInterval = time.Minute
	// mempoolSyncInterval bounds the changes to the mempool that a power cut can lose.
	mempoolSyncInterval = time.Second
)

var errClosed = errors.New("the node is closed")

// Config is a node's options.
type Config struct {
	// Dir holds the node's files. The caller keeps other processes out of it.
	Dir             string
	Params          *chaincfg.Params
	Rules           Rules
	TxIndex         bool
	MaxMempoolBytes int64
	MempoolExpiry   time.Duration
	Log             *slog.Logger

	// AcceptNonStandard is --acceptnonstdtxn.
	AcceptNonStandard bool
}

// Node is an open node. It is safe for concurrent use.
type Node struct {
	cfg      Config
	clock    clock
	store    *store
	download *insync.Download
	chain    *blockchain.BlockChain // without mu, only HeaderByHash may be called

	// active is the chain as of the last durable change. Readers use it instead of btcd's, which
	// passes through states that nobody may see.
	active     atomic.Pointer[branch]
	enoughWork atomic.Bool // of active

	fetched atomic.Int32 // coins put in btcd's cache since trimCoins last checked it

	restored atomic.Bool // see MempoolRestored

	// damageLog keeps readers that retry from flooding the log.
	damageLog rate.Sometimes

	// stopped ends, with the cause, once the node takes no more changes.
	stopped context.Context
	stop    context.CancelCauseFunc

	// mu is the writer lock. It comes before the store's lock and the sink's.
	mu      sync.Mutex
	pool    *mempool.Pool
	saved   *mempool.File // holds the pool and the backlog, as of the last step
	backlog *mempool.Backlog
	sink    source.Sink
	redo    *redo.Log
	logged  int // blocks in redo
	moves   moves
	working branch // the chain within a change; otherwise the same as active
}

// Open loads or makes the chain, and repairs it after a crash. The caller must Close the node.
func Open(cfg Config) (*Node, error) {
	cfg.Params = ownParams(cfg.Params)
	n := &Node{cfg: cfg, sink: source.Discard{}, damageLog: rate.Sometimes{Interval: time.Minute}}
	n.moves.node = n
	btcdLogger.to.Store(cfg.Log)
	n.stopped, n.stop = context.WithCancelCause(context.Background())
	if err := n.open(); err != nil {
		n.stop(err)
		return nil, fmt.Errorf("the chain in %s: %w", cfg.Dir, errors.Join(n.explain(err), n.Close()))
	}
	return n, nil
}

func (n *Node) open() (err error) {
	if err := os.MkdirAll(n.cfg.Dir, 0o700); err != nil {
		return err
	}
	if err := claimSignet(n.cfg.Dir, n.cfg.Rules.Challenge); err != nil {
		return err
	}
	// The log comes first, so that a damaged one leaves the database as it is: opening that cuts
	// from its block files what only the log can then bring back.
	var logged [][]byte
	redoPath := filepath.Join(n.cfg.Dir, "redo.log")
	if n.redo, logged, err = redo.Open(redoPath, n.cfg.Log); err != nil {
		return err
	}
	if n.store, err = openStore(filepath.Join(n.cfg.Dir, "chain"), n.cfg.Params.Net); err != nil {
		return err
	}
	share := uint(1)
	if n.cfg.Params.PoWNoRetargeting {
		share = regtestCacheShare
	}
	signatures := txscript.NewSigCache(signatureCacheLen / share)
	n.pool = mempool.New(mempool.Config{
		Params: n.cfg.Params, MaxBytes: n.cfg.MaxMempoolBytes, Expiry: n.cfg.MempoolExpiry, Now: n.Now, SigCache: signatures,
		AcceptNonStandard: n.cfg.AcceptNonStandard,
	})
	n.chain, err = newChain(&blockchain.Config{
		DB:               n.store,
		UtxoCacheMaxSize: uint64(coinCacheBytes / share),
		ChainParams:      n.cfg.Params,
		TimeSource:       &n.clock,
		SigCache:         signatures,
		IndexManager:     &n.moves,
	})
	if err != nil {
		return err
	}
	if err := n.store.Update(n.createBuckets); err != nil {
		return err
	}
	for _, record := range logged {
		if err := n.replay(record); err != nil {
			return fmt.Errorf("replaying %s: %w", redoPath, err)
		}
	}
	if n.working, err = n.chain.HeightRange(0, n.chain.BestSnapshot().Height+1); err != nil {
		return err
	}
	if err := n.show(); err != nil {
		return err
	}
	if n.saved, n.backlog, err = mempool.OpenFile(filepath.Join(n.cfg.Dir, "mempool.dat"), n.cfg.Log); err != nil {
		return err
	}
	tip, err := n.BlockHeader(n.Tip().Hash)
	if err != nil {
		return err
	}
	n.download = insync.NewDownload(n.Tip().Height, tip.Timestamp, n.Now, n.HasMinimumWork)
	return n.catchUpIndex()
}

// Download says whether the node is in its initial block download.
func (n *Node) Download() *insync.Download { return n.download }

// Run expires old transactions and tends the mempool's file until ctx ends, or the node fails.
func (n *Node) Run(ctx context.Context) error {
	expiry, upkeep := time.Tick(expiryInterval), time.Tick(mempoolSyncInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-n.stopped.Done():
			return n.Ready()
		case <-expiry:
			n.expire()
		case <-upkeep:
			n.tendMempoolFile()
		}
	}
}

// Ready implements source.Source.
func (n *Node) Ready() error { return context.Cause(n.stopped) }

// Attach implements source.Source.
func (n *Node) Attach(sink source.Sink) source.Snapshot {
	n.mu.Lock()
	n.sink = sink
	tip, pool := n.Tip(), n.pool.Snapshot()
	n.mu.Unlock()
	return source.Snapshot{Tip: tip, Mempool: pool.Entered()}
}

// halt stops the node for a fault of its own, and returns that.
func (n *Node) halt(fault error) error {
	if fault != nil {
		n.stop(fmt.Errorf("the node has stopped: %w", n.explain(fault)))
	}
	return fault
}

// pace waits while the sink is behind.
func (n *Node) pace(ctx context.Context) error {
	n.mu.Lock()
	sink := n.sink
	n.mu.Unlock()
	return sink.Pace(ctx)
}

func (n *Node) offer(steps ...source.Step) {
	for _, step := range steps {
		if len(step) > 0 {
			n.download.Step(step)
			n.sink.Offer(step)
		}
	}
}

// Close writes the chain and the mempool to disk. It may be called again.
func (n *Node) Close() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// After a failure, btcd's memory may be ahead of the database and must not reach it.
	healthy := n.Ready() == nil
	n.stop(errClosed)
	if healthy {
		err = n.chain.FlushUtxoCache(blockchain.FlushRequired)
	}
	if n.store != nil {
		err = errors.Join(err, n.store.Close())
	}
	if n.redo == nil {
		return err
	}
	if healthy && err == nil {
		err = n.redo.Reset()
	}
	err = errors.Join(err, n.redo.Close())
	n.redo = nil
	if n.saved != nil {
		err = errors.Join(err, n.saved.Close())
	}
	return err
}
