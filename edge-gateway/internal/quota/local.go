package quota

import (
	"math"
	"time"
)

// tally is a number of units for each key. A key at zero takes no room.
type tally map[key]int64

func (t tally) add(levels []level, units int64) {
	for _, l := range levels {
		if t[l.key] += units; t[l.key] == 0 {
			delete(t, l.key)
		}
	}
}

// refusal returns why more units would not fit, or nil if they would.
func (t tally) refusal(levels []level, more int64) *ExceededError {
	for _, l := range levels {
		if t[l.key]+more > l.quota {
			return exceeded(t[l.key], l.quota)
		}
	}
	return nil
}

// buckets are token buckets. Any bucket refills in a second, and a full one needs no record, so
// records are kept in two generations of a second each and the older is dropped whole.
type buckets struct {
	fresh, stale map[key]bucket
	rotated      time.Time
}

// bucket records what is missing, not what is left, so it stays meaningful when the rate changes.
type bucket struct {
	spent float64
	at    time.Time
}

func (b *buckets) rotate(now time.Time) {
	if now.Sub(b.rotated) >= time.Second {
		b.fresh, b.stale, b.rotated = map[key]bucket{}, b.fresh, now
	}
}

func (b *buckets) spent(l level, now time.Time) float64 {
	last, ok := b.fresh[l.key]
	if !ok {
		last = b.stale[l.key]
	}
	rate := float64(l.rate)
	return max(0, min(last.spent, rate)-now.Sub(last.at).Seconds()*rate)
}

// wait returns how long it is until every level has a token.
func (b *buckets) wait(levels []level, now time.Time) time.Duration {
	var seconds float64
	for _, l := range levels {
		if rate := float64(l.rate); rate > 0 {
			seconds = max(seconds, (b.spent(l, now)+1-rate)/rate)
		}
	}
	return time.Duration(math.Ceil(seconds * float64(time.Second)))
}

func (b *buckets) take(levels []level, now time.Time) {
	b.rotate(now)
	for _, l := range levels {
		if l.rate > 0 {
			b.fresh[l.key] = bucket{spent: b.spent(l, now) + 1, at: now}
		}
	}
}
