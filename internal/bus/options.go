package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/satcast/satcast/internal/listen"
)

const (
	megabyte = 1_000_000
	// minLogSize holds several of the largest blocks.
	minLogSize = 64
)

// ClientConfig says how a shard or a gateway reaches the bus. The tags give each option's flag and default.
type ClientConfig struct {
	Bus            []string `default:"nats://127.0.0.1:7354" placeholder:"URL" help:"URLs of the publishers, or of relays in order of preference (default: ${default})."`
	BusToken       string   `placeholder:"SECRET" help:"The cluster's secret, from which the bus's TLS keys are derived."`
	BusSecondToken string   `placeholder:"SECRET" help:"Another that is just as good, while the secret is being changed."`
	BusTLSCA       string   `name:"bus-tls-ca" type:"path" placeholder:"FILE" help:"Require the server to have a --bus-tls-cert from one of these authorities."`
}

// HostConfig is the options of a role that runs a bus server.
type HostConfig struct {
	BusListen      string `default:"127.0.0.1:7354" help:"Where gateways and shards connect."`
	BusToken       string `placeholder:"SECRET" help:"The cluster's secret, from which the bus's TLS keys are derived. Every role needs it."`
	BusSecondToken string `placeholder:"SECRET" help:"Another that is just as good, while the secret is being changed."`
	BusTLSCert     string `name:"bus-tls-cert" type:"path" placeholder:"FILE" help:"Certificate to show on the bus, in place of the one derived from the token."`
	BusTLSKey      string `name:"bus-tls-key" type:"path" placeholder:"FILE" help:"Its key."`
	LogSize        uint32 `default:"512" placeholder:"MB" help:"Disk for the log's newest records (default: ${default})."`
}

// Check refuses options that cannot work, or that would leave the bus open to other machines.
func (c *HostConfig) Check(allowUnauthenticated bool) error {
	switch {
	case c.LogSize < minLogSize:
		return fmt.Errorf("--log-size must be at least %d", minLogSize)
	case (c.BusTLSCert == "") != (c.BusTLSKey == ""):
		return errors.New("--bus-tls-cert and --bus-tls-key go together")
	case c.BusToken == "" && !allowUnauthenticated:
		return listen.RequireLoopback("--bus-listen", c.BusListen, "--bus-token")
	}
	return nil
}

// Server returns the configuration of a server that keeps its log in dir.
func (c *HostConfig) Server(dir string, log *slog.Logger) ServerConfig {
	return ServerConfig{
		Addr: c.BusListen, Token: c.BusToken, SecondToken: c.BusSecondToken, CertFile: c.BusTLSCert, KeyFile: c.BusTLSKey,
		Dir: dir, LogBytes: int64(c.LogSize) * megabyte, Log: log,
	}
}

func parseURLs(flag string, texts []string) (urls []*url.URL, _ error) {
	if len(texts) == 0 {
		return nil, fmt.Errorf("%s names no server", flag)
	}
	for _, text := range texts {
		u, err := parseURL(flag, text)
		if err != nil {
			return nil, err
		} else if slices.Contains(hosts(urls), u.Host) {
			return nil, fmt.Errorf("%s lists %s twice", flag, u.Host)
		}
		urls = append(urls, u)
	}
	return urls, nil
}

func hosts(urls []*url.URL) (names []string) {
	for _, u := range urls {
		names = append(names, u.Host)
	}
	return names
}

// parseURL takes a bare HOST:PORT for nats://HOST:PORT. Its error quotes nothing, since a URL may
// hold a secret.
func parseURL(flag, text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "nats://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "nats-leaf"}, u.Scheme) {
		return nil, fmt.Errorf("%s must look like nats://HOST:PORT or tls://HOST:PORT", flag)
	}
	if u.User != nil { // NATS would send them to whoever answers
		return nil, fmt.Errorf("%s takes no credentials: those go in --bus-token", flag)
	}
	return u, nil
}
