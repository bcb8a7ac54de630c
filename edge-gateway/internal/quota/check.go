package quota

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/checkup"
)

//go:embed allowed.lua
var allowedSource string

// commands has all that a gateway and its scripts run, each with its least number of arguments.
func commands() map[string]int {
	return map[string]int{
		"eval": 2, "evalsha": 2, "exec": 0, "hdel": 2, "hget": 2, "hincrby": 3, "hlen": 1, "hmget": 2, "hset": 3,
		"multi": 0, "pexpire": 2, "rename": 2, "sadd": 2, "select": 1, "smembers": 1, "time": 0, "unlink": 1,
		"zadd": 3, "zrange": 3, "zrem": 2, "zremrangebyscore": 3, "zscore": 2,
	}
}

// aclRules are what a gateway's user needs, as ACL SETUSER takes them.
func aclRules() string {
	return "~satcast:quota:* +" + strings.Join(slices.Sorted(maps.Keys(commands())), " +")
}

// Check tries Redis as a gateway would, but takes no lease and writes nothing.
func Check(ctx context.Context, report checkup.Report, rawURL string, files TLSFiles) {
	const subject = "Redis"
	s, err := newStore(rawURL, files)
	if !report.Options(err) || s == nil {
		return
	}
	defer s.disconnect()
	if files.Cert != "" {
		certs.Check(report, "--redis-tls-cert", certs.Config{CertFile: files.Cert, KeyFile: files.Key})
	}
	ctx, cancel := context.WithTimeout(ctx, checkup.Patience)
	defer cancel()
	var forbidden []string
	// A gateway gets over a moment's silence too.
	for again := true; again; again = errors.Is(err, os.ErrDeadlineExceeded) && ctx.Err() == nil {
		if err = s.connect(ctx); err == nil {
			forbidden, err = s.forbidden(ctx)
		}
	}
	switch {
	case err != nil:
		report.Fail(subject, fmt.Errorf("%s: %w", s.address(), err), s.remedy(ctx, err))
	case len(forbidden) > 0:
		report.Fail(subject, fmt.Errorf("%s: its ACL forbids commands that quotas need", s.address()), allow(forbidden))
	default:
		report.OK(subject, "%s is a master, and its ACL allows the quotas' scripts", s.address())
	}
}

// forbidden lists the commands that the user lacks. It names two keys, as the real scripts do, so that a Cluster
// refuses it like them.
func (s *redisStore) forbidden(ctx context.Context) ([]string, error) {
	var args []any
	for name, arguments := range commands() {
		if name != "select" || s.endpoint.options.DB != 0 {
			args = append(args, name, arguments)
		}
	}
	names, err := s.client.Eval(ctx, allowedSource, []string{s.prefix + leasesKey, s.prefix + heldPrefix}, args...).StringSlice()
	slices.Sort(names)
	return names, err
}

func allow(commands []string) string {
	return "add +" + strings.Join(commands, " +") + " to the ACL of the Redis user"
}

// remedy says what the operator can do about an error.
func (s *redisStore) remedy(ctx context.Context, err error) string {
	_, answered := errors.AsType[redis.Error](err)
	_, moved := redis.IsMovedError(err)
	untrusted := strings.Contains(err.Error(), "x509: ") // the library strips the one type that these errors share
	refusedLogin := redis.IsAuthError(err) || redis.IsPermissionError(err)
	switch {
	case errors.Is(err, errNoMaster):
		return "end the URL with the master's name, as `sentinel monitor` gives it"
	case errors.Is(err, errSentinels) && refusedLogin:
		return "give the Sentinels' login as ?sentinel_username=USER&sentinel_password=PASSWORD, and allow it +sentinel|get-master-addr-by-name"
	case errors.Is(err, errSentinels) && answered:
		return "give the addresses of the Sentinels in the URL, and not of their servers"
	case redis.IsAuthError(err):
		return "give the right user and password in the URL, percent-encoded"
	case untrusted:
		return "give --redis-tls-ca the authority of Redis's certificate, which must be current and name the host"
	case s.endpoint.topology != cluster && (moved || redis.HasErrorPrefix(err, "CROSSSLOT")):
		return "this is a Redis Cluster: start the URL with redis+cluster://"
	case s.endpoint.topology == single && redis.IsReadOnlyError(err):
		return "this is a replica: give the master's address, or the Sentinels' after redis+sentinel://"
	case !answered:
		return "start Redis, or correct its address; if it has TLS, start the URL with rediss, and give --redis-tls-cert unless it has tls-auth-clients no"
	}
	// A script's refusal does not always say which command it is about.
	if s.client != nil {
		if forbidden, _ := s.forbidden(ctx); len(forbidden) > 0 { // without the list, the last two remedies are left
			return allow(forbidden)
		}
	}
	if redis.IsPermissionError(err) {
		return "give the Redis user the ACL rules " + aclRules()
	}
	return "see Redis's log; it must be a master that takes logins, writes and Lua scripts"
}
