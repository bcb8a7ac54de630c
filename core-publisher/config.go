package publisher

import (
	"errors"
	"log/slog"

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

	BusListen string `default:"127.0.0.1:7354" help:"Where gateways and shards connect."`
	BusToken  string `placeholder:"SECRET" help:"The secret that they must present."`
	LogSize   uint32 `default:"512" placeholder:"MB" help:"Disk for the log's newest records (default: ${default})."`

	TxIndex       bool     `name:"txindex" help:"Index every transaction by its id."`
	LoadBlock     []string `name:"loadblock" type:"path" sep:"none" placeholder:"FILE" help:"Import a file of framed blocks. May be repeated."`
	MaxMempool    uint32   `name:"maxmempool" default:"300" placeholder:"MB" help:"Mempool size (default: ${default})."`
	MempoolExpiry uint16   `name:"mempoolexpiry" default:"336" placeholder:"HOURS" help:"How long a transaction may wait in the mempool (default: ${default})."`

	fixtureOptions `embed:""`

	// AllowUnauthenticated lets the bus listen off loopback without a token.
	AllowUnauthenticated bool         `kong:"-"`
	Log                  *slog.Logger `kong:"-"`
}

// minLogSize holds several of the largest blocks.
const minLogSize = 64

func (c *Config) check() error {
	switch {
	case (c.RPCUser == "") != (c.RPCPassword == ""):
		return errors.New("--rpcuser and --rpcpassword go together")
	case c.LogSize < minLogSize:
		return errors.New("--log-size must be at least 64")
	case c.MaxMempool == 0:
		return errors.New("--maxmempool must be at least 1")
	case c.MempoolExpiry == 0:
		return errors.New("--mempoolexpiry must be at least 1")
	case c.BusToken == "" && !c.AllowUnauthenticated:
		return listen.RequireLoopback("--bus-listen", c.BusListen, "--bus-token")
	}
	return nil
}
