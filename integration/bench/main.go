// Command bench measures the satcast binary beside its peers, on Linux and over loopback. It is itself
// the load client, and every server is a process of its own. docs/performance.md explains the rows.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/satcast/satcast/integration/internal/cluster"
)

type options struct {
	only     string
	json     bool
	scale    float64
	rounds   int
	profiles string
	chart    string
	stock    *stock // set by run
}

func main() {
	var o options
	flag.StringVar(&o.only, "only", "", "run only the rows of these `names`, which commas separate")
	flag.BoolVar(&o.json, "json", false, "print one {name, value, low, high, target, ok} a line")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the clients, watches, mempool, rescan span and ledgers by this")
	flag.IntVar(&o.rounds, "rounds", 5, "how many measurements each median is taken from")
	flag.StringVar(&o.profiles, "profiles", "", "write the roles' CPU profiles to this `folder`")
	flag.StringVar(&o.chart, "chart", "", "draw the rows that have a target in this SVG `file`")
	flag.Parse()
	if err := buildAndRun(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func buildAndRun(o options) error {
	chosen, err := o.rows()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "satcast-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := cluster.Build(dir); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, machine())
	return run(o, chosen, os.Stdout, os.Stderr)
}

// rows returns those that the options ask for.
func (o options) rows() ([]row, error) {
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("unexpected %q: name a row with --only", flag.Arg(0))
	case !(o.scale > 0) || o.rounds < 1:
		return nil, errors.New("--scale and --rounds must be above 0")
	case o.only == "":
		return rows, nil
	}
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	wanted := strings.Split(o.only, ",")
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no row is named %q; there are %s", name, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(wanted, r.name) }), nil
}

// result is a line of --json.
type result struct {
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	Low    float64 `json:"low,omitzero"`
	High   float64 `json:"high,omitzero"`
	Target float64 `json:"target,omitzero"`
	OK     bool    `json:"ok"`
	bound  bound
	unit   string
}

func (r row) result(f figure) result {
	return result{r.name, f.value, f.low, f.high, r.target, r.holds(f.value), r.bound, r.unit}
}

func (r result) String() string {
	text := fmt.Sprintf("%-18s %6.2f%s", r.Name, r.Value, r.unit)
	if r.High != 0 {
		text += fmt.Sprintf(" (%.2f to %.2f)", r.Low, r.High)
	}
	if r.bound != noTarget {
		text += fmt.Sprintf(", target %s %g: %s", r.bound, r.Target, map[bool]string{true: "ok", false: "MISSED"}[r.OK])
	}
	return text
}

// run prints each row's results to out, and what they were worked out from to notes. A missed target is a
// result. A missed event is an error.
func run(o options, chosen []row, out, notes io.Writer) (failed error) {
	o.stock = &stock{}
	var all []result
	for _, r := range chosen {
		results, err := r.run(o, notes)
		for _, result := range results {
			if o.json {
				err = errors.Join(err, json.NewEncoder(out).Encode(result))
			} else if _, printErr := fmt.Fprintln(out, result); printErr != nil {
				err = printErr
			}
		}
		all, failed = append(all, results...), errors.Join(failed, err)
	}
	if o.chart != "" {
		failed = errors.Join(failed, drawChart(o.chart, machine(), all))
	}
	return errors.Join(failed, o.stock.end())
}

func (r row) run(o options, notes io.Writer) ([]result, error) {
	var f figure
	t := begin(o, r.name, notes, func(t *trial) { f.value = r.measure(t) })
	if err := t.end(); err != nil {
		return nil, fmt.Errorf("%s: %w", r.name, err)
	}
	if t.skipped {
		return nil, nil
	}
	if t.latest.value == f.value {
		f = t.latest
	}
	return append([]result{r.result(f)}, t.extras...), nil
}
