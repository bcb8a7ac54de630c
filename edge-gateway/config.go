package gateway

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/edge-gateway/internal/httpserver"
	"github.com/satcast/satcast/edge-gateway/internal/quota"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
)

// Config is a gateway's options. The tags give each one's flag and default.
type Config struct {
	GRPC        string   `name:"grpc" aliases:"eventsgrpcbind" default:"127.0.0.1:7350" help:"gRPC listener."`
	HTTP        string   `name:"http" aliases:"streamws" default:"127.0.0.1:7351" help:"Listener for /ws, /sse and the request API."`
	Region      string   `placeholder:"NAME" help:"Region to stamp on events: up to 8 ASCII characters."`
	RingEvents  uint32   `default:"32768" help:"How many events a client may fall behind before it is lagged."`
	DigestCache uint32   `name:"digest-cache" default:"256" placeholder:"MB" help:"Memory for past blocks that streams catch up on or rescan, in megabytes."`
	AuthFile    string   `name:"authfile" type:"path" placeholder:"FILE" help:"Token file. Without one, no token is needed."`
	Redis       string   `placeholder:"URL" help:"Redis in which gateways share quotas and rate limits: redis://, redis+sentinel:// or redis+cluster://, or rediss for TLS."`
	AllowOrigin []string `placeholder:"ORIGIN" help:"A web origin that may connect, such as https://wallet.example or https://*.example, or * for all. May be repeated."`

	SilenceLimit time.Duration `default:"30s" help:"How long streams may wait for the log or a shard before they are ended; 0 is for ever."`
	DrainDelay   time.Duration `default:"${drain_delay}" help:"After SIGTERM, how long to go on serving while unready."`
	DrainPeriod  time.Duration `default:"${drain_period}" help:"Then, the time over which open streams are ended."`

	PrevoutMeta   string `name:"streamprevoutmeta" default:"amount" enum:"hash,amount,full" help:"What unconfirmed matches tell of spent coins: one of ${enum}."`
	MinPrefixBits uint8  `name:"streamprefixminbits" default:"8" help:"Shortest prefix watch."`
	MaxPrefixBits uint8  `name:"streamprefixmaxbits" default:"32" help:"Longest prefix watch."`

	ClientMemory uint32 `name:"client-memory" placeholder:"MB" help:"Memory for all clients' streams, watches and messages, in megabytes (default: half of the machine's, or of the container's limit)."`
	MaxRescans   uint32 `default:"64" help:"Most rescans at once. For this and the limits below, 0 is no limit of its own."`
	MaxCalls     uint32 `default:"512" help:"Most calls of the request API in progress."`

	HTTPMaxStreams uint32 `name:"streamwsmaxconns" default:"0" help:"Most /ws and /sse streams."`
	HTTPMaxSockets uint32 `name:"streamwsmaxsockets" default:"0" help:"Most connections to --http."`
	HTTPMaxEntries uint64 `name:"streamwsmaxsubscriptions" default:"0" help:"Most watches on one WebSocket, beside the token's quota."`
	HTTPMaxMessage uint32 `name:"streamwsmaxmessagebytes" default:"262144" help:"Largest WebSocket control message."`
	GRPCMaxConns   uint32 `name:"eventsgrpcmaxconns" default:"0" help:"Most connections to --grpc."`
	GRPCMaxStreams uint32 `name:"eventsgrpcmaxsubscriptions" default:"0" help:"Most Subscribe and Watch streams."`
	GRPCMaxEntries uint64 `name:"eventsgrpcmaxwatches" default:"0" help:"Most watches on one Watch stream, beside the token's quota."`

	GRPCCert        string   `name:"eventsgrpctlscert" type:"path" placeholder:"FILE" help:"Certificate for TLS on --grpc."`
	GRPCKey         string   `name:"eventsgrpctlskey" type:"path" placeholder:"FILE" help:"Its key."`
	GRPCMutualTLS   bool     `name:"eventsgrpcmtls" help:"Require a client certificate on --grpc."`
	GRPCClientCA    string   `name:"eventsgrpcmtlsclientca" type:"path" placeholder:"FILE" help:"The authorities that sign client certificates."`
	GRPCClientNames []string `name:"eventsgrpcmtlsclientallow" placeholder:"NAME" help:"Admit only these common or DNS names."`
	HTTPCert        string   `name:"streamwstlscert" type:"path" placeholder:"FILE" help:"Certificate for TLS on --http."`
	HTTPKey         string   `name:"streamwstlskey" type:"path" placeholder:"FILE" help:"Its key."`

	RedisCA   string `name:"redis-tls-ca" type:"path" placeholder:"FILE" help:"Trust only these authorities for --redis."`
	RedisCert string `name:"redis-tls-cert" type:"path" placeholder:"FILE" help:"Client certificate to show to --redis."`
	RedisKey  string `name:"redis-tls-key" type:"path" placeholder:"FILE" help:"Its key."`

	// AllowUnauthenticated lets the listeners leave loopback without credentials.
	AllowUnauthenticated bool                  `kong:"-"`
	Log                  *slog.Logger          `kong:"-"`
	Metrics              prometheus.Registerer `kong:"-"`
	// Ledgers is nil if there is no database.
	Ledgers *ledger.Store `kong:"-"`
	// OnlyPublicWebhooks says that the keeper is known to refuse private addresses.
	OnlyPublicWebhooks bool `kong:"-"`
	// Curve does the process's silent-payment work.
	Curve *bip352.Pool `kong:"-"`
	// Scheduler shares the process's processors.
	Scheduler *schedule.Scheduler `kong:"-"`
}

