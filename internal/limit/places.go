package limit

import (
	"container/list"
	"sync"
)

// Places caps how many of something there are at once, such as streams. One tenant may have them all
// while nobody else wants any. When all are taken, a newcomer takes the place of someone who has more: of
// the tenant with the most, or else of its own tenant's subject with the most.
type Places struct {
	max  int // 0 is no limit
	full *Complaint

	mu      sync.Mutex
	taken   int
	tenants map[string]*tenantPlaces
}

type tenantPlaces struct {
	taken    int
	subjects map[string]*list.List // of *Place, oldest first
}

// Place is one that has been taken.
type Place struct {
	places *Places
	owner  Owner
	evict  func(cause error)
	entry  *list.Element // nil once it is given up
}

// NewPlaces returns that many, or with 0 any number.
func NewPlaces(n int, full *Complaint) *Places {
	return &Places{max: n, full: full, tenants: map[string]*tenantPlaces{}}
}

// Check fails if all are taken. It is for those who will not get one anyway, and have no owner.
func (p *Places) Check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.max != 0 && p.taken >= p.max {
		return p.full.Raise()
	}
	return nil
}

// Take returns a place, which the caller must Release. If it goes to somebody else first, evict is called,
// and must make the holder give up what it stood for without blocking.
func (p *Places) Take(owner Owner, evict func(cause error)) (*Place, error) {
	if p.max == 0 {
		return nil, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken >= p.max {
		cause, victim := p.full.Raise(), p.victimFor(owner)
		if victim == nil {
			return nil, cause
		}
		p.remove(victim)
		victim.evict(cause)
	}
	t := p.tenants[owner.Tenant]
	if t == nil {
		t = &tenantPlaces{subjects: map[string]*list.List{}}
		p.tenants[owner.Tenant] = t
	}
	if t.subjects[owner.Subject] == nil {
		t.subjects[owner.Subject] = list.New()
	}
	place := &Place{places: p, owner: owner, evict: evict}
	place.entry = t.subjects[owner.Subject].PushBack(place)
	p.taken, t.taken = p.taken+1, t.taken+1
	return place, nil
}

// victimFor returns the newest place of one who has at least two more than the owner, so that the two
// cannot go on taking it from each other.
func (p *Places) victimFor(owner Owner) *Place {
	own := p.tenants[owner.Tenant]
	if own == nil {
		own = &tenantPlaces{}
	}
	richest, mustExceed := own, 1
	if places := own.subjects[owner.Subject]; places != nil {
		mustExceed += places.Len()
	}
	for _, t := range p.tenants {
		if t.taken > max(richest.taken, own.taken+1) {
			richest, mustExceed = t, 0
		}
	}
	var victim *Place
	for _, places := range richest.subjects {
		if places.Len() > mustExceed {
			victim, mustExceed = places.Back().Value.(*Place), places.Len()
		}
	}
	return victim
}

// Release frees the place, unless it has gone to somebody else. The place may be nil.
func (place *Place) Release() {
	if place != nil {
		place.places.mu.Lock()
		defer place.places.mu.Unlock()
		place.places.remove(place)
	}
}

func (p *Places) remove(place *Place) {
	if place.entry == nil {
		return
	}
	t, subject := p.tenants[place.owner.Tenant], place.owner.Subject
	t.subjects[subject].Remove(place.entry)
	p.taken, t.taken, place.entry = p.taken-1, t.taken-1, nil
	if t.subjects[subject].Len() == 0 {
		delete(t.subjects, subject)
	}
	if t.taken == 0 {
		delete(p.tenants, place.owner.Tenant)
	}
}
