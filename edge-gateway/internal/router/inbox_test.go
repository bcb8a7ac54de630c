package router

import (
	"slices"
	"testing"
)

func TestInboxMergesWhatShardsSay(t *testing.T) {
	var in inbox
	in.add(9, []uint32{4})
	in.add(5, []uint32{7, 2})
	in.add(5, []uint32{2, 1})
	if seq, txs := in.first(0); seq != 5 || !slices.Equal(txs, []uint32{1, 2, 7}) {
		t.Errorf("first is %d: %v", seq, txs)
	}
	if seq, _ := in.first(5); seq != 9 {
		t.Errorf("next is %d", seq)
	}
	if _, txs := in.first(9); txs != nil || in.size != 0 || in.takeLoss() != 0 {
		t.Errorf("left %+v", in)
	}
}

func TestFullInboxReportsWhatItDrops(t *testing.T) {
	var in inbox
	in.add(1, make([]uint32, maxHits/2))
	in.add(2, make([]uint32, maxHits/2))
	if seq, _ := in.first(0); seq != 2 || in.takeLoss() != 1 {
		t.Errorf("the first hit is at %d, and the loss is not reported", seq)
	}
}