func (c *Config) grpcTLS() certs.Config {
	return certs.Config{CertFile: c.GRPCCert, KeyFile: c.GRPCKey, ClientCAFile: c.GRPCClientCA, AllowedClients: c.GRPCClientNames}
}

func (c *Config) httpTLS() certs.Config {
	return certs.Config{CertFile: c.HTTPCert, KeyFile: c.HTTPKey}
}

func (c *Config) redisTLS() quota.TLSFiles {
	return quota.TLSFiles{CA: c.RedisCA, Cert: c.RedisCert, Key: c.RedisKey}
}

// minSilenceLimit is two heartbeats.
const minSilenceLimit = 2 * time.Second

var regionPattern = regexp.MustCompile(`^[ -~]{0,8}$`)

func (c *Config) check() error {
	switch {
	case !regionPattern.MatchString(c.Region):
		return errors.New("--region must be at most 8 printable ASCII characters")
	case c.RingEvents == 0:
		return errors.New("--ring-events must be at least 1")
	case c.SilenceLimit != 0 && c.SilenceLimit < minSilenceLimit:
		return fmt.Errorf("--silence-limit must be 0 or at least %s", minSilenceLimit)
	case c.DrainDelay < 0 || c.DrainPeriod < 0:
		return errors.New("--drain-delay and --drain-period cannot be negative")
	case c.MinPrefixBits == 0 || c.MinPrefixBits > c.MaxPrefixBits || c.MaxPrefixBits > record.MaxPrefixBits:
		return fmt.Errorf("--streamprefixminbits and --streamprefixmaxbits must be in order, and from 1 to %d", record.MaxPrefixBits)
	case c.GRPCMutualTLS != (c.GRPCClientCA != ""):
		return errors.New("--eventsgrpcmtls and --eventsgrpcmtlsclientca go together")
	}
	for i, origin := range c.AllowOrigin {
		if err := httpserver.CheckOrigin(origin); err != nil {
			return fmt.Errorf("--allow-origin, value %d: %w", i+1, err)
		}
	}
	if c.AuthFile != "" || c.AllowUnauthenticated {
		return nil
	}
	if !c.GRPCMutualTLS {
		if err := listen.RequireLoopback("--grpc", c.GRPC, "--authfile or --eventsgrpcmtls"); err != nil {
			return err
		}
	}
	return listen.RequireLoopback("--http", c.HTTP, "--authfile")
}
