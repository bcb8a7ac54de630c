package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"os"
	"slices"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// The axis is logarithmic, from half as good as the target to eight times as good. These are in pixels.
const (
	chartTop, rowHeight        = 64, 22
	targetX, pixelsPerDoubling = 340, 100
)

type chartRow struct {
	result
	Figure, Goal   string
	Y, X, From, To int
}

// drawChart shows how far each result is beyond its target, since the rows have different units.
func drawChart(path, machine string, results []result) error {
	chart := struct {
		Machine                 string
		Rows                    []chartRow
		Ticks                   map[int]string
		TargetX, Bottom, Height int
	}{Machine: machine, TargetX: targetX, Ticks: map[int]string{}}
	for i, label := range []string{"½", "target", "2×", "4×", "8× better"} {
		chart.Ticks[targetX+(i-1)*pixelsPerDoubling] = label
	}
	for i, r := range slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.bound == noTarget }) {
		row := chartRow{r, fmt.Sprintf("%.3g%s", r.Value, r.unit), fmt.Sprintf("%s %g", r.bound, r.Target), chartTop + i*rowHeight, r.x(r.Value), r.x(r.Value), r.x(r.Value)}
		if r.High != 0 {
			row.From, row.To = r.x(r.Low), r.x(r.High)
		}
		chart.Rows = append(chart.Rows, row)
	}
	chart.Bottom = chartTop + len(chart.Rows)*rowHeight - rowHeight/2
	chart.Height = chart.Bottom + 30
	var svg bytes.Buffer
	if err := template.Must(template.New("chart").Parse(chartTemplate)).Execute(&svg, chart); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}

// x places a value on the axis, or at its end.
func (r result) x(value float64) int {
	doublings := math.Log2(max(value, math.SmallestNonzeroFloat64) / r.Target)
	if r.bound == atMost {
		doublings = -doublings
	}
	return targetX + int(min(max(doublings, -1), 3)*pixelsPerDoubling)
}
