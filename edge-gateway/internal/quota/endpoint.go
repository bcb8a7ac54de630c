package quota

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/satcast/satcast/internal/certs"
)

// TLSFiles are the PEM files for a Redis that is reached over TLS. Each may be empty.
type TLSFiles struct {
	CA        string // Empty trusts the system's authorities.
	Cert, Key string // The gateway's own, for a Redis that asks for one.
}

// topology is how the master is found. Its value follows the + in a URL's scheme.
type topology string

const (
	single   topology = ""
	sentinel topology = "sentinel"
	cluster  topology = "cluster"
)

// endpoint is what a URL says.
type endpoint struct {
	topology topology
	hosts    []string       // HOST:PORT of each server in the URL, or a socket's path
	options  *redis.Options // for the master, but for its address
	files    TLSFiles

	masterName                     string
	sentinelUser, sentinelPassword string
}

// errURL quotes nothing, since any part of a URL that is misread may be a password.
var errURL = errors.New("the Redis URL must look like redis://[USER:PASSWORD@]HOST:PORT[/DB], " +
	"redis+sentinel://[USER:PASSWORD@]HOST:PORT,…/MASTER[/DB] or redis+cluster://[USER:PASSWORD@]HOST:PORT,…, " +
	"with rediss for TLS, and with any special characters in a password percent-encoded")

// severalHosts splits a URL whose list of hosts net/url would refuse. It allows no @ in the path: that is
// what remains of a password with a / in it, and the part before would be dialled and logged.
var severalHosts = regexp.MustCompile(`^(rediss?)\+(sentinel|cluster)://([^/?]*@)?([^/?@]+)([^?@]*)(?:\?(.*))?$`)

func parseEndpoint(rawURL string, files TLSFiles) (*endpoint, error) {
	rawURL = strings.TrimSpace(rawURL) // A Secret often ends with a newline.
	e, read := &endpoint{files: files}, false
	if parts := severalHosts.FindStringSubmatch(rawURL); parts != nil {
		e.topology = topology(parts[2])
		read = e.readSeveral(parts[1]+"://"+parts[3], parts[4], parts[5], parts[6])
	} else if options, err := redis.ParseURL(rawURL); err == nil {
		e.options, e.hosts, read = options, []string{options.Addr}, true
	}
	// The library takes a # in a password for the end of the URL, and a ? for the end of the host.
	_, query, _ := strings.Cut(rawURL, "?")
	if !read || strings.Contains(rawURL, "#") || strings.Contains(query, "@") {
		return nil, errURL
	}
	if e.options.TLSConfig == nil && files != (TLSFiles{}) {
		return nil, errors.New("--redis-tls-ca, --redis-tls-cert and --redis-tls-key need a Redis URL that starts with rediss")
	}
	_, err := e.loadTLS()
	return e, err
}

// readSeveral reports whether the parts are well formed. Start is a plain URL up to its host.
func (e *endpoint) readSeveral(start, hosts, path, query string) bool {
	// Generated passwords have plus signs, and no spaces.
	values, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return false
	}
	port, db := "6379", strings.Trim(path, "/")
	if e.topology == sentinel {
		port = "26379"
		e.masterName, db, _ = strings.Cut(db, "/")
		e.sentinelUser, e.sentinelPassword = values.Get("sentinel_username"), values.Get("sentinel_password")
		values.Del("sentinel_username")
		values.Del("sentinel_password")
	}
	for host := range strings.SplitSeq(hosts, ",") {
		u, err := url.Parse("redis://" + host)
		if err != nil || u.Hostname() == "" {
			return false
		}
		e.hosts = append(e.hosts, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
	}
	if e.options, err = redis.ParseURL(start + e.hosts[0] + "/" + db); err != nil || len(values) > 0 {
		return false
	}
	if e.topology == cluster {
		return e.options.DB == 0 // A Cluster has no other.
	}
	return e.masterName != ""
}

// loadTLS reads the files, and returns nil if the URL asks for no TLS.
func (e *endpoint) loadTLS() (*tls.Config, error) {
	if e.options.TLSConfig == nil {
		return nil, nil
	}
	trust, err := certs.ClientConfig(e.files.CA)
	if err != nil {
		return nil, fmt.Errorf("--redis-tls-ca: %w", err)
	}
	config := e.options.TLSConfig.Clone() // It names the URL's first host.
	config.RootCAs = trust.RootCAs
	if e.files.Cert+e.files.Key != "" {
		own, err := certs.Load(certs.Config{CertFile: e.files.Cert, KeyFile: e.files.Key})
		if err != nil {
			return nil, fmt.Errorf("--redis-tls-cert: %w", err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own.Certificate(nil) }
	}
	return config, nil
}

// prefix starts every key. A script may use only one slot of a Cluster, and one decision reads every gateway's
// counts. So there all keys have the same hash tag, which comes before any brace in a token's name.
func (e *endpoint) prefix() string {
	if e.topology == cluster {
		return keyPrefix + "{all}:"
	}
	return keyPrefix
}
