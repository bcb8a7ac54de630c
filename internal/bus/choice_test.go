package bus

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// region is two publishers and some roles, on a clock of its own.
type region struct {
	*testing.T
	now        time.Duration
	publishers []*fakePublisher
	roles      []*fakeRole
}

type fakePublisher struct {
	*Post
	network, unsynced string
	run               uint64
	height            uint32
	dead, hung        bool
}

type fakeRole struct {
	*choice
	id      string
	cut     int // the publisher that it cannot reach, or none
	moves   int
	refusal error
}

func newRegion(t *testing.T, roles int) *region {
	r := &region{T: t}
	for run := range uint64(2) {
		r.publishers = append(r.publishers, &fakePublisher{Post: NewPost(), network: "regtest", run: run + 1, height: 100})
	}
	for range roles {
		r.addRole()
	}
	return r
}

func (r *region) addRole() *fakeRole {
	role := &fakeRole{choice: newChoice([]string{"a", "b"}, false), id: string(rune('0' + len(r.roles))), cut: none}
	r.roles = append(r.roles, role)
	return role
}

func (p *fakePublisher) restart() { p.Post, p.run, p.dead = NewPost(), p.run+2, false }

func (r *region) pass(d time.Duration) {
	for end := r.now + d; r.now < end; {
		for _, role := range r.roles {
			r.now += surveyInterval / time.Duration(len(r.roles))
			r.survey(role)
		}
	}
}

func (r *region) survey(role *fakeRole) {
	now := awake.Time(r.now)
	for i, p := range r.publishers {
		if p.dead || role.cut == i {
			role.hear(i, nil, errors.New("not connected"), now)
		} else if !p.hung {
			reply := &clusterv1.SurveyReply{
				ServerId: p.id, Network: p.network, InstanceId: p.run, Unsynced: p.unsynced,
				Tip: &clusterv1.BlockRef{Height: p.height}, Work: float64(p.height),
			}
			p.note(&clusterv1.SurveyRequest{RoleId: role.id, InUse: role.current == i}, reply, time.Unix(1, 0).Add(r.now))
			role.hear(i, reply, nil, now)
		}
	}
	was := role.current
	if role.refusal = role.decide(now); role.current != was && was != none {
		role.moves++
	}
	if role.current == none {
		return
	}
	if p := r.publishers[role.current]; !p.dead && !p.hung && role.cut != role.current && role.admit(record.Instance(p.run), p.height, now) == nil {
		if p.height < role.told.height {
			r.Fatalf("role %s went back from height %d to %d", role.id, role.told.height, p.height)
		}
		role.read(record.Instance(p.run), p.height)
	}
}

// expect checks that every role reads one publisher, and has moved that often.
func (r *region) expect(publisher, moves int) {
	r.Helper()
	for _, role := range r.roles {
		if role.current != publisher || role.moves != moves {
			r.Fatalf("at %s role %s is on %d after %d moves, want %d after %d", r.now, role.id, role.current, role.moves, publisher, moves)
		}
	}
}

func TestRolesLeaveAFailedPublisherAndDoNotGoBack(t *testing.T) {
	for name, c := range map[string]struct {
		fail, mend func(r *region, a, b *fakePublisher)
		stay       time.Duration
	}{
		"dead":        {func(_ *region, a, _ *fakePublisher) { a.dead = true }, func(_ *region, a, _ *fakePublisher) { a.restart() }, patience},
		"hung":        {func(_ *region, a, _ *fakePublisher) { a.hung = true }, func(_ *region, a, _ *fakePublisher) { a.hung = false }, patience},
		"out of sync": {func(_ *region, a, _ *fakePublisher) { a.unsynced = "why" }, func(_ *region, a, _ *fakePublisher) { a.unsynced = "" }, patience},
		"stuck":       {func(_ *region, _, b *fakePublisher) { b.height++ }, func(_ *region, a, _ *fakePublisher) { a.height++ }, lagPatience},
		"leaving":     {func(_ *region, a, _ *fakePublisher) { a.leaving = true }, func(_ *region, a, _ *fakePublisher) { a.restart() }, 0},
		"cut off": {
			func(r *region, _, _ *fakePublisher) { r.roles[0].cut, r.roles[1].cut = 0, 0 },
			func(r *region, _, _ *fakePublisher) { r.roles[0].cut, r.roles[1].cut = none, none }, patience,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRegion(t, 2)
			r.pass(time.Minute)
			c.fail(r, r.publishers[0], r.publishers[1])
			r.pass(c.stay - 3*surveyInterval)
			r.expect(0, 0)
			r.pass(5 * surveyInterval)
			r.expect(1, 1)
			c.mend(r, r.publishers[0], r.publishers[1])
			r.pass(time.Minute)
			r.expect(1, 1)
			r.addRole().moves = 1
			r.pass(time.Minute)
			r.expect(1, 1)
		})
	}
}

