package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/satcast/satcast/cmd/satcast/internal/console"
)

type tailCommand struct {
	Tail console.Tail `embed:""`
}

func (c *tailCommand) Run(ctx context.Context) error { return c.Tail.Follow(ctx, standardOutput()) }

type watchCommand struct {
	Watch console.Watch `embed:""`
}

func (c *watchCommand) Run(ctx context.Context) error { return c.Watch.Follow(ctx, standardOutput()) }

// standardOutput makes a closed pipe an error to the writer, rather than the process's death.
func standardOutput() console.Output {
	signal.Ignore(syscall.SIGPIPE)
	return console.Output{Results: os.Stdout, Notes: os.Stderr}
}
