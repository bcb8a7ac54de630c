package source

// TxIndex is how a source's transaction index stands. The zero value is that of a source without one.
type TxIndex struct {
	On, Complete bool
	// Height is the last block that an incomplete index has reached.
	Height uint32
}
