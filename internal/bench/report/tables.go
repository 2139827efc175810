package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

type column struct {
	head string
	cell func(line) string
}

type table struct {
	section suite.Section
	title   string
	columns []column
}

func tables() []table {
	ratio := func(head string, value func(line) float64) column {
		return column{head, func(l line) string { return number(value(l), "x") }}
	}
	percent := func(head string, value func(line) float64) column {
		return column{head, func(l line) string { return number(100*value(l), "%") }}
	}
	own := func(head string, f figure) column {
		return column{head, func(l line) string { return l.cell(suite.Ours, f, 1) }}
	}
	each := func(suffix string, f figure, unit float64, clients ...suite.Client) (columns []column) {
		for _, c := range clients {
			columns = append(columns, column{string(c) + suffix, func(l line) string { return l.cell(c, f, unit) }})
		}
		return columns
	}
	three := []suite.Client{suite.Ours, suite.Go, suite.Java}
	overDefault, target, holds := ratio("over default", line.overDefault), column{"target", line.target}, column{"holds", line.holds}
	cpuRatio := percent("CPU of peer's", func(l line) float64 { return l.overLowest(cpu) })
	return []table{
		{suite.Main, "Throughput, in thousands of messages a second", append(each("", rate, 1e3, suite.Clients...),
			overDefault, target, ratio("over tuned", line.overTuned), percent("of ceiling", line.ofCeiling), cpuRatio, holds)},
		{suite.Main, "Cost of a message: client CPU in µs, allocations and stored bytes", slices.Concat(each("", cpu, 1, suite.Clients...),
			each(" allocs", allocations, 1, suite.Ours, suite.Go), each(" bytes", stored, 1, three...))},
		{suite.Latency, "Latency at 1,000 messages a second, in µs", slices.Concat(
			each(" p50", p50, 1, three...), each(" p99", p99, 1, three...), []column{holds})},
		{suite.Feature, "Features, in thousands of messages a second", append(each("", rate, 1e3, three...),
			overDefault, percent("of base", line.ofBase), target, own("CPU µs", cpu), own("allocs", allocations), holds)},
		{suite.Scaling, "Scaling", []column{
			own("msg/s", rate), {"MB/s", func(l line) string { return l.cell(suite.Ours, rate, 1e6/float64(l.Size)) }},
			own("CPU µs", cpu), own("allocs", allocations)}},
		{suite.Footprint, "Footprint", []column{{"ours", line.footprint}, target, holds}},
	}
}

func (l line) target() string {
	switch {
	case l.Base != "":
		return fmt.Sprintf("%.0f%% of %s", 100*l.Share, l.Base)
	case l.Kind == job.Idle:
		return fmt.Sprintf("%g%% of a core", 100*maxIdleCores)
	case l.Kind == job.Blocked:
		return fmt.Sprintf("%d MiB", maxPeakMiB)
	}
	return fmt.Sprintf("%gx", l.Speedup)
}

func (l line) footprint() string {
	if l.Kind == job.Idle {
		return number(100*l.ours(cores), "% of a core")
	}
	return number(l.ours(peak), " MiB")
}

// Markdown returns the tables, aligned so that they also read well in a terminal.
func Markdown(rows []Row) string {
	var text strings.Builder
	all := lines(rows)
	for _, t := range tables() {
		cells := [][]string{{"broker", "workload"}}
		for _, c := range t.columns {
			cells[0] = append(cells[0], c.head)
		}
		for _, l := range all {
			if l.Section != t.section {
				continue
			}
			row := []string{l.broker, l.Name}
			for _, c := range t.columns {
				row = append(row, c.cell(l))
			}
			cells = append(cells, row)
		}
		if len(cells) > 1 {
			fmt.Fprintf(&text, "### %s\n\n", t.title)
			writeTable(&text, cells)
		}
	}
	for _, row := range rows {
		for _, cause := range row.Repeated {
			fmt.Fprintf(&text, "- %s, %s, %s: a run was repeated after %q\n", row.Broker, row.Workload, row.Client, cause)
		}
		if row.Error != "" {
			fmt.Fprintf(&text, "- %s, %s, %s: failed with %q\n", row.Broker, row.Workload, row.Client, row.Error)
		}
	}
	return text.String()
}

func writeTable(text *strings.Builder, cells [][]string) {
	widths := make([]int, len(cells[0]))
	for _, row := range cells {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, head := range cells[0] {
		if rule[i] = strings.Repeat("-", widths[i]-1) + ":"; i < 2 || head == "holds" {
			rule[i], widths[i] = strings.Repeat("-", widths[i]), -widths[i] // words go to the left
		}
	}
	for _, row := range slices.Insert(cells, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(text, "| %*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	text.WriteString("\n")
}
