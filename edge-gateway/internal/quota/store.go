package quota

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// What Redis holds. Every key expires unless it is renewed, so nothing needs cleaning up.
const (
	// keyPrefix carries the format's version. The names below follow it, or endpoint.prefix.
	keyPrefix = "satcast:quota:v1:"
	// leasesKey is a sorted set of gateways, scored by the time of their last renewal.
	leasesKey = "leases"
	// heldPrefix and a gateway name a hash of its units by key. One expiry covers them all, which
	// is why a renewal costs the same however many there are. The field "serial" numbers the last
	// script applied, which exposes a copy that was lost or rolled back, and voids a late script.
	heldPrefix = "held:"
	// In that hash, holderField and a claim's key hold its id and rank, and unitsField and the key its units.
	holderField, unitsField = "n:", "u:"
	// replacedPrefix and a gateway name a set of its claims' ids, which other gateways have ended
	// since its last renewal.
	replacedPrefix = "replaced:"
	// ratePrefix and a key name a token bucket.
	ratePrefix = "rate:"
)

const (
	// timeout is how long Redis may stay silent, not counting pauses of this process.
	timeout = time.Second
	// lastWords is how long a renewal may still be on its way after its gateway died.
	lastWords = 100 * time.Millisecond
	// joinChunk is how many counts a rebuild writes in one round trip.
	joinChunk = 5000
)

var (
	//go:embed exchange.lua
	exchangeSource string
	//go:embed join.lua
	joinSource string

	errLeaseLost = errors.New("the lease ran out, or Redis lost data")
)

// The client library would print each failed dial to standard error, past the program's logger.
// The same errors are returned to the store and logged once.
func init() { logging.Disable() } //nolint:gochecknoinits // The library's logger is global and unguarded.

// redisTime is microseconds on Redis's clock, the only one that all gateways share.
type redisTime int64

// store is one gateway's lease and counts in Redis. It is not safe for concurrent use.
//
// It is an interface to keep the Redis client's types out of Counter: every package that can reach
// them takes seconds longer to compile.
type store interface {
	address() string
	joined() bool
	connect(ctx context.Context) error
	disconnect()
	join(ctx context.Context, held tally, claims []claimState) error
	exchange(ctx context.Context, changes tally, claims []claimState, batch []*request) (answers []answer, replaced []int64, err error)
	leave(ctx context.Context) error
	forbidden(ctx context.Context) ([]string, error)
	remedy(ctx context.Context, err error) string
}

type redisStore struct {
	endpoint       *endpoint
	prefix         string
	exchangeScript *redis.Script
	gateway        string
	lease          time.Duration

	client *redis.Client
	serial int64 // Of the last script sent.
}

// newStore returns nil if there is no URL.
func newStore(rawURL string, files TLSFiles) (store, error) {
	if rawURL == "" && files != (TLSFiles{}) {
		return nil, errors.New("--redis-tls-ca, --redis-tls-cert and --redis-tls-key need --redis")
	} else if rawURL == "" {
		return nil, nil
	}
	e, err := parseEndpoint(rawURL, files)
	if err != nil {
		return nil, err
	}
	return &redisStore{endpoint: e, prefix: e.prefix(), exchangeScript: redis.NewScript(exchangeSource), gateway: rand.Text(), lease: leaseTime}, nil
}

// address is the master's, or the URL's hosts while they name none.
func (s *redisStore) address() string {
	if s.client == nil {
		return strings.Join(s.endpoint.hosts, ",")
	}
	return s.client.Options().Addr
}

func (s *redisStore) heldKey() string { return s.prefix + heldPrefix + s.gateway }

// joined reports whether the store has ever tried to take its lease.
func (s *redisStore) joined() bool { return s.serial > 0 }

// connect starts with a new client, because one whose dials have failed backs off on its own.
func (s *redisStore) connect(ctx context.Context) (err error) {
	s.disconnect()
	s.client, err = s.endpoint.dial(ctx)
	return err
}

func (s *redisStore) disconnect() {
	if s.client != nil {
		_ = s.client.Close() // Nothing is in flight.
		s.client = nil
	}
}

