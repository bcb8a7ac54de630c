package bus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// patience is how long the server in use may be silent, or out of sync, before it is left.
	patience = 2500 * time.Millisecond
	// lagPatience is how long a publisher may lack work that another has. Nodes get each block at different times.
	lagPatience = 10 * time.Second
	// steadyTime is how long another server must be preferred before one that works is left for it.
	// Roles do not see a change at quite the same moment.
	steadyTime = 1500 * time.Millisecond
)

// none is the choice before any server has been usable.
const none = -1

// grade is how well a server could serve.
type grade int

const (
	unusable grade = iota
	// An impaired server's log is true as far as it goes, so it is better than none.
	impaired
	sound
)

// choice is the rule by which a role picks one of its servers. It has no clock, and is not safe for concurrent use.
//
// A gateway hears only the shards on its own server, so a region's roles must end up together. They do without
// talking to each other: of the best servers, each takes the publisher that has been in use the longest, and among
// relays or unused publishers the first on its list. One that was left has lost that rank, so nobody goes back to it.
type choice struct {
	servers []*sighting
	// A relay has nobody to agree with, and so never leaves a server that is as good as any.
	relay   bool
	current int
	network string // that of the first choice
	told    told

	favourite     int
	favouredSince awake.Time
}

// told is how far clients may have been taken. No other run is joined short of that.
type told struct {
	run    record.Instance
	height uint32
	work   float64
}

// sighting is what is known of a server.
type sighting struct {
	name    string
	reply   *clusterv1.SurveyReply // the last; nil before the first
	asked   bool                   // whether any survey has ended
	failure error                  // of the last survey
	heard   awake.Time
	// synced is when it was last seen in sync; nil if it never was.
	synced *awake.Time
	// owed is the most work that any had at owedSince, which is when this one last had all that it owed.
	owed      float64
	owedSince awake.Time
}

func newChoice(names []string, relay bool) *choice {
	c := &choice{relay: relay, current: none, favourite: none}
	for _, name := range names {
		c.servers = append(c.servers, &sighting{name: name, failure: errors.New("it has not answered yet")})
	}
	return c
}

// hear notes the end of a survey.
func (c *choice) hear(i int, reply *clusterv1.SurveyReply, err error, now awake.Time) {
	s := c.servers[i]
	if s.asked, s.failure = true, err; err != nil {
		return
	}
	s.reply, s.heard = reply, now
	if reply.Unsynced == "" {
		s.synced = &now
	}
	if record.Instance(reply.InstanceId) == c.told.run {
		c.told.work = reply.Work
	}
}

// read notes how far the role has read.
func (c *choice) read(run record.Instance, height uint32) { c.told.run, c.told.height = run, height }

// admit says why the role may not join a run at a height, or returns nil.
func (c *choice) admit(run record.Instance, height uint32, now awake.Time) error {
	if run == c.told.run {
		return nil
	} else if err := c.ready(now); err != nil {
		return err
	}
	if s := c.servers[c.current]; run != record.Instance(s.reply.InstanceId) || height < c.told.height {
		return fmt.Errorf("moving to %s", s.name)
	}
	return nil
}

// ready says what is wrong with each server, unless the one in use will do.
func (c *choice) ready(now awake.Time) error {
	if c.current != none {
		if grade, _ := c.grade(c.current, now); grade > unusable {
			return nil
		}
	}
	text := "no server can be used"
	for i, s := range c.servers {
		if _, why := c.grade(i, now); why != "" {
			text += fmt.Sprintf("; %s: %s", s.name, why)
		}
	}
	return errors.New(text)
}

// grade also says why a server is not sound. Only the one in use is given time to recover.
func (c *choice) grade(i int, now awake.Time) (_ grade, why string) {
	s, inUse := c.servers[i], i == c.current
	silent := s.reply == nil || now.Sub(s.heard) > patience
	switch r := s.reply; {
	case s.failure != nil && (silent || !inUse):
		return unusable, s.failure.Error()
	case silent:
		return unusable, "it does not answer"
	case c.misfit(i) != nil:
		return unusable, c.misfit(i).Error()
	case r.Stopped != "":
		return unusable, r.Stopped
	case record.Instance(r.InstanceId) != c.told.run && (r.Tip.GetHeight() < c.told.height || r.Work < c.told.work):
		return unusable, fmt.Sprintf("it is behind what clients were told: at height %d, against %d", r.Tip.GetHeight(), c.told.height)
	case r.Unsynced != "" && (!inUse || s.synced == nil || now.Sub(*s.synced) > patience):
		return impaired, "not in sync: " + r.Unsynced
	case r.Work < s.owed && now.Sub(s.owedSince) > lagPatience:
		return impaired, "another publisher has a chain with more work"
	}
	return sound, ""
}

