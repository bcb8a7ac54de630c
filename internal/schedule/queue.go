package schedule

import (
	"container/heap"
	"time"
)

// node is a tenant, a subject or a client in one lane, or a waiter, which is a leaf. The next waiter
// is found from the root, by taking at each level the child that has used the least time.
type node struct {
	parent *node
	used   time.Duration
	// waiting has the children with a waiter below them, and floor what the last that was served had used.
	waiting children
	floor   time.Duration
	// index is the node's place in its parent's waiting, from 1, and arrival breaks ties there.
	index   int
	arrival uint64
	waiter  interface{ grant() } // nil unless it is one
}

// lane hands out a number of places. It is guarded by Scheduler.mu.
type lane struct {
	root          node
	free, waiters int
	arrivals      uint64
}

// push adds a waiter, and serves it at once if a place is free.
func (l *lane) push(waiter *node) {
	l.waiters++
	for n := waiter; n.parent != nil && n.index == 0; n = n.parent {
		// Time that was not used cannot be saved up. A little of it puts a client that seldom works
		// ahead of all who never stop.
		n.used = max(n.used, n.parent.floor-quantum)
		l.arrivals++
		n.arrival = l.arrivals
		heap.Push(&n.parent.waiting, n)
	}
	l.serve()
}

// release gives a place back.
func (l *lane) release() {
	l.free++
	l.serve()
}

func (l *lane) serve() {
	for ; l.free > 0 && len(l.root.waiting) > 0; l.free-- {
		n := l.first()
		l.withdraw(n)
		n.waiter.grant()
	}
}

// first returns the waiter that is to be served next. There must be one.
func (l *lane) first() *node {
	n := &l.root
	for ; n.waiter == nil; n = n.waiting[0] {
		n.floor = max(n.floor, n.waiting[0].used)
	}
	return n
}

// withdraw takes a waiter out of the line.
func (l *lane) withdraw(waiter *node) {
	l.waiters--
	for n := waiter; n.parent != nil && len(n.waiting) == 0; n = n.parent {
		heap.Remove(&n.parent.waiting, n.index-1)
	}
}

// charge counts time against a client, its subject and its tenant.
func (n *node) charge(d time.Duration) {
	for ; n.parent != nil; n = n.parent {
		n.used += d
		if n.index > 0 {
			heap.Fix(&n.parent.waiting, n.index-1)
		}
	}
}

// children implements heap.Interface.
type children []*node

func (c children) Len() int { return len(c) }

func (c children) Less(i, j int) bool {
	return c[i].used < c[j].used || c[i].used == c[j].used && c[i].arrival < c[j].arrival
}

func (c children) Swap(i, j int) {
	c[i], c[j] = c[j], c[i]
	c[i].index, c[j].index = i+1, j+1
}

func (c *children) Push(x any) {
	*c = append(*c, x.(*node))
	x.(*node).index = len(*c)
}

func (c *children) Pop() any {
	last := len(*c) - 1
	n := (*c)[last]
	(*c)[last], *c, n.index = nil, (*c)[:last], 0
	return n
}
