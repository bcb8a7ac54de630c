package limit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Whoever takes memory must leave some free, in proportion to what it then holds. Alone, a subject can
// keep three quarters of the budget, and a tenant's subjects together eight ninths.
const (
	subjectRatio = 3
	tenantRatio  = 8
	// What is borrowed may go further, so that a client which can keep no more can still send the message
	// that frees some. What is kept may go further again beside that, so that the messages that wait
	// leave room to apply the first.
	borrowFactor, beyondBorrowedFactor = 2, 4

	// The last sixteenth is only for subjects that hold little, however many others there are.
	reserveDivisor = 16
	smallHolding   = 1 << 20

	// budgetPatience is how long Wait does.
	budgetPatience = 20 * time.Second
)

// ErrBorrowed is wrapped by a Keep that may work once borrowed memory has been returned.
var ErrBorrowed = errors.New("messages are taking the memory")

// Budget is the memory that all of a process's clients may make it hold, in bytes. It is safe for
// concurrent use, and so are its accounts.
type Budget struct {
	size int64
	full *Complaint

	mu       sync.Mutex
	all      holding
	tenants  map[string]*holding
	subjects map[Owner]*holding
	freed    chan struct{} // closed when memory is given back; nil while nobody waits
}

type holding struct {
	kept, borrowed int64
	accounts       int
}

func kept(h *holding) int64  { return h.kept }
func total(h *holding) int64 { return h.kept + h.borrowed }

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
	return total(&b.all)
}

// Account is what one client holds.
type Account struct {
	budget          *Budget
	owner           Owner
	own             holding
	tenant, subject *holding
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
func (a *Account) Keep(bytes int64) error {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !a.fits(bytes, kept, 1) {
		return b.full.Raise()
	}
	if !a.fits(bytes, total, beyondBorrowedFactor) {
		return fmt.Errorf("%w: %w", b.full.Raise(), ErrBorrowed)
	}
	a.add(bytes, 0)
	return nil
}

// Free gives back memory that was kept.
func (a *Account) Free(bytes int64) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.add(-bytes, 0)
}

// Borrow takes memory for something that passes, such as a message, or fails at once.
func (a *Account) Borrow(bytes int64) error {
	if a.tryBorrow(bytes) != nil {
		return a.budget.full.Raise()
	}
	return nil
}

// tryBorrow returns nil, or what to wait on before trying again.
func (a *Account) tryBorrow(bytes int64) (freed <-chan struct{}) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.fits(bytes, total, borrowFactor) {
		a.add(0, bytes)
		return nil
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

// Wait is Borrow, but waits for memory to be given back. It fails if that takes too long, or could not be enough.
func (a *Account) Wait(ctx context.Context, bytes int64) error {
	b, freed := a.budget, a.tryBorrow(bytes)
	if freed == nil {
		return nil
	}
	if bytes > (b.size-bytes)*borrowFactor*subjectRatio {
		return b.full.Raise()
	}
	for timeout := time.After(budgetPatience); freed != nil; freed = a.tryBorrow(bytes) {
		select {
		case <-freed:
		case <-timeout:
			return b.full.Raise()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Return gives back memory that was borrowed.
func (a *Account) Return(bytes int64) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.add(0, -bytes)
}

// fits reports whether the account may take more, going by one measure of what is held.
func (a *Account) fits(bytes int64, held func(*holding) int64, factor int64) bool {
	b := a.budget
	free, subject, tenant := b.size-held(&b.all)-bytes, held(a.subject)+bytes, held(a.tenant)+bytes
	return bytes == 0 || subject <= free*factor*subjectRatio && tenant <= free*factor*tenantRatio &&
		(subject <= smallHolding || free >= b.size/reserveDivisor/factor)
}

func (a *Account) add(kept, borrowed int64) {
	if a.closed {
		return // its work is ending, and Close has settled for it
	}
	b := a.budget
	for _, h := range [...]*holding{&a.own, a.subject, a.tenant, &b.all} {
		h.kept, h.borrowed = h.kept+kept, h.borrowed+borrowed
	}
	if kept+borrowed < 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// Close gives back all that the account holds.
func (a *Account) Close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.close()
}

// CloseBut closes the account, and moves up to that much of what it held to a new one.
func (a *Account) CloseBut(bytes int64) *Account {
	b := a.budget
	rest := b.Open(a.owner)
	b.mu.Lock()
	defer b.mu.Unlock()
	rest.add(min(bytes, total(&a.own)), 0)
	a.close()
	return rest
}

func (a *Account) close() {
	if a.closed {
		return
	}
	a.add(-a.own.kept, -a.own.borrowed)
	a.closed = true
	leave(a.budget.tenants, a.owner.Tenant)
	leave(a.budget.subjects, a.owner)
}
