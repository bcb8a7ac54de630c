// Deposits credits accounts in SQLite with the payments to their addresses, each exactly once.
//
// A batch's changes, the credits that follow from them and its checkpoint are one transaction. So
// the program can be killed at any moment, and goes on from where the database is.
package main

import (
	"context"
	"database/sql"
	"flag"
	"time"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/cli"
)

var (
	path          = flag.String("db", "deposits.db", "the SQLite `file`")
	confirmations = flag.Uint("confirmations", 6, "how many a deposit needs to be credited")
	wait          = flag.Duration("wait", 30*time.Second, "how long add waits for the gateway, and then for the follower")
	rescan        = cli.Height("rescan", "do not resume, but read the chain again from this `height`, however old")
)

func main() { cli.Main("follow | add ACCOUNT ADDRESS | journal", run) }

func run(ctx context.Context, cfg client.Config) error {
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	var command func(*sql.DB) error
	switch name, args := flag.Arg(0), flag.NArg()-1; {
	case name == "follow" && args == 0 && *confirmations > 0:
		command = func(db *sql.DB) error { return follow(ctx, db, c) }
	case name == "add" && args == 2:
		command = func(db *sql.DB) error { return add(ctx, db, c, flag.Arg(1), flag.Arg(2)) }
	case name == "journal" && args == 0:
		command = printJournal
	default:
		return cli.ErrUsage
	}
	db, err := open(ctx, *path)
	if err != nil {
		return err
	}
	defer db.Close()
	return command(db)
}
