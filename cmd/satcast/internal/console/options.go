// Package console is the commands that are a cluster's clients: tail, watch, history, ledger and admin.
//
// Each writes its results to one writer, a line at a time, and all else to another.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/satcast/satcast/client"
)

// firstRounds is how often a stream tries each server before any has answered, as a call always does.
const firstRounds = 4

// Options are those of every command.
type Options struct {
	Server              []string `default:"127.0.0.1:7350" placeholder:"HOST:PORT" help:"A gateway's gRPC address (default: ${default}). Give several to fail over."`
	Token               string   `placeholder:"TOKEN" help:"The bearer token, if the gateways want one. The environment hides it from other users."`
	TLS                 bool     `name:"tls" help:"Use TLS, and trust the system's authorities."`
	TLSCA               string   `name:"tls-ca" placeholder:"FILE" help:"Use TLS, and trust only these authorities."`
	TLSCert             string   `name:"tls-cert" placeholder:"FILE" help:"Use TLS, and present this certificate."`
	TLSKey              string   `name:"tls-key" placeholder:"FILE" help:"The key of --tls-cert."`
	AllowPlaintextToken bool     `help:"Let the token leave loopback without TLS."`
	JSON                bool     `name:"json" help:"Print one JSON object a line."`
}

// Output is where a command writes.
type Output struct{ Results, Notes io.Writer }

func (o Output) note(format string, args ...any) { fmt.Fprintf(o.Notes, format+"\n", args...) }

// newClient does not connect. onConnect is called whenever a stream has.
func (o *Options) newClient(out Output, onConnect func(client.Server)) (*client.Client, error) {
	cfg := client.Config{
		Token: strings.TrimSpace(o.Token), AllowPlaintextToken: true,
		MaxFirstAttempts: firstRounds * len(o.Server),
		Logger:           slog.New(noteHandler{out}),
		OnConnect: func(s client.Server) {
			out.note("connected to %s (%s)", s.Address, s.Network)
			onConnect(s)
		},
	}
	var err error
	if o.TLS || o.TLSCA+o.TLSCert+o.TLSKey != "" {
		if cfg.TLS, err = client.LoadTLS(o.TLSCA, o.TLSCert, o.TLSKey); err != nil {
			return nil, err
		}
	}
	for _, address := range o.Server {
		address = strings.TrimSpace(address)
		host, port, _ := net.SplitHostPort(address) // a failure leaves no port
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, fmt.Errorf("--server: %q is not HOST:PORT", address)
		}
		if cfg.Token != "" && cfg.TLS == nil && !o.AllowPlaintextToken && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return nil, fmt.Errorf("the token would reach %s in plaintext: give --tls, or --allow-plaintext-token", address)
		}
		cfg.Servers = append(cfg.Servers, address)
	}
	c, err := client.New(cfg)
	if err == nil {
		out.note("connecting to %s", strings.Join(cfg.Servers, " or "))
	}
	return c, err
}

// outcome returns what a command that err has stopped should exit with. Being asked to stop is no
// failure, and neither is a reader that has seen enough.
func outcome(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return plain(err)
}
