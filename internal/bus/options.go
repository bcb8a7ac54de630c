package bus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/listen"
)

const (
	megabyte = 1_000_000
	// minLogSize holds several of the largest blocks.
	minLogSize = 64
)

// ClientConfig says how a shard or a gateway reaches the bus. The tags give each option's flag and default.
type ClientConfig struct {
	Bus      []string `default:"nats://127.0.0.1:7354" placeholder:"URL" help:"URLs of the publisher or of relays, in order of preference (default: ${default})."`
	BusToken string   `placeholder:"SECRET" help:"The cluster's secret."`
	BusTLSCA string   `name:"bus-tls-ca" type:"path" placeholder:"FILE" help:"Require TLS, with a certificate from one of these authorities."`
}

// HostConfig is the options of a role that runs a bus server.
type HostConfig struct {
	BusListen  string `default:"127.0.0.1:7354" help:"Where gateways and shards connect."`
	BusToken   string `placeholder:"SECRET" help:"The cluster's secret, which every role must present."`
	BusTLSCert string `name:"bus-tls-cert" type:"path" placeholder:"FILE" help:"Certificate for TLS on the bus."`
	BusTLSKey  string `name:"bus-tls-key" type:"path" placeholder:"FILE" help:"Its key."`
	LogSize    uint32 `default:"512" placeholder:"MB" help:"Disk for the log's newest records (default: ${default})."`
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
		Addr: c.BusListen, Token: c.BusToken, CertFile: c.BusTLSCert, KeyFile: c.BusTLSKey,
		Dir: dir, LogBytes: int64(c.LogSize) * megabyte, Log: log,
	}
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
	return u, nil
}

// clientTLS returns nil if neither a URL nor an authority asks for TLS. Otherwise every server
// must offer it, so that the token is never sent in the clear.
func clientTLS(caFile string, urls ...*url.URL) (*tls.Config, error) {
	if caFile == "" && !slices.ContainsFunc(urls, func(u *url.URL) bool { return u.Scheme == "tls" }) {
		return nil, nil
	}
	config, err := certs.ClientConfig(caFile)
	if err != nil {
		return nil, fmt.Errorf("--bus-tls-ca: %w", err)
	}
	return config, nil
}
