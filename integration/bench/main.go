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
	stock    *stock // set by run
}

func main() {
	var o options
	flag.StringVar(&o.only, "only", "", "run only the rows of these `names`, which commas separate")
	flag.BoolVar(&o.json, "json", false, "print one {name, value, target, ok} a line")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the clients, watches, mempool, rescan span and ledgers by this")
	flag.IntVar(&o.rounds, "rounds", 5, "how many measurements each median is taken from")
	flag.StringVar(&o.profiles, "profiles", "", "write the roles' CPU profiles to this `folder`")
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
	Target float64 `json:"target"`
	OK     bool    `json:"ok"`
}

// run prints each row's result to out, and what it was worked out from to notes. A missed target is a
// result. A missed event is an error.
func run(o options, chosen []row, out, notes io.Writer) error {
	var failed error
	o.stock = &stock{}
	for _, r := range chosen {
		var value float64
		if err := attempt(o, r.name, notes, func(t *trial) { value = r.measure(t) }); err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", r.name, err))
			continue
		}
		var err error
		if ok := r.holds(value); o.json {
			err = json.NewEncoder(out).Encode(result{r.name, value, r.target, ok})
		} else {
			_, err = fmt.Fprintf(out, "%-15s %6.2f%s, target %s %g: %s\n", r.name, value, r.unit, r.bound, r.target, verdicts[ok])
		}
		failed = errors.Join(failed, err)
	}
	return errors.Join(failed, o.stock.end())
}

var verdicts = map[bool]string{true: "ok", false: "MISSED"}
