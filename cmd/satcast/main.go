// Command satcast runs the roles of a satcast cluster, together or one to a process, and
// reads its events.
package main

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/version"
)

//nolint:staticcheck // kong takes the tag "set" once for each variable.
type commandLine struct {
	Run       runCommand       `cmd:"" set:"drain_delay=0s" set:"drain_period=0s" help:"Run a publisher, a shard, a gateway and a keeper in one process."`
	Publisher publisherCommand `cmd:"" help:"Run a node, or follow Bitcoin Core, and write its events to the log."`
	Relay     relayCommand     `cmd:"" help:"Copy the log to a region, and be that region's bus."`
	Matcher   matcherCommand   `cmd:"" aliases:"shard" help:"Run one shard of the watch indexes."`
	Gateway   gatewayCommand   `cmd:"" set:"drain_delay=5s" set:"drain_period=10s" help:"Serve clients over gRPC, WebSocket, SSE and HTTP."`
	Keeper    keeperCommand    `cmd:"" help:"Keep the stored ledgers up to date, and deliver their webhooks."`
	Doctor    doctorCommands   `cmd:"" help:"Check a role's options and what they name, and change nothing."`
	Tail      tailCommand      `cmd:"" help:"Print a cluster's chain and mempool events."`
	Watch     watchCommand     `cmd:"" help:"Print each payment to addresses or wallets, from pending to final."`
	History   historyCommand   `cmd:"" help:"Print the past payments and the balance of addresses or wallets."`
	Ledger    ledgerCommands   `cmd:"" help:"Make, fill and read stored ledgers."`
	Backup    backupCommand    `cmd:"" help:"Copy a data folder's journal and ledgers, while satcast runs or not."`
	Status    statusCommand    `cmd:"" help:"Say whether a cluster is well: its chain, publishers, shards, keepers and alerts."`
	Admin     adminCommands    `cmd:"" help:"See who is connected, end a stream, or revoke a subject."`
	Token     struct {
		New tokenCommand `cmd:"" help:"Make a token, and print it with its entry for the token file."`
	} `cmd:"" help:"Manage tokens."`
	Completion completionCommand `cmd:"" help:"Print the script that completes commands and options in a shell."`
	Help       helpCommand       `cmd:"" help:"Print the commands, or the options of one."`
	Version    versionCommand    `cmd:"" help:"Print the version."`

	VersionFlag kong.VersionFlag `name:"version" env:"-" help:"Print the version."`
}

func main() {
	if err := execute(untilSignal(), os.Args[1:]); err != nil {
		if descriptor.HoldsPrivateKey(err.Error()) { // one in the wrong place is quoted, as an unknown argument or a missing file
			err = descriptor.ErrPrivateKey
		}
		fmt.Fprintln(os.Stderr, "satcast:", disk.WithRemedy(strings.ReplaceAll(err.Error(), "\n", "; ")))
		os.Exit(1)
	}
}

func execute(ctx context.Context, args []string) error {
	if os.Getenv("COMP_LINE") != "" {
		return completeLine()
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	cli, selected, err := parse(args)
	if err != nil {
		return err
	}
	selected.BindTo(ctx, (*context.Context)(nil))
	return selected.Run(reparser(func() (*commandLine, error) {
		next, _, err := parse(args)
		if err == nil {
			cli = next
		}
		return cli, err
	}))
}

// reparser reads the options again, for a reload. With an error it returns the last good ones.
type reparser func() (*commandLine, error)

// parse reads the options. A flag beats the environment, which beats the file of --config.
func parse(args []string) (*commandLine, *kong.Context, error) {
	cli := &commandLine{}
	parser, err := newParser(cli)
	if err == nil {
		args, err = respell(parser.Model, args)
	}
	if err != nil {
		return nil, nil, err
	}
	selected, err := parser.Parse(args)
	return cli, selected, err
}

func newParser(cli *commandLine) (*kong.Kong, error) {
	return kong.New(cli,
		kong.Name("satcast"),
		kong.Description("Streams Bitcoin chain events, mempool events and watch matches."),
		kong.Vars{"version": versionLine},
		kong.DefaultEnvars("SATCAST"),
		kong.TypeMapper(reflect.TypeFor[chain.Network](), kong.MapperFunc(decodeNetwork)),
	)
}

type helpCommand struct {
	Command []string `arg:"" optional:"" help:"A command, such as run or ledger import."`
}

func (c *helpCommand) Run() error {
	_, _, err := parse(append(c.Command, "--help"))
	return err
}

var versionLine = fmt.Sprintf("satcast %s (satd.events.v1 as of satd %s, schema %d)", version.Satcast, version.Satd, version.Schema)

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println(versionLine)
	return err
}
