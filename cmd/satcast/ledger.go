package main

import (
	"context"

	"github.com/satcast/satcast/cmd/satcast/internal/console"
)

type ledgerCommands struct {
	Create ledgerCreateCommand `cmd:"" help:"Make a ledger, or change its settings."`
	Import ledgerImportCommand `cmd:"" help:"Add addresses or wallets to a ledger, with their labels."`
	Show   ledgerShowCommand   `cmd:"" help:"Print a ledger's settings, state and balance."`
	Follow ledgerFollowCommand `cmd:"" help:"Print a ledger's events, and wait for more."`
	Export ledgerExportCommand `cmd:"" help:"Print a ledger's payments as CSV."`
}

type ledgerCreateCommand struct {
	Create console.LedgerCreate `embed:""`
}

func (c *ledgerCreateCommand) Run(ctx context.Context) error {
	return c.Create.Put(ctx, standardOutput())
}

type ledgerImportCommand struct {
	Import console.LedgerImport `embed:""`
}

func (c *ledgerImportCommand) Run(ctx context.Context) error {
	return c.Import.Send(ctx, standardOutput())
}

type ledgerShowCommand struct {
	Show console.LedgerShow `embed:""`
}

func (c *ledgerShowCommand) Run(ctx context.Context) error {
	return c.Show.Print(ctx, standardOutput())
}

type ledgerFollowCommand struct {
	Follow console.LedgerFollow `embed:""`
}

func (c *ledgerFollowCommand) Run(ctx context.Context) error {
	return c.Follow.Follow(ctx, standardOutput())
}

type ledgerExportCommand struct {
	Export console.LedgerExport `embed:""`
}

func (c *ledgerExportCommand) Run(ctx context.Context) error {
	return c.Export.Print(ctx, standardOutput())
}
