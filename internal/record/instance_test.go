package record

import "testing"

func TestOnlyOurInstancesAreIssued(t *testing.T) {
	for n := range Instance(1000) {
		if i := NewInstance(); i == 0 || !i.Issued() {
			t.Fatalf("%d is not taken as ours", i)
		}
		if n.Issued() {
			t.Fatalf("%d, as a person would type it, is taken as ours", n)
		}
	}
}
