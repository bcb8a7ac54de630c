// Package cli has what every example's main does alike: the flags that reach a gateway, stopping
// at a signal, and the exit code.
package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/satcast/satcast/client"
)

// ErrUsage has Main print the usage.
var ErrUsage = errors.New("wrong arguments")

// Main parses the flags and calls run, whose context ends at SIGINT or SIGTERM. arguments is for
// the usage, and names what follows the flags.
func Main(arguments string, run func(context.Context, client.Config) error) {
	server := flag.String("server", "127.0.0.1:7350", "the gRPC `addresses` of gateways, with commas between them")
	token := flag.String("token", "", "the bearer `token` (default $SATCAST_TOKEN, which other users cannot see)")
	secure := flag.Bool("tls", false, "use TLS, with the system's authorities")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage:", os.Args[0], "[flags]", arguments)
		flag.PrintDefaults()
	}
	flag.Parse()

	cfg := client.Config{Servers: strings.Split(*server, ","), Token: cmp.Or(*token, os.Getenv("SATCAST_TOKEN"))}
	if *secure {
		cfg.TLS = &tls.Config{}
	}
	cfg.AllowPlaintextToken = Private(cfg)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, cfg)
	stop()
	switch {
	case errors.Is(err, ErrUsage):
		flag.Usage()
		os.Exit(2)
	case err != nil && !errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// Private reports whether a secret may be sent to the gateways: over TLS, or within this machine.
func Private(cfg client.Config) bool {
	return cfg.TLS != nil || !slices.ContainsFunc(cfg.Servers, func(server string) bool {
		at, _ := netip.ParseAddrPort(server) // A name gives the zero value, which is not loopback.
		return !at.Addr().IsLoopback()
	})
}

// Height defines a flag for a block height, which is 0 by default.
func Height(name, usage string) *uint32 {
	height := new(uint32)
	flag.Func(name, usage, func(text string) error {
		n, err := strconv.ParseUint(text, 10, 32)
		*height = uint32(n)
		return err
	})
	return height
}