func TestRolesWaitForAStandbyThatIsBehind(t *testing.T) {
	r := newRegion(t, 2)
	a, b := r.publishers[0], r.publishers[1]
	r.pass(time.Second)
	a.height++
	r.pass(time.Second)
	a.dead = true
	r.pass(time.Minute)
	r.expect(0, 0)
	if err := r.roles[0].admit(record.Instance(b.run), b.height, awake.Time(r.now)); err == nil || !strings.Contains(err.Error(), "b: it is behind") {
		t.Errorf("got %v", err)
	}
	t.Log("nor do they join the same publisher with its chain lost")
	a.restart()
	a.height = 0
	r.pass(time.Minute)
	b.height++
	r.pass(time.Second)
	r.expect(1, 1)
}

func TestAPublisherThatIsAlwaysALittleLateIsKept(t *testing.T) {
	r := newRegion(t, 2)
	r.pass(time.Second)
	r.publishers[1].height++
	for range 20 {
		r.pass(lagPatience / 3)
		r.publishers[0].height++
		r.publishers[1].height++
	}
	r.expect(0, 0)
}

func TestARelayStaysWhereItIs(t *testing.T) {
	r := newRegion(t, 2)
	relay := r.roles[1]
	r.pass(time.Second)
	relay.relay, relay.cut = true, 0
	r.pass(time.Minute)
	relay.cut = none
	if r.pass(time.Minute); relay.current != 1 || r.roles[0].current != 0 {
		t.Errorf("the relay is on %d, and the other role on %d", relay.current, r.roles[0].current)
	}
}

func TestARelayGivesEachLinkTimeToComeUp(t *testing.T) {
	start := func(spoil func(a, b *fakePublisher)) (*region, *fakeRole) {
		r := newRegion(t, 1)
		spoil(r.publishers[0], r.publishers[1])
		role := r.roles[0]
		role.relay, role.cut = true, 0
		r.pass(leafTimeout / 2)
		r.expect(none, 0)
		return r, role
	}

	r, role := start(func(_, _ *fakePublisher) {})
	role.cut = none
	r.pass(surveyInterval)
	r.expect(0, 0)

	r, role = start(func(_, b *fakePublisher) { b.network = "signet" })
	role.cut = none
	if r.pass(surveyInterval); role.refusal == nil {
		t.Error("it took a list of two networks, since one link was late")
	}

	r, _ = start(func(a, _ *fakePublisher) { a.dead = true })
	r.pass(leafTimeout / 2)
	r.expect(1, 0)
}

func TestServersThatDoNotBelongTogether(t *testing.T) {
	for cause, spoil := range map[string]func(a, b *fakePublisher){
		"b is on signet":              func(_, b *fakePublisher) { b.network = "signet" },
		"a and b are the same server": func(a, b *fakePublisher) { b.Post = a.Post },
	} {
		r := newRegion(t, 1)
		r.pass(time.Second)
		spoil(r.publishers[0], r.publishers[1])
		running, starting := r.roles[0], r.addRole()
		if r.pass(time.Second); starting.refusal == nil || !strings.Contains(starting.refusal.Error(), cause) {
			t.Errorf("a role that starts got %v, want %q", starting.refusal, cause)
		}
		if grade, why := running.grade(1, awake.Time(r.now)); running.refusal != nil || grade != unusable || !strings.Contains(why, cause) {
			t.Errorf("a role that runs got %v, and says %q of the server", running.refusal, why)
		}
	}
}

// The survey checks that no role ever goes back in height.
func TestRolesEndUpTogetherAfterAnyFaults(t *testing.T) {
	for seed := range uint64(200) {
		r, random := newRegion(t, 3), rand.New(rand.NewPCG(seed, 0))
		for range 30 {
			switch p := r.publishers[random.IntN(2)]; random.IntN(7) {
			case 0:
				if p.dead = !p.dead; !p.dead {
					p.restart()
				}
			case 1:
				p.hung = !p.hung
			case 2:
				p.unsynced = []string{"", "why"}[random.IntN(2)]
			case 3:
				r.roles[random.IntN(3)].cut = random.IntN(3) - 1
			case 4:
				p.restart()
				p.height = 0
			default:
				p.height = max(r.publishers[0].height, r.publishers[1].height) + random.Uint32N(2)
			}
			r.pass(time.Duration(random.IntN(5000)) * time.Millisecond)
		}
		for _, p := range r.publishers {
			if p.hung, p.unsynced, p.height = false, "", 1000; p.dead {
				p.restart()
			}
		}
		for _, role := range r.roles {
			role.cut = none
		}
		r.pass(2 * patience)
		for _, role := range r.roles {
			role.moves = 0
		}
		r.pass(30 * time.Second)
		if r.expect(r.roles[0].current, 0); r.roles[0].told.height != 1000 {
			t.Fatalf("seed %d: the roles are at height %d", seed, r.roles[0].told.height)
		}
	}
}

func TestAPublisherThatWasPausedLosesItsRank(t *testing.T) {
	p, began := NewPost(), time.Unix(1, 0)
	since := func(after time.Duration) time.Duration {
		var reply clusterv1.SurveyReply
		p.note(&clusterv1.SurveyRequest{RoleId: "a", InUse: true}, &reply, began.Add(after))
		return time.Unix(0, reply.UsedSinceUnixNs).Sub(began)
	}
	// The last question had been waiting since before the role left.
	if got := []time.Duration{since(0), since(time.Second), since(time.Second + patience)}; got[1] != 0 || got[2] != time.Second+patience {
		t.Errorf("it was in use since %v", got)
	}
}