// misfit says why a server does not belong on the list, or returns nil.
func (c *choice) misfit(i int) error {
	s := c.servers[i]
	if s.reply == nil {
		return nil
	}
	if c.network != "" && s.reply.Network != "" && s.reply.Network != c.network {
		return fmt.Errorf("%s is on %s, and this role is on %s", s.name, s.reply.Network, c.network)
	}
	for j, other := range c.servers {
		switch {
		case j == i || other.reply == nil || other.failure != nil:
		case other.reply.ServerId == s.reply.ServerId && (j == c.current || j < i && i != c.current):
			return fmt.Errorf("%s and %s are the same server", other.name, s.name)
		case c.network == "" && other.reply.Network != s.reply.Network && other.reply.Network != "" && s.reply.Network != "":
			return fmt.Errorf("%s is on %s, and %s is on %s", s.name, s.reply.Network, other.name, other.reply.Network)
		}
	}
	return nil
}

// decide may change current. Its error refuses the whole list, which it does only before the first choice: later, one
// wrong server must not stop a role that has a right one.
func (c *choice) decide(now awake.Time) error {
	if c.current == none && c.awaitsAnswer(now) {
		return nil
	}
	c.noteLags(now)
	grades := make([]grade, len(c.servers))
	best := 0
	for i := range c.servers {
		if err := c.misfit(i); err != nil && c.current == none {
			return err
		}
		if grades[i], _ = c.grade(i, now); cmp.Or(cmp.Compare(grades[best], grades[i]), c.rank(i, best)) < 0 {
			best = i
		}
	}
	if best != c.favourite {
		c.favourite, c.favouredSince = best, now
	}
	if grades[best] > unusable && (c.current == none || grades[best] > grades[c.current] || !c.relay && now.Sub(c.favouredSince) >= steadyTime) {
		c.current, c.network = best, c.servers[best].reply.Network
	}
	return nil
}

// awaitsAnswer reports whether a first choice would overlook a server. A relay's links come up in the background,
// and for a moment even a connected one fails each survey, until the hub's subscriptions have arrived.
func (c *choice) awaitsAnswer(now awake.Time) bool {
	linking := c.relay && now < awake.Time(leafTimeout) // the clock starts with the surveys
	return slices.ContainsFunc(c.servers, func(s *sighting) bool { return !s.asked || linking && s.reply == nil })
}

// rank is negative if the first of two equally good servers is to be preferred.
func (c *choice) rank(i, j int) int {
	since := func(s *sighting) uint64 { return uint64(s.reply.GetUsedSinceUnixNs() - 1) } // an unused one comes last
	if slices.ContainsFunc(c.servers, func(s *sighting) bool { return s.reply.GetRelay() }) {
		return i - j
	}
	return cmp.Or(cmp.Compare(since(c.servers[i]), since(c.servers[j])), i-j)
}

// inSync returns the last answers of the servers that are there and in sync.
func (c *choice) inSync(now awake.Time) (replies []*clusterv1.SurveyReply) {
	for i, s := range c.servers {
		if s.failure == nil && now.Sub(s.heard) <= patience && s.reply.Unsynced+s.reply.Stopped == "" && c.misfit(i) == nil {
			replies = append(replies, s.reply)
		}
	}
	return replies
}

func (c *choice) noteLags(now awake.Time) {
	var most float64
	for _, r := range c.inSync(now) {
		most = max(most, r.Work)
	}
	for _, s := range c.servers {
		if s.owed = min(s.owed, most); s.reply.GetWork() >= s.owed {
			s.owed, s.owedSince = most, now
		}
	}
}

// disagree reports whether two servers that are in sync have different tips.
func (c *choice) disagree(now awake.Time) bool {
	replies := c.inSync(now)
	return slices.ContainsFunc(replies, func(r *clusterv1.SurveyReply) bool { return !bytes.Equal(r.Tip.GetHash(), replies[0].Tip.GetHash()) })
}
