package publisher

import (
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/core-publisher/internal/follower"
	"github.com/satcast/satcast/core-publisher/internal/health"
	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/zmq"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/listen"
)

const megabyte = 1_000_000

// Config is the publisher's options. The tags give each one's flag and default.
type Config struct {
	Network chain.Network `default:"regtest" enum:"mainnet,testnet4,testnet3,signet,regtest" placeholder:"NAME" help:"One of ${enum} (default: ${default})."`
	DataDir string        `name:"datadir" type:"path" placeholder:"DIR" help:"Keeps state under DIR/NETWORK (default: satcast in the user's data folder)."`

	RPC         string `name:"rpc" default:"127.0.0.1:7352" help:"JSON-RPC listener."`
	RPCUser     string `name:"rpcuser" placeholder:"USER" help:"JSON-RPC user. Without one, the cookie file is the credential."`
	RPCPassword string `name:"rpcpassword" placeholder:"SECRET" help:"JSON-RPC password."`

	bus.HostConfig `embed:""`
	LeafListen     string   `placeholder:"HOST:PORT" help:"Where other regions' relays connect (default: none)."`
	PeerPublishers []string `name:"peer-publisher" placeholder:"URL" help:"Another publisher's bus, whose journal to copy, so that all of its cursors resume here (default: none)."`
	BusTLSCA       string   `name:"bus-tls-ca" type:"path" placeholder:"FILE" help:"Require a peer to have a --bus-tls-cert from one of these authorities."`

	TxIndex       bool     `name:"txindex" help:"Index every transaction by its id."`
	LoadBlock     []string `name:"loadblock" type:"path" sep:"none" placeholder:"FILE" help:"Import a file of framed blocks. May be repeated."`
	MaxMempool    uint32   `name:"maxmempool" default:"300" placeholder:"MB" help:"Mempool size (default: ${default})."`
	MempoolExpiry uint16   `name:"mempoolexpiry" default:"336" placeholder:"HOURS" help:"How long a transaction may wait in the mempool (default: ${default})."`

	AcceptNonStandard  bool `name:"acceptnonstdtxn" help:"Take transactions that the network does not relay, such as dust. Not on mainnet."`
	AddressIndex       bool `name:"addressindex" help:"Index every transaction by the scripts that it pays or spends from, for history."`
	SilentPaymentIndex bool `name:"silentpaymentindex" help:"Index every block's silent-payment tweaks (BIP 352)."`

	Sync      insync.Options   `embed:""`
	Core      follower.Options `embed:"" group:"Following Bitcoin Core:"`
	Rules     node.RuleOptions `embed:"" group:"Consensus:"`
	Peers     p2p.Options      `embed:"" group:"Peers:"`
	ZMQ       zmq.Options      `embed:"" group:"ZMQ:"`
	Alerts    health.Options   `embed:"" group:"Alerts:"`
	AlertFile string           `name:"alertfile" type:"path" placeholder:"FILE" group:"Alerts:" help:"File of webhooks."`

	fixtureOptions `embed:""`

	// AllowUnauthenticated lets the bus listen off loopback without a token.
	AllowUnauthenticated bool                  `kong:"-"`
	Log                  *slog.Logger          `kong:"-"`
	Metrics              prometheus.Registerer `kong:"-"`
	// Curve does the process's silent-payment work.
	Curve *bip352.Pool `kong:"-"`

	// warnings lists the conditions that stand, for the node's RPCs. Open sets it.
	warnings func() []string
}

func (c *Config) dir() string { return filepath.Join(c.DataDir, string(c.Network)) }

func (c *Config) check() error {
	switch {
	case (c.RPCUser == "") != (c.RPCPassword == ""):
		return errors.New("--rpcuser and --rpcpassword go together")
	case c.Peers.Listen == "0" || c.Peers.Listen == "1": // Core's switch
		return errors.New("--listen takes HOST:PORT, such as 0.0.0.0:8333; leave it out to accept no peers")
	case c.MaxMempool == 0:
		return errors.New("--maxmempool must be at least 1")
	case c.MempoolExpiry == 0:
		return errors.New("--mempoolexpiry must be at least 1")
	case c.AcceptNonStandard && c.Network == chain.Mainnet:
		return errors.New("--acceptnonstdtxn is for test networks, not mainnet")
	case c.LeafListen != "" && c.BusToken == "" && !c.AllowUnauthenticated:
		if err := listen.RequireLoopback("--leaf-listen", c.LeafListen, "--bus-token"); err != nil {
			return err
		}
	}
	return errors.Join(c.checkCore(), c.Sync.Check(), c.Alerts.Check(), c.Check(c.AllowUnauthenticated))
}
