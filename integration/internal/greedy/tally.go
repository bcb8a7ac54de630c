package greedy

import (
	"errors"
	"maps"
	"syscall"
)

// maxCauses bounds a tally's kinds of setback. Any more are counted together.
const maxCauses = 8

// Tally is what one client has done.
type Tally struct {
	Name string
	// Acts counts the times that it got to misbehave. A refusal of its token is not one.
	Acts int
	// Held is how many connections, calls or rescans it is misbehaving on now.
	Held int
	// Stalled says that the laggard has queued its controls, and waits for Resume.
	Stalled bool
	// Setbacks counts its refusals and drops, by cause.
	Setbacks map[string]int
}

func (a *actor) update(change func(*Tally)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.tally)
}

func (a *actor) snapshot() Tally {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.tally
	t.Setbacks = maps.Clone(t.Setbacks)
	return t
}

func (a *actor) act() { a.update(func(t *Tally) { t.Acts++ }) }

// hold counts something as held until the result is called.
func (a *actor) hold() (release func()) {
	a.update(func(t *Tally) { t.Held++ })
	return func() { a.update(func(t *Tally) { t.Held-- }) }
}

func (a *actor) setback(err error) {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // without the ports, which differ each time
	}
	a.update(func(t *Tally) {
		cause := err.Error()
		if t.Setbacks[cause] == 0 && len(t.Setbacks) >= maxCauses {
			cause = "other causes"
		}
		t.Setbacks[cause]++
	})
}
