package node

// MaxRedoBytes is the size at which the redo log is emptied.
const MaxRedoBytes = maxRedoBytes

// BreakRedoLog makes the log's next write fail, as a dead disk would.
func (n *Node) BreakRedoLog() error { return n.redo.Close() }
