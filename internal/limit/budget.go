package limit

import (
	"context"
	"sync"
	"time"
)

// Whoever takes memory must leave some free, in proportion to what it then holds. So nobody can take it
// all, however many try, and one who needs little finds room. Alone, a subject can keep three quarters of
// the budget, and a tenant's subjects together eight ninths.
const (
	subjectRatio = 3
	tenantRatio  = 8
	// passingFactor lets a client that can keep no more still send the message that frees some.
	passingFactor = 2
	// budgetPatience is how long Wait does.
	budgetPatience = 20 * time.Second
)

// Budget is the memory that all of a process's clients may make it hold, in bytes. It is safe for
// concurrent use, and so are its accounts.
type Budget struct {
	size int64
	full *Complaint

	mu       sync.Mutex
	used     int64
	tenants  map[string]*holding
	subjects map[Owner]*holding
	freed    chan struct{} // closed when memory is released; nil while nobody waits
}

type holding struct {
	bytes    int64
	accounts int
}

// NewBudget returns one of that size.
func NewBudget(bytes int64, full *Complaint) *Budget {
	return &Budget{size: bytes, full: full, tenants: map[string]*holding{}, subjects: map[Owner]*holding{}}
}

// Size returns the whole budget.
func (b *Budget) Size() int64 { return b.size }

// Used returns how much of it is held.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// Account is what one client holds.
type Account struct {
	budget          *Budget
	owner           Owner
	tenant, subject *holding
	bytes           int64
	closed          bool
}

// Open returns an account, which the caller must Close. Clients without a token have nothing in common,
// so each of those is a tenant to itself.
func (b *Budget) Open(owner Owner) *Account {
	if owner == (Owner{}) {
		return &Account{budget: b, tenant: &holding{}, subject: &holding{}}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return &Account{budget: b, owner: owner, tenant: join(b.tenants, owner.Tenant), subject: join(b.subjects, owner)}
}

func join[K comparable](holdings map[K]*holding, key K) *holding {
	if holdings[key] == nil {
		holdings[key] = &holding{}
	}
	holdings[key].accounts++
	return holdings[key]
}

func leave[K comparable](holdings map[K]*holding, key K) {
	if h := holdings[key]; h != nil {
		h.accounts--
		if h.accounts == 0 {
			delete(holdings, key)
		}
	}
}

// Keep takes memory for something that lasts, such as watches, or fails at once.
func (a *Account) Keep(bytes int64) error { return a.try(bytes, 1) }

// Borrow takes memory for something that passes, or fails at once.
func (a *Account) Borrow(bytes int64) error { return a.try(bytes, passingFactor) }

func (a *Account) try(bytes, factor int64) error {
	a.budget.mu.Lock()
	ok := a.take(bytes, factor)
	a.budget.mu.Unlock()
	if !ok {
		return a.budget.full.Raise()
	}
	return nil
}

// Wait is Borrow, but waits for others to give memory back. It fails if that takes too long, or could
// not be enough.
func (a *Account) Wait(ctx context.Context, bytes int64) error {
	b := a.budget
	var timeout <-chan time.Time
	for {
		b.mu.Lock()
		if a.take(bytes, passingFactor) {
			b.mu.Unlock()
			return nil
		}
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		if !fits(bytes, b.size-bytes, passingFactor*subjectRatio) {
			return b.full.Raise()
		}
		if timeout == nil {
			timeout = time.After(budgetPatience)
		}
		select {
		case <-freed:
		case <-timeout:
			return b.full.Raise()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func fits(held, free, ratio int64) bool { return free >= 0 && held <= free*ratio }

func (a *Account) take(bytes, factor int64) bool {
	free := a.budget.size - a.budget.used - bytes
	if bytes > 0 && (!fits(a.subject.bytes+bytes, free, factor*subjectRatio) || !fits(a.tenant.bytes+bytes, free, factor*tenantRatio)) {
		return false
	}
	a.add(bytes)
	return true
}

func (a *Account) add(bytes int64) {
	if a.closed {
		return // its work is ending, and Close has settled for it
	}
	b := a.budget
	a.bytes, a.subject.bytes, a.tenant.bytes, b.used = a.bytes+bytes, a.subject.bytes+bytes, a.tenant.bytes+bytes, b.used+bytes
	if bytes < 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// Release gives memory back.
func (a *Account) Release(bytes int64) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.add(-bytes)
}

// Close gives back all that the account holds.
func (a *Account) Close() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.add(-a.bytes)
	a.closed = true
	leave(b.tenants, a.owner.Tenant)
	leave(b.subjects, a.owner)
}
