package quota

import (
	"fmt"
	"strconv"
)

// maxUnits caps every quota, far above what memory could hold, so that sums stay exact in the
// floating-point numbers of Redis's Lua.
const maxUnits = 1 << 48

// Account is who is charged: a token, or one subject of a tenant and with it the tenant.
type Account struct {
	Token   string
	Subject string // Empty if there is none.
	Claim   *Claim // Nil for a stream without a name.
}

// Limit bounds one token or subject. The zero value bounds nothing.
type Limit struct {
	WatchQuota *uint64 // Units held at once; nil is unlimited.
	Rate       uint32  // Size of the bucket, and its refill each second; 0 is unlimited.
}

// Limits are an account's bounds. They come with each call, so a change applies at once.
type Limits struct {
	Token, Subject Limit
}

func (l Limits) hasQuota() bool { return l.Token.WatchQuota != nil || l.Subject.WatchQuota != nil }
func (l Limits) hasRate() bool  { return l.Token.Rate != 0 || l.Subject.Rate != 0 }

// ExceededError reports that units did not fit. It describes the subject if the subject's quota
// refused them, and otherwise the token.
type ExceededError struct {
	Held  uint64 // On all gateways, before the refused call.
	Quota uint64
}

func (e *ExceededError) Error() string {
	return fmt.Sprintf("watch quota exceeded: %d of %d units are held", e.Held, e.Quota)
}

// key names a token or a subject, in memory and in Redis.
type key string

// level is one of the one or two counts that a charge must fit.
type level struct {
	key   key
	quota int64
	rate  uint32
}

// levels returns the account's counts, the narrowest first.
func (a Account) levels(l Limits) []level {
	token := newLevel("t:"+a.Token, l.Token)
	if a.Subject == "" {
		return []level{token}
	}
	// The length keeps ("a", "b:c") apart from ("a:b", "c").
	return []level{newLevel("s:"+strconv.Itoa(len(a.Token))+":"+a.Token+":"+a.Subject, l.Subject), token}
}

func newLevel(name string, l Limit) level {
	quota := int64(maxUnits)
	if l.WatchQuota != nil {
		quota = capped(*l.WatchQuota, maxUnits)
	}
	return level{key: key(name), quota: quota, rate: l.Rate}
}

func capped(n, ceiling uint64) int64 {
	return int64(min(n, ceiling)) //nolint:gosec // Ceilings are near maxUnits.
}

func exceeded(held, quota int64) *ExceededError {
	return &ExceededError{Held: uint64(held), Quota: uint64(quota)} //nolint:gosec // Counts are never negative.
}
