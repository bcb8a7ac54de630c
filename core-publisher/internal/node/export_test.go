package node

// MaxRedoBytes is the size at which the redo log is emptied.
const MaxRedoBytes = maxRedoBytes

// BreakRedoLog makes the log's next write fail, as a dead disk would.
func (n *Node) BreakRedoLog() error { return n.redo.Close() }

// CoinCacheUse returns the share of its limit that btcd's cache of coins takes on regtest.
func (n *Node) CoinCacheUse() float64 {
	return float64(n.chain.CachedStateSize()) / (coinCacheBytes / regtestCacheShare)
}

// TendMempoolFile does what Run does every second.
func (n *Node) TendMempoolFile() { n.tendMempoolFile() }

// BreakMempoolFile makes the next write to the mempool's file fail.
func (n *Node) BreakMempoolFile() error { return n.saved.Close() }
