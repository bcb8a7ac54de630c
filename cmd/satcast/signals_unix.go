//go:build unix

package main

import (
	"os"
	"syscall"
)

// reloadSignals are satd's: one for the token file and one for certificates. Either reloads both.
var reloadSignals = []os.Signal{syscall.SIGHUP, syscall.SIGUSR1}
