package matcher

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const roomy = 1 << 20

func add(watcher, after uint64, txs ...int) *clusterv1.KeyChange {
	return &clusterv1.KeyChange{Watcher: watcher, AfterSeq: after, Added: keys(txs...)}
}

func remove(watcher uint64, txs ...int) *clusterv1.KeyChange {
	return &clusterv1.KeyChange{Watcher: watcher, Removed: keys(txs...)}
}

// want checks a gateway's new reports, with a hit written as watcher@seq[txs].
func (r *rig) want(gateway, want string) {
	r.t.Helper()
	var got []string
	for _, report := range r.take(gateway) {
		text := fmt.Sprintf("applied %d through %d", report.Applied, report.ThroughSeq)
		if report.Session == 0 {
			text = "no session"
		}
		for _, loss := range report.Losses {
			text += fmt.Sprintf(" %d lost through %d", loss.Watcher, loss.ThroughSeq)
		}
		for _, hits := range report.Hits {
			text += fmt.Sprintf(" %d@%d%v", hits.Watcher, hits.Seq, hits.Txs)
		}
		got = append(got, text)
	}
	if got := strings.Join(got, "; "); got != want {
		r.t.Fatalf("\n got %q\nwant %q", got, want)
	}
}

func TestRegistrationIsAnsweredFromItsOwnStart(t *testing.T) {
	r := newRig(t, roomy, []int{5}, []int{6, 5})
	r.Append(r.write(5).Keys())
	r.register("g", 1, 1, add(1, 2, 5), add(2, 6, 5))
	r.want("g", "applied 1 through 6 1@4[1] 1@6[0]")
	r.register("h", 1, 1, add(1, 4, 6), add(1, 0, 5), add(1, 4, 7))
	r.want("h", "applied 1 through 6 1@2[0] 1@4[0 1] 1@6[0]")
	r.want("g", "")
}

func TestRegistrationsApplyOnceAndInOrder(t *testing.T) {
	r := newRig(t, roomy)
	r.register("g", 1, 2, add(1, 0, 6))
	r.want("g", "no session")
	r.register("g", 1, 1, add(1, 0, 5))
	r.register("g", 1, 1, add(1, 0, 5))
	r.register("g", 1, 3, add(1, 0, 6))
	r.Append(r.write(5, 6).Keys())
	r.want("g", "applied 1 through 2 1@2[0]")
	r.register("g", 1, 2, remove(1, 5))
	r.Append(r.write(5, 6).Keys())
	r.want("g", "applied 2 through 4")
	r.register("g", 1, 0)
	r.want("g", "applied 2 through 4")
}

func TestAGatewayWithoutKeysIsNotToldOfEachRecord(t *testing.T) {
	r := newRig(t, roomy)
	r.register("g", 1, 1)
	r.want("g", "applied 1 through 0")
	r.Append(r.write(5).Keys())
	r.want("g", "")
	r.register("g", 1, 2, add(1, 0, 5))
	r.want("g", "applied 2 through 2 1@2[0]")
	r.Append(r.write(6).Keys())
	r.want("g", "applied 2 through 4")
}

func TestSharedFingerprintOutlivesOneRemoval(t *testing.T) {
	r := newRig(t, roomy)
	r.register("g", 1, 1, add(1, 0, 5, 5), remove(1, 5), remove(1, 6))
	r.Append(r.write(5).Keys())
	r.want("g", "applied 1 through 2 1@2[0]")
	r.register("g", 1, 2, remove(1, 5), add(2, 2, 6))
	r.Append(r.write(5, 6).Keys())
	r.want("g", "applied 2 through 4 2@4[1]")
}

func TestOnlyTheNewestEpochOfThisRunCounts(t *testing.T) {
	r := newRig(t, roomy)
	r.register("g", 1, 1, add(1, 0, 5))
	r.register("h", 1, 1, add(1, 0, 5))
	r.register("g", 2, 1, add(1, 0, 6))
	r.register("g", 1, 2, add(1, 0, 7))
	r.Register(&clusterv1.Registration{GatewayId: "g", Epoch: 3, InstanceId: run + 1, Number: 1}, r.now)
	r.Append(r.write(5, 6, 7).Keys())
	r.want("g", "applied 1 through 2 1@2[1]")
	r.want("h", "applied 1 through 2 1@2[0]")
}

func TestSilentGatewayIsForgottenAndToldSo(t *testing.T) {
	r := newRig(t, roomy)
	r.register("g", 1, 1, add(1, 0, 5))
	r.register("h", 1, 1, add(1, 0, 5))
	first := r.take("g")[0]
	r.take("h")
	r.now += awake.Time(bus.LinkLease)
	r.register("h", 1, 0)
	r.Expire(r.now + awake.Time(time.Second))
	r.Append(r.write(5).Keys())
	r.want("h", "applied 1 through 2 1@2[0]")
	r.register("g", 1, 0)
	r.want("g", "no session")
	r.register("g", 1, 1, add(1, 0, 5))
	if r.take("g")[0].Session == first.Session {
		t.Error("a rebuilt link passes for the old one")
	}
}

func TestUnreadableLogHoldsARegistrationBack(t *testing.T) {
	r := newRig(t, roomy, []int{5})
	r.failure = errors.New("no bus")
	r.register("g", 1, 1, add(1, 0, 5))
	r.want("g", "applied 0 through 2")
	r.failure = nil
	r.register("g", 1, 1, add(1, 0, 5))
	r.want("g", "applied 1 through 2 1@2[0]")
}

func TestFallingOffTheLogCostsOnlyThatWatcher(t *testing.T) {
	r := newRig(t, roomy, []int{5}, []int{6}, []int{7})
	r.oldest = 2
	r.register("g", 1, 1, add(1, 0, 5), add(2, 2, 6), add(3, 4, 7))
	r.want("g", "applied 1 through 6 1 lost through 2 2@4[0] 3@6[0]")
}

func TestFallingOutOfTheWindowIsALoss(t *testing.T) {
	r := newRig(t, 1)
	r.Append(r.write(5).Keys())
	r.Append(r.write(5).Keys())
	r.register("g", 1, 1, add(1, 0, 5))
	r.want("g", "applied 1 through 4 1 lost through 2 1@4[0]")
}

// The bus drops a larger message, and would drop it again after each new registration.
func TestLargeAnswersAreSplitAndClaimNothingEarly(t *testing.T) {
	const busLimit, watchers, firstID = 1 << 20, 70_000, 1 << 62
	for _, lose := range []bool{false, true} {
		r := newRig(t, roomy, []int{5})
		if lose {
			r.oldest = r.end()
		}
		var changes []*clusterv1.KeyChange
		for w := range uint64(watchers) {
			changes = append(changes, add(firstID+w, 0, 5))
		}
		r.register("g", 1, 1, changes...)
		reports, answers := r.take("g"), 0
		for i, report := range reports {
			answers += len(report.Hits) + len(report.Losses)
			if size := proto.Size(report); size > busLimit/2 || report.Number != uint64(i+1) || (report.Applied == 1) != (i == len(reports)-1) {
				t.Fatalf("report %d of %d has %d bytes, and applied %d", report.Number, len(reports), size, report.Applied)
			}
		}
		if answers != watchers {
			t.Errorf("%d answers for %d watchers", answers, watchers)
		}
	}
}
