// Deposits credits accounts in SQLite with the payments to their addresses, each exactly once.
//
// satcast keeps the addresses in a ledger, whose feed says what to credit. An event's credit and its place in the feed
// are one transaction. So the program can be killed at any moment, and goes on from where the database is.
package main

import (
	"context"
	"flag"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/cli"
)

var (
	path          = flag.String("db", "deposits.db", "the SQLite `file`")
	ledgerName    = flag.String("ledger", "deposits", "the ledger's `name`")
	confirmations = cli.Height("confirmations", "the `number` that a new deposit needs to be credited (default: as before, and at first 6)")
	from          = cli.Height("from", "have add also credit the blocks from this `height` on")
)

func main() { cli.Main("follow | add ACCOUNT ADDRESS | journal", run) }

func run(ctx context.Context, cfg client.Config) error {
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	var command func(bank) error
	switch name, args := flag.Arg(0), flag.NArg()-1; {
	case name == "follow" && args == 0:
		command = func(b bank) error { return b.follow(ctx) }
	case name == "add" && args == 2:
		command = func(b bank) error { return b.add(ctx, c, flag.Arg(1), flag.Arg(2)) }
	case name == "journal" && args == 0:
		command = bank.printJournal
	default:
		return cli.ErrUsage
	}
	db, err := open(*path)
	if err != nil {
		return err
	}
	defer db.Close()
	return command(bank{db, c.Ledger(*ledgerName)})
}
