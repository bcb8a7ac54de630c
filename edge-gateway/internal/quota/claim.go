package quota

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// ErrReplaced reports that a newer stream has the name.
var ErrReplaced = errors.New("session replaced: a newer stream has the same session name")

// Name is what a stream calls itself, and what ranks it among the streams of that name.
type Name struct {
	Text string
	// Client, which has no spaces, is the same in all of one client's attempts to connect. Empty
	// stands for a client that makes only this one.
	Client string
	// Age is how long after that client's first attempt this one was made.
	Age time.Duration
}

// Claim is a stream's hold on a name within its account. Units that are charged through it go back
// when it ends, on whichever gateway that is decided, and only then.
//
// Redis keeps each claim's units beside its gateway's sums. Whoever deletes the claim there takes
// that many off the sums in the same script, so they cannot be returned twice.
type Claim struct {
	id       int64
	key      key
	levels   []level
	rank     rank
	replaced func()

	// The rest is under the Counter's mu.
	units int64
	ended bool
	told  bool // Redis may have it.
}

// rank orders the claims to a name. exchange.lua has the same rule.
type rank struct {
	client string
	age    time.Duration
	// started is when the client made its first attempt, on its gateway's wall clock.
	started time.Time
	// first marks a client's first attempt while it is arriving. That is the newest, whatever the clocks say.
	first bool
}

// beats goes by the order in which attempts were made, and not by that in which they arrive. So an
// attempt that was held up cannot end its successor, nor a client that wakes up its replacement.
func (r rank) beats(holder rank) bool {
	if r.client == holder.client {
		return r.age >= holder.age
	}
	return r.first || !r.started.Before(holder.started)
}

// claims are a gateway's own, under the Counter's mu.
type claims struct {
	lastID int64
	byKey  map[key]*Claim
	byID   map[int64]*Claim
	// unsent are those that Redis has yet to hear of as they are now. An ended one is here only if
	// Redis may have it, so an outage does not make them pile up.
	unsent map[*Claim]struct{}
}

func newClaims() claims {
	return claims{byKey: map[key]*Claim{}, byID: map[int64]*Claim{}, unsent: map[*Claim]struct{}{}}
}

// claimState is a claim as Redis is told it.
type claimState struct {
	id     int64
	key    key
	levels []level
	rank   rank
	units  int64
	ended  bool
}

// Claim takes a name from the account's stream that has it, on any gateway, whose units are free
// when it returns. If that stream is the newer one, it returns ErrReplaced instead. The caller puts
// the claim in the Account that it charges, and must Drop it.
//
// replaced is called at most once, if the claim loses the name. It must not block or use the Counter.
func (c *Counter) Claim(ctx context.Context, account Account, name Name, replaced func()) (*Claim, error) {
	claim := &Claim{
		// The lengths keep every account's names apart from every other's.
		key:      key(fmt.Sprintf("%d:%s:%d:%s:%s", len(account.Token), account.Token, len(account.Subject), account.Subject, name.Text)),
		levels:   account.levels(Limits{}),
		rank:     rank{client: cmp.Or(name.Client, rand.Text()), age: name.Age, started: time.Now().Round(0).Add(-name.Age), first: name.Age == 0},
		replaced: replaced,
	}
	if !c.takeName(claim) || c.submit(ctx, &request{kind: announce, claim: claim}, true).replaced {
		return nil, ErrReplaced
	}
	return claim, nil
}

// takeName settles a claim among this gateway's own.
func (c *Counter) takeName(claim *Claim) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if holder := c.claims.byKey[claim.key]; holder != nil {
		if !claim.rank.beats(holder.rank) {
			return false
		}
		c.replaceLocked(holder)
	}
	// After an outage, Redis may hear of later clients before it hears of this one.
	claim.rank.first = claim.rank.first && c.shared
	c.claims.lastID++
	claim.id = c.claims.lastID
	c.claims.byKey[claim.key], c.claims.byID[claim.id] = claim, claim
	c.changedLocked(claim)
	return true
}

// Drop gives up a claim, if it still stands. Redis hears of that with the next renewal.
func (c *Counter) Drop(claim *Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !claim.ended {
		c.endLocked(claim)
	}
}

// loseLocked ends a claim that Redis says has lost its name, if it still stands.
func (c *Counter) loseLocked(id int64) {
	if claim := c.claims.byID[id]; claim != nil {
		// Redis has deleted it. Only a new copy can have put it back, and that leaves it unsent.
		_, claim.told = c.claims.unsent[claim]
		c.replaceLocked(claim)
	}
}

func (c *Counter) replaceLocked(claim *Claim) {
	c.endLocked(claim)
	claim.replaced()
}

func (c *Counter) endLocked(claim *Claim) {
	c.held.add(claim.levels, -claim.units)
	claim.units, claim.ended = 0, true
	delete(c.claims.byKey, claim.key)
	delete(c.claims.byID, claim.id)
	delete(c.claims.unsent, claim)
	if claim.told {
		c.changedLocked(claim)
	}
}

func (c *Counter) changedLocked(claim *Claim) {
	if c.store != nil {
		c.claims.unsent[claim] = struct{}{}
	}
}

// tell returns the claim as Redis is about to be told it.
func (c *Claim) tell() claimState {
	state := claimState{id: c.id, key: c.key, levels: c.levels, rank: c.rank, units: c.units, ended: c.ended}
	c.told, c.rank.first = true, false
	return state
}

// takeUnsent takes first the claims that the batch's answers depend on.
func (cs *claims) takeUnsent(batch []*request) (states []claimState) {
	take := func(claim *Claim) {
		if _, ok := cs.unsent[claim]; ok {
			states = append(states, claim.tell())
			delete(cs.unsent, claim)
		}
	}
	for _, req := range batch {
		take(req.claim)
	}
	for claim := range cs.unsent {
		if len(states) >= maxBatch {
			break
		}
		take(claim)
	}
	return states
}

// takeAll returns the claims for a new copy. They stay unsent, since writing a copy does not look
// for other gateways' claims to the same names.
func (cs *claims) takeAll() []claimState {
	clear(cs.unsent)
	states := make([]claimState, 0, len(cs.byID))
	for _, claim := range cs.byID {
		states = append(states, claim.tell())
		cs.unsent[claim] = struct{}{}
	}
	return states
}
