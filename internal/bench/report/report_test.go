package report

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

func row(workload string, c suite.Client, rate, cpu float64) Row {
	return Row{Broker: "5.5.1", Workload: workload, Client: c, Figures: Figures{Rate: rate, CPU: cpu}}
}

// field is a race in push-128, whose target is 3x, against the given figures of this library.
func field(rate, cpu, ceiling float64) []Row {
	return []Row{
		row("push-128", suite.Ours, rate, cpu),
		row("push-128", suite.Go, 100e3, 4), row("push-128", suite.Java, 200e3, 8),
		row("push-128", suite.GoTuned, 150e3, 3), row("push-128", suite.JavaTuned, 350e3, 5),
		row("push-128", suite.Ceiling, ceiling, 0.1),
	}
}

// cells returns a workload's row in the first table that has it.
func cells(t *testing.T, rows []Row, workload string) string {
	t.Helper()
	_, rest, found := strings.Cut(Markdown(rows), "| "+workload)
	require.True(t, found)
	rest, _, _ = strings.Cut(rest, "\n")
	return strings.Trim(strings.Join(strings.Fields(rest), " "), "| ")
}

func TestEachFigureIsItsOwnMedian(t *testing.T) {
	var r Row
	for _, f := range []Figures{{Rate: 900, CPU: 2}, {Rate: 10, CPU: 1}, {Rate: 20, CPU: 7}} {
		r.Rounds = append(r.Rounds, Round{Figures: f})
	}
	r.Summarize()
	assert.Equal(t, Figures{Rate: 20, CPU: 2}, r.Figures)
	assert.InDelta(t, 2.5, quantile([]float64{4, 1, 3, 2}, 0.5), 1e-9)
	assert.InDelta(t, 7, quantile([]float64{7}, 0.99), 1e-9)
}

func TestTableShowsRatios(t *testing.T) {
	assert.Equal(t, "800 | 100 | 200 | 150 | 350 | 1000 | 4.00x | 3x | 2.29x | 80.0% | 25.0% | yes", cells(t, field(800e3, 1, 1e6), "push-128"))
}

func TestVerdicts(t *testing.T) {
	failed := row("push-128", suite.Ours, 0, 0)
	failed.Error = "timeout"
	for _, test := range []struct {
		want string
		rows []Row
	}{
		{"no: speed, tuned", field(500e3, 1, 1e6)},
		{"no: tuned", field(650e3, 1, 1e6)},
		{"yes", field(500e3, 1, 550e3)}, // near the ceiling
		{"no: CPU", field(800e3, 1.1, 1e6)},
		{"unknown: speed, tuned, CPU", field(800e3, 1, 1e6)[:1]},
		{"no: failed", append(field(800e3, 1, 1e6), failed)},
	} {
		assert.Equal(t, test.want, lines(test.rows)[0].holds())
	}
}

func TestFailedPeerIsShownAndNotCompared(t *testing.T) {
	rows := field(800e3, 1, 1e6)
	rows[2].Error = "timeout"
	assert.Contains(t, cells(t, rows, "push-128"), "800 | 100 | failed | 150 | 350 | 1000 | 8.00x")
	assert.Contains(t, Markdown(rows), `java: failed with "timeout"`)
}

func TestShareOfBase(t *testing.T) {
	rows := []Row{row("manual-1k", suite.Ours, 75e3, 1)}
	rows[0].BaseRate = 100e3
	assert.Equal(t, "75.0 | - | - | - | 75.0% | 80% of push-1k | 1.00 | 0.000 | no: share", cells(t, rows, "manual-1k"))
}

func TestSavedRowsMakeAChart(t *testing.T) {
	path, rows := filepath.Join(t.TempDir(), "bench.json"), field(800e3, 1, 1e6)
	require.NoError(t, Save(path, rows))
	loaded, err := Load(path)
	require.NoError(t, err)
	assert.Equal(t, rows, loaded)

	var chart struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(Chart(loaded)), &chart))
	assert.Subset(t, chart.Texts, []string{"RocketMQ 5.5.1", "push-128", "800", "1000"})
}
