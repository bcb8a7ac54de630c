package tenant

import (
	"container/heap"
	"time"
)

// expiries is a heap of the sessions that will expire, the soonest first. It is under Registry.mu.
type expiries []*Session

// expiry is a session's place in it. It is zero for one that is not there.
type expiry struct {
	at    time.Time
	index int
}

// set moves a session to its new time, or takes it out if that is zero.
func (h *expiries) set(s *Session, at time.Time) {
	if !s.expiry.at.IsZero() {
		heap.Remove(h, s.expiry.index)
	}
	if s.expiry.at = at; !at.IsZero() {
		heap.Push(h, s)
	}
}

func (h expiries) Len() int           { return len(h) }
func (h expiries) Less(i, j int) bool { return h[i].expiry.at.Before(h[j].expiry.at) }

func (h expiries) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].expiry.index, h[j].expiry.index = i, j
}

func (h *expiries) Push(x any) {
	s := x.(*Session)
	s.expiry.index, *h = len(*h), append(*h, s)
}

func (h *expiries) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return s
}

// takeDue yields the open sessions whose time has come, and takes them out.
func (r *Registry) takeDue(now time.Time, yield func(*Session) bool) {
	for len(r.expiries) > 0 && !now.Before(r.expiries[0].expiry.at) {
		s := r.expiries[0]
		r.expiries.set(s, time.Time{})
		if _, open := r.sessions[s]; open && !yield(s) {
			return
		}
	}
}
