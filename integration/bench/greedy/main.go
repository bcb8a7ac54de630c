// Command greedy runs the greedy clients until SIGTERM. Its argument is a file with their plan, in JSON.
// Its control listener answers with their tallies, and for /resume first has the laggard read.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/satcast/satcast/integration/internal/greedy"
	"github.com/satcast/satcast/internal/listen"
)

func main() {
	if err := run(os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, "greedy:", err)
		os.Exit(1)
	}
}

// run leaves its listener to the end of the process.
func run(path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var plan greedy.Plan
	if err := json.Unmarshal(text, &plan); err != nil {
		return err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	listen.Announce(slog.New(slog.NewTextHandler(os.Stderr, nil)), "control", l.Addr())

	mob, failed := greedy.New(plan), make(chan error, 1)
	go func() {
		failed <- http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/resume" {
				mob.Resume(r.Context())
			}
			_ = json.NewEncoder(w).Encode(mob.Tallies()) // It fails only if the benchmark has gone.
		}))
		stop()
	}()
	mob.Run(ctx)
	select {
	case err := <-failed:
		return err
	default:
		return nil
	}
}
