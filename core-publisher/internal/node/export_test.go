package node

// MaxRedoBytes is the size at which the redo log is emptied.
const MaxRedoBytes = maxRedoBytes

// BreakRedoLog makes the log's next write fail, as a dead disk would.
func (n *Node) BreakRedoLog() error { return n.redo.Close() }

// CoinCacheUse returns the share of its limit that btcd's cache of coins takes on regtest.
func (n *Node) CoinCacheUse() float64 {
	return float64(n.chain.CachedStateSize()) / (coinCacheBytes / regtestCacheShare)
}
