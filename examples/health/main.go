// Health prints the node's alerts, and after each change the conditions that stand. Its token needs
// rpc:read. It exits with an error when no gateway answers, so that silence cannot pass for health.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/cli"
)

const triesPerServer = 3

func main() { cli.Main("", run) }

func run(ctx context.Context, cfg client.Config) error {
	if flag.NArg() != 0 {
		return cli.ErrUsage
	}
	standing := map[string]bool{}
	// A condition that cleared meanwhile is never reported, but those that stand are repeated.
	cfg.OnConnect = func(client.Server) { clear(standing) }
	cfg.MaxAttempts = triesPerServer * len(cfg.Servers)
	c, err := client.New(cfg)
	if err != nil {
		return err
	}

	var shown string
	for event, err := range c.Subscribe(client.SubscribeOptions{Categories: client.CategoryStatus | client.CategoryHeartbeat}).Events(ctx) {
		if err != nil {
			return err
		}
		switch e := event.(type) {
		case *client.Status:
			fmt.Printf("%s %s (%s): %s\n", e.Kind, e.State, e.Severity, e.Message)
			if e.State == "raised" {
				standing[e.Kind] = true
			} else {
				delete(standing, e.Kind)
			}
		case *client.Heartbeat:
			// By now a new connection has been told all that stands.
			summary := "healthy"
			if len(standing) > 0 {
				summary = "unhealthy: " + strings.Join(slices.Sorted(maps.Keys(standing)), ", ")
			}
			if summary != shown {
				shown = summary
				fmt.Println(summary)
			}
		}
	}
	return nil
}
