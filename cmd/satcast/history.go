package main

import (
	"context"

	"github.com/satcast/satcast/cmd/satcast/internal/console"
)

type historyCommand struct {
	History console.History `embed:""`
}

func (c *historyCommand) Run(ctx context.Context) error {
	return c.History.Print(ctx, standardOutput())
}
