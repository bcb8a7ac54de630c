package source

// TxIndex is how a source's transaction index stands. The zero value is that of a source without one.
type TxIndex struct {
	On, Complete bool
	// Height is a block that an incomplete index has reached. Core brings it up to date every 30 s.
	Height uint32
}