// join takes the lease with the given counts and claims. They are written aside and swapped in whole, so
// other gateways never see a part of them.
func (s *redisStore) join(ctx context.Context, held tally, claims []claimState) error {
	s.serial++
	draft := s.heldKey() + ":" + strconv.FormatInt(s.serial, 10)
	var pairs []any
	for k, units := range held {
		pairs = append(pairs, string(k), units)
	}
	for _, claim := range claims {
		pairs = append(pairs, holderField+string(claim.key), claim.holder(), unitsField+string(claim.key), claim.units)
	}
	for fields := range slices.Chunk(pairs, 2*joinChunk) {
		if _, err := s.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			tx.HSet(ctx, draft, fields...)
			tx.PExpire(ctx, draft, s.lease)
			return nil
		}); err != nil {
			return err
		}
	}
	return s.client.Eval(ctx, joinSource, []string{s.prefix + leasesKey, s.heldKey(), draft},
		s.gateway, s.lease.Milliseconds(), s.serial, len(pairs)/2).Err()
}

// holder returns the value of the claim's holderField.
func (c claimState) holder() string {
	return fmt.Sprintf("%d %s %d %d", c.id, c.rank.client, c.rank.age.Milliseconds(), c.rank.started.UnixMicro())
}

func appendLevels(args []any, levels []level) []any {
	args = append(args, len(levels))
	for _, l := range levels {
		args = append(args, string(l.key), l.quota, l.rate)
	}
	return args
}

// The verdicts of exchange.lua. Each comes with two numbers.
const (
	granted = iota
	throttled
	refused
	undecided

	answerWidth = 3
)

// exchange renews the lease, applies the changes and the claims, and then decides each request in
// order. It also returns the ids of the claims that have lost their names, whose requests it has not applied.
func (s *redisStore) exchange(ctx context.Context, changes tally, claims []claimState, batch []*request) ([]answer, []int64, error) {
	s.serial++
	args := []any{s.gateway, s.lease.Milliseconds(), s.serial, s.prefix + heldPrefix, s.prefix + ratePrefix, lastWords.Microseconds(),
		s.prefix + replacedPrefix, holderField, unitsField, len(changes)}
	for k, units := range changes {
		args = append(args, string(k), units)
	}
	args = append(args, len(claims))
	for _, claim := range claims {
		args = appendLevels(append(args, string(claim.key), claim.holder(), claim.rank.first, claim.ended, claim.units), claim.levels)
	}
	for _, req := range batch {
		name, id := key(""), int64(0)
		if req.claim != nil {
			name, id = req.claim.key, req.claim.id
		}
		args = appendLevels(append(args, string(req.kind), req.units, int64(req.since), string(name), id), req.levels)
	}
	reply, err := s.exchangeScript.Run(ctx, s.client, []string{s.prefix + leasesKey, s.heldKey()}, args...).Int64Slice()
	switch {
	case errors.Is(err, redis.Nil):
		return nil, nil, errLeaseLost
	case err != nil:
		return nil, nil, err
	case len(reply) < answerWidth*len(batch):
		return nil, nil, fmt.Errorf("got %d numbers for %d requests", len(reply), len(batch))
	}

	reply, replaced := reply[:answerWidth*len(batch)], reply[answerWidth*len(batch):]
	answers := make([]answer, 0, len(batch))
	for numbers := range slices.Chunk(reply, answerWidth) {
		var a answer
		switch numbers[0] {
		case granted:
		case throttled:
			a.retryAfter = time.Duration(numbers[1]) * time.Microsecond
		case refused:
			a.refusal = exceeded(numbers[1], numbers[2])
		case undecided:
			a.undecided, a.since = true, redisTime(numbers[1])
		}
		answers = append(answers, a)
	}
	return answers, replaced, nil
}

func (s *redisStore) leave(ctx context.Context) error {
	_, err := s.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.ZRem(ctx, s.prefix+leasesKey, s.gateway)
		tx.Unlink(ctx, s.heldKey(), s.prefix+replacedPrefix+s.gateway)
		return nil
	})
	return err
}
