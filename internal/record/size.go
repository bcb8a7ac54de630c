package record

// Rough heap costs, for the caches and queues that are bounded in bytes.
const (
	txBytes   = 136
	coinBytes = 112
)

// HeapSize estimates the memory that the transaction takes, in bytes.
func (t *Tx) HeapSize() int {
	size := txBytes + len(t.Raw)
	for _, coins := range [][]Coin{t.Prevouts, t.Outputs} {
		for i := range coins {
			size += coinBytes + len(coins[i].Script)
		}
	}
	return size
}

// HeapSize adds up that of the transactions.
func HeapSize(txs []Tx) (size int) {
	for i := range txs {
		size += txs[i].HeapSize()
	}
	return size
}

// HeapSize estimates the memory that the record's transactions take, while all are decoded.
func (r *Record) HeapSize() (size int) {
	for i := range r.Txs {
		if tx := &r.Txs[i]; tx.whole != nil {
			size += tx.whole.HeapSize()
		} else {
			size += 2*len(tx.encoded) + txBytes + coinBytes*tx.coins
		}
	}
	return size
}
