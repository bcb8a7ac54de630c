package matcher

import (
	"fmt"
	"testing"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
)

// crowd returns n transactions from first on, which are all in one partition, as a client could arrange.
func crowd(first, n int) (txs []int) {
	for i := range n {
		txs = append(txs, (first+i)<<8)
	}
	return txs
}

func TestALargeLinkIsForgottenInStepsBetweenAnswers(t *testing.T) {
	const watches, step = 50_000, 1000
	for name, drop := range map[string]func(*rig){
		"its lease ends": func(r *rig) {
			r.now += awake.Time(2 * bus.LinkLease)
			r.register("other", 1, 0)
			r.Expire(r.now)
		},
		"a new epoch replaces it": func(r *rig) { r.register("large", 2, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, roomy)
			old := crowd(1, watches)
			r.register("large", 1, 1, add(1, 0, old...))
			r.register("other", 1, 1, add(1, 0, old[0]))
			r.take("large")
			r.take("other")
			dropped := r.links["large"]
			drop(r)

			held := watches
			for more := true; more; more = r.Forget(step) {
				now := r.Load().Keys
				if held-now > step {
					t.Fatalf("%d keys went in one step", held-now)
				}
				held = now
				r.Append(r.write(old[0], old[watches-1]).Keys())
				r.want("other", fmt.Sprintf("applied 1 through %d 1@%[1]d[0]", r.end()))
				for _, report := range r.take("large") {
					if report.Epoch == 1 || len(report.Hits) > 0 {
						t.Fatalf("the link is over, and was sent %v", report)
					}
				}
			}
			if keys := r.Load().Keys; keys != 1 || len(dropped.pending.Hits) > 0 {
				t.Errorf("%d keys are left, and %d hits were gathered for nobody", keys, len(dropped.pending.Hits))
			}
		})
	}
}

func TestDroppedKeysDoNotPileUpInAShardThatNeverRests(t *testing.T) {
	const watches, epochs = 2000, 30
	r := newRig(t, roomy)
	for epoch := range epochs {
		r.register("g", uint64(epoch+1), 1, add(1, 0, crowd(1+epoch*watches, watches)...))
	}
	if keys := r.Load().Keys; keys > epochs*watches/2 {
		t.Errorf("%d keys are held for %d watches", keys, watches)
	}
}
