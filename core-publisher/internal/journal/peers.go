package journal

import bolt "go.etcd.io/bbolt"

var peersKey = []byte("peers") // present once the followed Core has been seen with a peer

// NotePeers durably stores that the followed Core has peers. Any goroutine may call it.
func (j *Journal) NotePeers() error {
	return j.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(peersKey, []byte{1}) })
}

// HadPeers reports whether any run has called NotePeers.
func (j *Journal) HadPeers() (had bool, err error) {
	err = j.db.View(func(tx *bolt.Tx) error {
		had = tx.Bucket(metaBucket).Get(peersKey) != nil
		return nil
	})
	return had, err
}
