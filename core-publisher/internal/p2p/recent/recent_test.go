package recent

import (
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
)

func TestTheLatestAreKeptAndTheOldestGo(t *testing.T) {
	s := Set{Size: 10}
	for i := range byte(100) {
		s.Add(chainhash.Hash{i})
		if i >= 20 && (!s.Has(chainhash.Hash{i - 9}) || s.Has(chainhash.Hash{i - 20})) {
			t.Fatalf("wrong after %d", i)
		}
	}
}
