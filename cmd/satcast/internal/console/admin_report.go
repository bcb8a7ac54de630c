package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/apijson"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

// report is what an admin command prints: a table, or a line of the API's JSON for each row.
type report struct {
	out     Output
	table   *tabwriter.Writer // nil for JSON
	rows    uint32
	summary string
	missing []string
	failure error // the first, in writing
}

func newReport(out Output, asJSON bool) *report {
	if asJSON {
		return &report{out: out}
	}
	return &report{out: out, table: tabwriter.NewWriter(out.Results, 0, 0, 2, ' ', 0)}
}

// add takes a row both as a message and as headings and cells, which alternate.
func (r *report) add(row proto.Message, pairs ...any) {
	r.rows++
	if r.table == nil {
		line, err := apijson.Marshal(row)
		if err == nil {
			err = r.out.jsonLine(json.RawMessage(line))
		}
		r.failure = cmp.Or(r.failure, err)
		return
	}
	var headings, cells []string
	for pair := range slices.Chunk(pairs, 2) {
		headings, cells = append(headings, fmt.Sprint(pair[0])), append(cells, cmp.Or(inert(fmt.Sprint(pair[1])), "-"))
	}
	if r.rows == 1 {
		fmt.Fprintln(r.table, strings.Join(headings, "\t"))
	}
	fmt.Fprintln(r.table, strings.Join(cells, "\t"))
}

func (r *report) lacks(gateways []*api.MissingGateway) {
	for _, g := range gateways {
		if text := inert(g.Gateway + " (" + g.Cause + ")"); !slices.Contains(r.missing, text) {
			r.missing = append(r.missing, text)
		}
	}
}

// finish fails if a gateway is missing, so that a script does not take a part for the whole.
func (r *report) finish(err error) error {
	if r.table != nil {
		r.failure = r.table.Flush()
	}
	if err := cmp.Or(err, unwritten("the results", r.failure)); err != nil {
		return err
	}
	if r.summary != "" {
		r.out.note("%s", r.summary)
	}
	if len(r.missing) > 0 {
		return errors.New("that leaves out the gateway " + strings.Join(r.missing, ", and "))
	}
	return nil
}
