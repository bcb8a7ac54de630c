package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// errTerminated is SIGTERM: a supervisor's request, which leaves time to drain. SIGINT is a
// person's, who does not want to wait.
var errTerminated = errors.New("terminated")

// untilSignal returns a context that the first signal to stop ends. A second one ends the process
// at once. Its goroutine lasts as long as the process.
func untilSignal() context.Context {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		first := <-signals
		signal.Stop(signals)
		if first == syscall.SIGTERM {
			stop(errTerminated)
		} else {
			stop(nil)
		}
	}()
	return ctx
}
