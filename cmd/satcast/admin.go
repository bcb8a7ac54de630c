package main

import (
	"context"

	"github.com/satcast/satcast/cmd/satcast/internal/console"
)

type adminCommands struct {
	Streams adminStreamsCommand `cmd:"" help:"List the region's streams, with their lag and what each is waiting for."`
	End     adminEndCommand     `cmd:"" help:"End a stream. Its client may reconnect."`
	Tenants adminTenantsCommand `cmd:"" help:"List the tenants, with their streams, watches, stored scripts and refusals."`
	Revoke  adminRevokeCommand  `cmd:"" help:"End the streams of a signed token's subject, and refuse its tokens from now on."`
	Restore adminRestoreCommand `cmd:"" help:"Admit a revoked subject again."`
	Revoked adminRevokedCommand `cmd:"" help:"List the revoked subjects."`
}

type adminStreamsCommand struct {
	Streams console.AdminStreams `embed:""`
}

func (c *adminStreamsCommand) Run(ctx context.Context) error {
	return c.Streams.Print(ctx, standardOutput())
}

type adminEndCommand struct {
	End console.AdminEnd `embed:""`
}

func (c *adminEndCommand) Run(ctx context.Context) error { return c.End.End(ctx, standardOutput()) }

type adminTenantsCommand struct {
	Lists console.AdminLists `embed:""`
}

func (c *adminTenantsCommand) Run(ctx context.Context) error {
	return c.Lists.PrintTenants(ctx, standardOutput())
}

type adminRevokedCommand struct {
	Lists console.AdminLists `embed:""`
}

func (c *adminRevokedCommand) Run(ctx context.Context) error {
	return c.Lists.PrintRevoked(ctx, standardOutput())
}

type adminRevokeCommand struct {
	Subject console.AdminSubject `embed:""`
}

func (c *adminRevokeCommand) Run(ctx context.Context) error {
	return c.Subject.Revoke(ctx, standardOutput())
}

type adminRestoreCommand struct {
	Subject console.AdminSubject `embed:""`
}

func (c *adminRestoreCommand) Run(ctx context.Context) error {
	return c.Subject.Restore(ctx, standardOutput())
}

type statusCommand struct {
	Status console.Status `embed:""`
}

func (c *statusCommand) Run(ctx context.Context) error { return c.Status.Print(ctx, standardOutput()) }
