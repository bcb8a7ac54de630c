package mempool

import (
	"math"
	"time"
)

const floorHalfLife = 12 * time.Hour

// floor is Core's rolling minimum fee. Without it, what a full pool has just evicted could be sent
// again, and each sender could take another's place for no more money.
type floor struct {
	rate float64 // satoshis per 1,000 virtual bytes
	// decayedAt is zero from an eviction until the next block, since only a block makes room.
	decayedAt time.Time
}

// MinFeeRate returns what a newcomer must pay now, in satoshis per 1,000 virtual bytes.
func (p *Pool) MinFeeRate() int64 {
	f := &p.floor
	if now := p.cfg.Now(); !f.decayedAt.IsZero() && now.After(f.decayedAt) {
		halfLife := floorHalfLife
		switch {
		case p.stats.Usage < p.cfg.MaxBytes/4:
			halfLife /= 4
		case p.stats.Usage < p.cfg.MaxBytes/2:
			halfLife /= 2
		}
		f.rate /= math.Exp2(float64(now.Sub(f.decayedAt)) / float64(halfLife))
		f.decayedAt = now
	}
	return max(MinFeeRate, int64(math.Round(f.rate)))
}

// raiseFloor puts the floor above the rate of an evicted family. The zero feeRate is no eviction.
func (p *Pool) raiseFloor(evicted feeRate) {
	if evicted.size == 0 {
		return
	}
	if rate := evicted.fee*1000/evicted.size + MinFeeRate; rate > p.MinFeeRate() {
		p.floor = floor{rate: float64(rate)}
	}
}

// releaseFloor lets the floor decay, from the first block after it rose.
func (p *Pool) releaseFloor() {
	if p.floor.decayedAt.IsZero() {
		p.floor.decayedAt = p.cfg.Now()
	}
}

// checkFloor counts the newcomers' fees together.
func (p *Pool) checkFloor(entering []*Entry) error {
	rate, rule := p.MinFeeRate(), "mempool min fee not met"
	if rate == MinFeeRate {
		rule = "min relay fee not met"
	}
	if paid := totalRate(entering); paid.compare(feeRate{rate, 1000}) < 0 {
		return blame(entering[len(entering)-1].Tx.ID, refuse(LowFee, "%s, %d < %d", rule, paid.fee, feeAt(rate, paid.size)))
	}
	return nil
}
