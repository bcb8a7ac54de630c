package quota

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/satcast/satcast/internal/awake"
)

// A Sentinel or a Cluster is only asked where the master is. The library's own clients for them would follow it by
// sending a script again, from goroutines that nobody waits for. Here a master that has died, been demoted or given
// its slot away fails a script like any other fault, and the Counter connects again and writes its counts anew.

var (
	errNoMaster  = errors.New("it knows no master of that name")
	errSentinels = errors.New("no Sentinel names the master")
)

// dial returns a client of the present master, even with an error if it got that far. It reads the TLS files
// each time, so renewed ones need no restart.
func (e *endpoint) dial(ctx context.Context) (*redis.Client, error) {
	secure, err := e.loadTLS()
	if err != nil {
		return nil, err
	}
	addr := e.hosts[0]
	switch e.topology {
	case sentinel:
		if addr, err = e.poll(func(host string) (string, error) { return e.askSentinel(ctx, host, secure) }); err != nil {
			err = fmt.Errorf("%w: %w", errSentinels, err)
		}
	case cluster:
		addr, err = e.poll(func(host string) (string, error) { return e.askNode(ctx, host, secure) })
	case single:
	}
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(e.clientOptions(*e.options, addr, secure))
	return client, e.probe(ctx, client)
}

// poll asks all the hosts at once, and goes by the commonest answer: one that is cut off may still name an old master.
func (e *endpoint) poll(ask func(host string) (string, error)) (master string, _ error) {
	answers, errs := make([]string, len(e.hosts)), make([]error, len(e.hosts))
	var asking sync.WaitGroup
	for i, host := range e.hosts {
		asking.Go(func() {
			if answers[i], errs[i] = ask(host); errs[i] != nil {
				answers[i], errs[i] = "", fmt.Errorf("%s: %w", host, errs[i])
			}
		})
	}
	asking.Wait()
	if answers = slices.DeleteFunc(answers, func(addr string) bool { return addr == "" }); len(answers) == 0 {
		return "", errors.Join(errs...)
	}
	votes := map[string]int{}
	for _, addr := range answers {
		votes[addr]++
	}
	return slices.MaxFunc(answers, func(a, b string) int { return votes[a] - votes[b] }), nil
}

func (e *endpoint) askSentinel(ctx context.Context, host string, secure *tls.Config) (string, error) {
	client := redis.NewSentinelClient(e.clientOptions(redis.Options{Username: e.sentinelUser, Password: e.sentinelPassword}, host, secure))
	defer client.Close()
	addr, err := client.GetMasterAddrByName(ctx, e.masterName).Result()
	switch {
	case err != nil && !errors.Is(err, redis.Nil):
		return "", withoutArguments(err)
	case len(addr) != 2:
		return "", errNoMaster
	}
	return net.JoinHostPort(addr[0], addr[1]), nil
}

// askNode finds the master of the keys' slot. Any other node of a Cluster answers a command with its address.
func (e *endpoint) askNode(ctx context.Context, host string, secure *tls.Config) (string, error) {
	client := redis.NewClient(e.clientOptions(*e.options, host, secure))
	defer client.Close()
	err := e.probe(ctx, client)
	addr, moved := redis.IsMovedError(err)
	if !moved {
		return host, err
	}
	// The answer has no brackets around an IPv6 address, and no host for "the one that you dialled".
	colon := strings.LastIndex(addr, ":")
	dialled, _, _ := net.SplitHostPort(host) // it was joined from its parts
	return net.JoinHostPort(cmp.Or(strings.Trim(addr[:max(colon, 0)], "[]"), dialled), addr[colon+1:]), nil
}

// probe is a write that changes nothing, since the key never exists. A replica refuses it.
func (e *endpoint) probe(ctx context.Context, client *redis.Client) error {
	return withoutArguments(client.HDel(ctx, e.prefix()+"probe", "none").Err())
}

// withoutArguments is for a connection's first command. A server that does not know AUTH quotes the password.
func withoutArguments(err error) error {
	if err != nil {
		if text, _, quotes := strings.Cut(err.Error(), ", with args beginning with"); quotes {
			return cutReply(text)
		}
	}
	return err
}

// cutReply is a redis.Error.
type cutReply string

func (r cutReply) Error() string { return string(r) }
func (cutReply) RedisError()     {}

func (e *endpoint) clientOptions(options redis.Options, addr string, secure *tls.Config) *redis.Options {
	// Sentinels and Clusters announce IP addresses unless they are told otherwise, and certificates seldom have those.
	// Such a server must show the URL's first host instead, if that is a name.
	if host, _, _ := net.SplitHostPort(addr); secure != nil && (!isIP(host) || isIP(secure.ServerName) || slices.Contains(e.hosts, addr)) {
		secure = secure.Clone()
		secure.ServerName = host
	}
	options.Addr, options.DialTimeout, options.Dialer = addr, timeout, dialer(secure)
	// A script must not run twice, and the Counter has its own way to recover.
	options.MaxRetries, options.DialerRetries = -1, 1
	// Both would send commands that the ACL need not allow.
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &options
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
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
