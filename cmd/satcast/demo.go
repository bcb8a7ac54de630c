package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
	"time"

	"github.com/satcast/satcast/cmd/satcast/internal/demo"
	publisher "github.com/satcast/satcast/core-publisher"
	gateway "github.com/satcast/satcast/edge-gateway"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

var demoGreeting = template.Must(template.New("").Parse(`
satcast is running a regtest demo. Stop it with Ctrl-C.

  Page       http{{.S}}://{{.HTTP}}/
  gRPC       {{.GRPC}}
  WebSocket  ws{{.S}}://{{.HTTP}}/ws
  SSE        http{{.S}}://{{.HTTP}}/sse
  API        http{{.S}}://{{.HTTP}}/openapi.json
  JSON-RPC   http://{{.RPC}}

This address is paid about once a second, and a block is mined every ten:

  {{.Address}}

The ledger "{{.Ledger}}" has that address, and says what to credit.
In another terminal, ask for its balance, read its feed, or follow the feed:

  curl http{{.S}}://{{.HTTP}}/v1/ledgers/{{.Ledger}}/balance
  curl 'http{{.S}}://{{.HTTP}}/v1/ledgers/{{.Ledger}}/events?after=0&wait=30'
  curl -N -H 'Accept: text/event-stream' http{{.S}}://{{.HTTP}}/v1/ledgers/{{.Ledger}}/events
  {{.Program}} ledger follow {{.Connect}} {{.Ledger}}

Without a ledger, follow the address's payments from pending to final:

  {{.Program}} watch {{.Connect}} --confirmations 3 {{.Address}}

Ask for its payments so far, and its balance:

  {{.Program}} history {{.Connect}} {{.Address}}
  curl http{{.S}}://{{.HTTP}}/v1/history -d '{"items":["{{.Address}}"]}'

Follow every mempool and chain event:

  {{.Program}} tail {{.Connect}}
  curl -N 'http{{.S}}://{{.HTTP}}/sse?categories=3'

Watch the address, over gRPC or WebSocket:

  grpcurl {{.Plaintext}}-d '{"set_categories":{"categories":2}} {"add_scripts":{"addresses":["{{.Address}}"]}}' {{.GRPC}} satd.events.v1.NodeEventStream/Watch
  echo '{"type":"add_scripts","addresses":["{{.Address}}"]}' | websocat -n 'ws{{.S}}://{{.HTTP}}/ws?categories=2'

Ask the node:

  curl --user {{.Credential}} -d '{"id":1,"method":"getblockchaininfo"}' http://{{.RPC}}

`))

// demoFolder starts the name of a temporary one.
const demoFolder = "satcast-demo-"

func checkDemo(cfg *publisher.Config) error {
	if cfg.Network != chain.Regtest {
		return errors.New("--demo runs on regtest only")
	}
	if cfg.Core.RPC != "" {
		return errors.New("--demo mines on the embedded node, which does not run with --core-rpc")
	}
	return nil
}

// prepareDemo turns the address index on, and gives the demo a temporary folder unless it has one of its own.
func prepareDemo(p *process, cfg *publisher.Config) error {
	if err := checkDemo(cfg); err != nil {
		return err
	}
	cfg.AddressIndex = true
	if cfg.DataDir != "" {
		return nil
	}
	dir, err := os.MkdirTemp("", demoFolder)
	if err != nil {
		return err
	}
	cfg.DataDir, p.closers = dir, append(p.closers, func() error { return os.RemoveAll(dir) })
	return nil
}

// runDemo greets the user once everything that the greeting suggests will work.
func runDemo(ctx context.Context, p *process, c *runCommand, pub *publisher.Publisher, gw *gateway.Gateway) error {
	if !await(ctx, p.ready) {
		return nil
	}
	facts := struct{ GRPC, HTTP, RPC, S, Plaintext, Credential, Address, Program, Connect, Ledger string }{
		GRPC: gw.GRPCAddr().String(), HTTP: gw.HTTPAddr().String(), RPC: pub.RPCAddr().String(),
		Program: shellQuote(os.Args[0]), Connect: "--server " + shellQuote(gw.GRPCAddr().String()),
		Credential: `"$(cat ` + shellQuote(pub.CookiePath()) + `)"`, Ledger: demo.LedgerName,
	}
	if path, err := filepath.Abs(os.Args[0]); err == nil && filepath.Base(path) != os.Args[0] {
		facts.Program = shellQuote(path) // it is not from the PATH, and the other terminal may be in another folder
	}
	rpc, err := regtest.NewCookieClient(facts.RPC, pub.CookiePath())
	if user := c.Publisher.RPCUser; user != "" {
		rpc, facts.Credential = regtest.NewClient(facts.RPC, user, c.Publisher.RPCPassword), shellQuote(user) // curl asks for the password
	} else if err != nil {
		return fmt.Errorf("demo: %w", err)
	}
	if c.Gateway.HTTPCert != "" {
		facts.S = "s"
	}
	if c.Gateway.GRPCCert == "" {
		facts.Plaintext = "-plaintext "
	} else {
		facts.Connect += " --tls-ca " + shellQuote(c.Gateway.GRPCCert)
	}

	d := demo.New(rpc, p.log)
	if err := d.Prepare(ctx); err != nil {
		return fmt.Errorf("demo: %w", err)
	}
	if !await(ctx, func() error { return gw.HistoryReady(ctx) }) {
		return nil
	}
	if err := d.Enrol(ctx, c.Gateway.Ledgers); err != nil {
		return fmt.Errorf("demo: %w", err)
	}
	facts.Address = d.Address()
	if err := demoGreeting.Execute(os.Stdout, facts); err != nil {
		return err
	}
	return d.Run(ctx)
}

// await reports whether ready passed before ctx ended.
func await(ctx context.Context, ready func() error) bool {
	for ready() != nil {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}

var shellSafe = regexp.MustCompile(`^[\w./:-]+$`)

func shellQuote(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
