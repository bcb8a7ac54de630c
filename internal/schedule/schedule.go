// Package schedule shares a process's processors among its clients, and keeps their work from crowding
// out the process's own: reading the bus, renewing leases and answering probes.
//
// Go's scheduler serves runnable goroutines in turn, so a thousand busy clients would get a thousand
// turns to the bus reader's one. Here their work waits in a line instead, and few are runnable at once.
// The line is fair among tenants, then among a tenant's subjects, and then among a subject's clients.
// There are two lanes:
//
//   - Jobs are short, and may block, as delivering events does. See Client.Go.
//   - Turns are for computing, such as deriving, scanning and searching. They get half of the processors. See Turn.
//
// Each goroutine has at most one place in a line, so the lines are as bounded as the goroutines.
package schedule

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/satcast/satcast/internal/limit"
)

const (
	// quantum is how long a job or a turn goes on before it lets others go first.
	quantum = time.Millisecond
	// chain is how long a goroutine goes on to further jobs. The bus reader may be waiting for its processor, and an
	// event passes through several such goroutines.
	chain = quantum / 4
	// maxJobCharge bounds what one quantum of a job counts for, since it may have been blocked.
	maxJobCharge = 10 * quantum
)

// Scheduler is safe for concurrent use.
type Scheduler struct {
	mu          sync.Mutex
	jobs, turns lane
	groups      map[groupKey]*group
	// debtors loses those that have paid whenever it has grown to sweepAt.
	debtors map[limit.Owner]*debts
	sweepAt int
}

// account is a tenant's, a subject's or a client's place in both lanes.
type account struct {
	jobs, turns node
}

// group is a tenant or a subject. It lasts as long as it has clients.
type group struct {
	account
	clients int
}

type groupKey struct {
	limit.Owner
	wholeTenant bool
}

// New returns a scheduler for that many processors.
func New(processors int) *Scheduler {
	return &Scheduler{jobs: lane{free: processors}, turns: lane{free: TurnsAtOnce(processors)}, groups: map[groupKey]*group{}, debtors: map[limit.Owner]*debts{}}
}

// TurnsAtOnce returns how many of that many processors may compute.
func TurnsAtOnce(processors int) int { return max(1, processors/2) }

// Client is one whose work is counted together, such as a stream.
type Client struct {
	scheduler *Scheduler
	owner     limit.Owner
	account
	debts    debts     // if it has no owner
	jobStart time.Time // the running job's own
	// These are for the job that has yet to start.
	job    func()
	waiter node
}

// Join returns a new client of an owner, which the caller must Close.
func (s *Scheduler) Join(owner limit.Owner) *Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	jobs, turns := &s.jobs.root, &s.turns.root
	for _, key := range groupsOf(owner) {
		g := s.groups[key]
		if g == nil {
			g = &group{account: account{jobs: node{parent: jobs}, turns: node{parent: turns}}}
			s.groups[key] = g
		}
		g.clients++
		jobs, turns = &g.jobs, &g.turns
	}
	return &Client{scheduler: s, owner: owner, account: account{jobs: node{parent: jobs}, turns: node{parent: turns}}}
}

func groupsOf(owner limit.Owner) [2]groupKey {
	return [2]groupKey{{limit.Owner{Tenant: owner.Tenant}, true}, {owner, false}}
}

// Close forgets the client. Work that it has in line is still done.
func (c *Client) Close() {
	s := c.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range groupsOf(c.owner) {
		s.groups[key].clients--
		if s.groups[key].clients == 0 {
			delete(s.groups, key)
		}
	}
}

// Go runs a job in another goroutine, when its time comes. The caller must wait for it, and a client
// has one job at a time. A job calls Requeue whenever it is Overdue, and EndJob last.
//
// A job holds its place only until it starts. So it may block, and Go's own line stays short.
func (c *Client) Go(job func()) {
	s := c.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	c.job, c.waiter = job, node{parent: &c.jobs, waiter: c}
	s.jobs.push(&c.waiter)
}

func (c *Client) grant() { go c.scheduler.work(c, c.job) }

// work runs a job, and then those that are next in line, until chain has passed. Most jobs are one small write,
// and a goroutine for each would add a tenth to that.
func (s *Scheduler) work(c *Client, job func()) {
	c.startJob()
	for began := c.jobStart; job != nil; job = s.nextJob(began) {
		job()
	}
}

func (s *Scheduler) nextJob(began time.Time) func() {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs.waiters == 0 || now.Sub(began) >= chain {
		return nil
	}
	w := s.jobs.first()
	c, ok := w.waiter.(*Client)
	if !ok { // it has a goroutine of its own
		return nil
	}
	s.jobs.withdraw(w)
	c.jobStart = now
	return c.job
}

func (c *Client) startJob() {
	runtime.Gosched() // whatever else is runnable goes first
	s := c.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs.release()
	c.jobStart = time.Now()
}

// EndJob is the last thing that a job does with its client, and comes before the next Go.
func (c *Client) EndJob() {
	elapsed := min(time.Since(c.jobStart), maxJobCharge)
	c.scheduler.mu.Lock()
	defer c.scheduler.mu.Unlock()
	c.jobs.charge(elapsed)
}

// Overdue reports whether the running job has had its quantum.
func (c *Client) Overdue() bool { return time.Since(c.jobStart) >= quantum }

// Requeue makes the running job wait for another quantum. It returns at once when ctx ends.
func (c *Client) Requeue(ctx context.Context) {
	c.EndJob()
	if c.scheduler.await(ctx, &c.scheduler.jobs, &c.jobs) == nil {
		c.startJob()
	}
}

// signal is a waiter that has a goroutine.
type signal chan struct{}

func (s signal) grant() { close(s) }

// await takes a place in a lane.
func (s *Scheduler) await(ctx context.Context, l *lane, client *node) error {
	granted := make(signal)
	waiter := &node{parent: client, waiter: granted}
	s.mu.Lock()
	l.push(waiter)
	s.mu.Unlock()
	select {
	case <-granted:
		if ctx.Err() == nil {
			return nil
		}
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter.index > 0 {
		l.withdraw(waiter)
	} else {
		l.release()
	}
	return ctx.Err()
}

// Waiting returns how many are in each line.
func (s *Scheduler) Waiting() (jobs, turns int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs.waiters, s.turns.waiters
}
