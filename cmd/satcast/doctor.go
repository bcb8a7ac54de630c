package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	publisher "github.com/satcast/satcast/core-publisher"
	gateway "github.com/satcast/satcast/edge-gateway"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/listen"
	relay "github.com/satcast/satcast/region-relay"
)

// doctorCommands hold the roles' own commands, so that their options are read in just the same way.
//
//nolint:staticcheck // kong takes the tag "set" once for each variable.
type doctorCommands struct {
	All       doctorOf[runCommand]       `cmd:"" name:"run" set:"drain_delay=0s" set:"drain_period=0s" help:"Check the options of satcast run."`
	Publisher doctorOf[publisherCommand] `cmd:"" help:"Check a publisher's."`
	Relay     doctorOf[relayCommand]     `cmd:"" help:"Check a relay's."`
	Matcher   doctorOf[matcherCommand]   `cmd:"" aliases:"shard" help:"Check a shard's."`
	Gateway   doctorOf[gatewayCommand]   `cmd:"" set:"drain_delay=5s" set:"drain_period=10s" help:"Check a gateway's."`
	Keeper    doctorOf[keeperCommand]    `cmd:"" help:"Check a keeper's."`
}

type checkable interface {
	check(context.Context, checkup.Report)
}

type doctorOf[C checkable] struct {
	Command C `embed:""`
}

func (d *doctorOf[C]) Run(ctx context.Context) error {
	counts := map[checkup.Verdict]int{}
	d.Command.check(ctx, func(f checkup.Finding) {
		if ctx.Err() == nil { // after Ctrl-C, every server would seem to be away
			counts[f.Verdict]++
			printFinding(os.Stdout, f)
		}
	})
	total := fmt.Sprintf("failures: %d, warnings: %d", counts[checkup.Failure], counts[checkup.Warning])
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("the checks were interrupted (%s)", total)
	case counts[checkup.Failure] > 0:
		return fmt.Errorf("this configuration would not work (%s)", total)
	}
	_, err := fmt.Printf("No check failed (warnings: %d).\n", counts[checkup.Warning])
	return err
}

func printFinding(w io.Writer, f checkup.Finding) {
	const columns = "%-4s  %-11s  %s\n"
	fmt.Fprintf(w, columns, f.Verdict, f.Subject, oneLine(f.Text))
	if f.Remedy != "" {
		fmt.Fprintf(w, columns, "", "", "Remedy: "+oneLine(f.Remedy))
	}
}

// oneLine keeps a file's name or a server's words from passing for a finding, or from steering the terminal.
func oneLine(text string) string {
	if descriptor.HoldsPrivateKey(text) { // one in the wrong place is quoted, as a missing file
		return descriptor.ErrPrivateKey.Error()
	}
	var line strings.Builder
	for _, r := range strings.NewReplacer("\n\t", " ", "\n", "; ").Replace(text) {
		if strconv.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

func (c runCommand) check(ctx context.Context, report checkup.Report) {
	c.Common.check(report)
	if c.Demo && report.Options(checkDemo(&c.Publisher)) && c.Publisher.DataDir == "" {
		c.Publisher.DataDir = filepath.Join(os.TempDir(), demoFolder)
	}
	hasFolder := checkPublisher(ctx, report, c.Common, &c.Publisher)
	checkGateway(ctx, report, c.Common, c.Gateway)
	if network := c.Publisher.Network; c.Ledgers.Database != "" {
		ledger.CheckPostgres(ctx, report, c.Ledgers.Database, network)
	} else if hasFolder {
		ledger.CheckSQLite(ctx, report, sqlitePath(c.Publisher.DataDir, network), network)
	}
}

func (c publisherCommand) check(ctx context.Context, report checkup.Report) {
	c.Common.check(report)
	checkPublisher(ctx, report, c.Common, &c.Publisher)
	limit.CheckFiles(report)
}

func (c relayCommand) check(ctx context.Context, report checkup.Report) {
	c.Common.check(report)
	if c.Relay.AllowUnauthenticated = c.Common.AllowUnauthenticated; report.Options(defaultDataDir(&c.Relay.DataDir)) {
		relay.Check(ctx, report, c.Relay)
	}
	limit.CheckFiles(report)
}

func (c matcherCommand) check(ctx context.Context, report checkup.Report) {
	c.Common.check(report)
	bus.CheckClient(ctx, report, c.Bus)
}

func (c gatewayCommand) check(ctx context.Context, report checkup.Report) {
	c.Common.check(report)
	checkGateway(ctx, report, c.Common, c.Gateway)
	if network := bus.CheckClient(ctx, report, c.Bus); c.Ledgers.Database != "" {
		ledger.CheckPostgres(ctx, report, c.Ledgers.Database, network)
	}
}

func (c keeperCommand) check(ctx context.Context, report checkup.Report) {
	c.Common.check(report)
	if network := bus.CheckClient(ctx, report, c.Bus); report.Options(c.Ledgers.required()) {
		ledger.CheckPostgres(ctx, report, c.Ledgers.Database, network)
	}
	limit.CheckFiles(report)
}

func (c *commonOptions) check(report checkup.Report) {
	if c.Metrics != nil {
		report.Options(listen.Check("--metrics", *c.Metrics))
	}
}

// checkPublisher gives cfg its default folder, and reports whether there is one.
func checkPublisher(ctx context.Context, report checkup.Report, common commonOptions, cfg *publisher.Config) bool {
	if !report.Options(defaultDataDir(&cfg.DataDir)) {
		return false
	}
	cfg.AllowUnauthenticated = common.AllowUnauthenticated
	publisher.Check(ctx, report, *cfg)
	return true
}

func checkGateway(ctx context.Context, report checkup.Report, common commonOptions, cfg gateway.Config) {
	cfg.AllowUnauthenticated = common.AllowUnauthenticated
	gateway.Check(ctx, report, cfg)
}
