package report

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

// The chart's measures, in pixels.
const (
	labelWidth = 100
	panelWidth = 400
	barWidth   = 300
	barHeight  = 12
	groupGap   = 14
	headHeight = 84
)

var colours = map[suite.Client]string{
	suite.Ours: "#d55e00", suite.Go: "#8ecae6", suite.GoTuned: "#0072b2",
	suite.Java: "#95d5b2", suite.JavaTuned: "#00805c", suite.Ceiling: "#bbbbbb",
}

// Chart draws the main workloads as SVG, with a panel for each broker. Each workload has its own scale.
func Chart(rows []Row) string {
	order := []suite.Client{suite.Ours, suite.Go, suite.GoTuned, suite.Java, suite.JavaTuned, suite.Ceiling}
	var body strings.Builder
	label := func(x, y int, style, text string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, style, html.EscapeString(text))
	}
	bar := func(x, y, width int, c suite.Client, text string) {
		fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x, y, width, barHeight-1, colours[c])
		label(x+width+4, y+barHeight-2, `font-size="11"`, text)
	}
	label(10, 22, `font-weight="bold"`, "Thousands of messages a second, each workload on its own scale")
	for i, c := range order {
		bar(10+i*82, 34, barHeight, c, string(c))
	}

	groupHeight := len(order)*barHeight + groupGap
	var brokers, workloads []string
	for _, l := range lines(rows) {
		if l.Section != suite.Main {
			continue
		}
		if !slices.Contains(brokers, l.broker) {
			label(labelWidth+len(brokers)*panelWidth, headHeight-12, `font-weight="bold"`, "RocketMQ "+l.broker)
			brokers = append(brokers, l.broker)
		}
		if !slices.Contains(workloads, l.Name) {
			label(10, headHeight+len(workloads)*groupHeight+groupHeight/2-2, "", l.Name)
			workloads = append(workloads, l.Name)
		}
		x, y := labelWidth+slices.Index(brokers, l.broker)*panelWidth, headHeight+slices.Index(workloads, l.Name)*groupHeight
		for i, c := range order {
			width := 0
			if share := l.of(c, rate) / l.best(slices.Max, rate, order...); !math.IsNaN(share) {
				width = max(1, int(share*barWidth))
			}
			bar(x, y+i*barHeight, width, c, l.cell(c, rate, 1e3))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, labelWidth+max(1, len(brokers))*panelWidth, headHeight+len(workloads)*groupHeight, &body)
}
