package quota

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/satcast/satcast/internal/awake"
)

// What Redis holds. Every key expires unless it is renewed, so nothing needs cleaning up.
const (
	// keyPrefix carries the format's version.
	keyPrefix = "satcast:quota:v1:"
	// leasesKey is a sorted set of gateways, scored by the time of their last renewal.
	leasesKey = keyPrefix + "leases"
	// heldPrefix and a gateway name a hash of its units by key. One expiry covers them all, which
	// is why a renewal costs the same however many there are. The field "serial" numbers the last
	// script applied, which exposes a copy that was lost or rolled back, and voids a late script.
	heldPrefix = keyPrefix + "held:"
	// In that hash, holderField and a claim's key hold its id and rank, and unitsField and the key its units.
	holderField, unitsField = "n:", "u:"
	// replacedPrefix and a gateway name a set of its claims' ids, which other gateways have ended
	// since its last renewal.
	replacedPrefix = keyPrefix + "replaced:"
	// ratePrefix and a key name a token bucket.
	ratePrefix = keyPrefix + "rate:"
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
}

type redisStore struct {
	options        *redis.Options
	exchangeScript *redis.Script
	gateway        string
	lease          time.Duration

	client *redis.Client
	serial int64 // Of the last script sent.
}

func newStore(rawURL string) (store, error) {
	options, err := redis.ParseURL(rawURL)
	// The library's errors may quote the password, and it takes a # in one for the end of the URL.
	if err != nil || strings.Contains(rawURL, "#") {
		return nil, errors.New("the Redis URL must look like redis://[user:password@]host:port[/db], " +
			"with any special characters in the password percent-encoded")
	}
	options.DialTimeout, options.Dialer = timeout, dialer(options.TLSConfig)
	// A script must not run twice, and the Counter has its own way to recover.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &redisStore{options: options, exchangeScript: redis.NewScript(exchangeSource), gateway: rand.Text(), lease: leaseTime}, nil
}

// dialer makes connections that time out by themselves. Secure is nil for plain ones.
func dialer(secure *tls.Config) func(ctx context.Context, network, addr string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		if conn = awake.Conn(conn, timeout); secure != nil {
			conn = tls.Client(conn, secure)
		}
		return conn, nil
	}
}

func (s *redisStore) address() string { return s.options.Addr }

// joined reports whether the store has ever tried to take its lease.
func (s *redisStore) joined() bool { return s.serial > 0 }

// connect starts with a new client, because one whose dials have failed backs off on its own.
func (s *redisStore) connect(ctx context.Context) error {
	s.disconnect()
	s.client = redis.NewClient(new(*s.options))
	return s.client.Ping(ctx).Err()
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
	draft := heldPrefix + s.gateway + ":" + strconv.FormatInt(s.serial, 10)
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
	return s.client.Eval(ctx, joinSource, []string{leasesKey, heldPrefix + s.gateway, draft},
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
	args := []any{s.gateway, s.lease.Milliseconds(), s.serial, heldPrefix, ratePrefix, lastWords.Microseconds(),
		replacedPrefix, holderField, unitsField, len(changes)}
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
	reply, err := s.exchangeScript.Run(ctx, s.client, []string{leasesKey, heldPrefix + s.gateway}, args...).Int64Slice()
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
		tx.ZRem(ctx, leasesKey, s.gateway)
		tx.Unlink(ctx, heldPrefix+s.gateway, replacedPrefix+s.gateway)
		return nil
	})
	return err
}
