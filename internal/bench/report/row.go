// Package report holds the benchmark's results, judges them against the targets, and renders them.
package report

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

// Figures are what is measured. Those that do not apply are zero.
type Figures struct {
	Rate float64 `json:"msgs_per_s"`
	CPU  float64 `json:"cpu_us_per_msg"`
	// Cores is the client's CPU time for each second.
	Cores       float64 `json:"cores"`
	Allocations float64 `json:"allocs_per_msg,omitempty"`
	StoredBytes float64 `json:"stored_bytes_per_msg,omitempty"`
	P50         float64 `json:"p50_us,omitempty"`
	P99         float64 `json:"p99_us,omitempty"`
	PeakMiB     float64 `json:"peak_rss_mib,omitempty"`
}

func (f *Figures) each() []*float64 {
	return []*float64{&f.Rate, &f.CPU, &f.Cores, &f.Allocations, &f.StoredBytes, &f.P50, &f.P99, &f.PeakMiB}
}

// Round is one measured run.
type Round struct {
	Messages int     `json:"msgs"`
	Seconds  float64 `json:"seconds"`
	Figures
}

// NewRound works out the figures of a run of count messages.
func NewRound(result job.Result, count int) Round {
	n := float64(count)
	return Round{count, result.Seconds, Figures{
		Rate:        n / result.Seconds,
		CPU:         result.CPUSeconds * 1e6 / n,
		Cores:       result.CPUSeconds / result.Seconds,
		Allocations: float64(result.Allocations) / n,
		P50:         quantile(result.Latencies, 0.5),
		P99:         quantile(result.Latencies, 0.99),
		PeakMiB:     float64(result.PeakBytes) / (1 << 20),
	}}
}

func (r Round) String() string {
	text := fmt.Sprintf("%.0f msg/s, %.2f µs CPU each, %d in %.2f s", r.Rate, r.CPU, r.Messages, r.Seconds)
	if r.P50 > 0 {
		text += fmt.Sprintf(", p50 %.0f µs, p99 %.0f µs", r.P50, r.P99)
	}
	return text
}

// Row is one client's result in one workload on one broker.
type Row struct {
	Broker   string       `json:"broker"`
	Workload string       `json:"workload"`
	Client   suite.Client `json:"client"`
	Figures
	// BaseRate is this library's rate in the workload's base, from rounds in turn with these.
	BaseRate float64    `json:"base_msgs_per_s,omitempty"`
	Tuning   job.Tuning `json:"tuning,omitzero"`
	Rounds   []Round    `json:"rounds,omitempty"`
	// Repeated holds the errors of runs that were made again, and Error the one that ended the client's runs.
	Repeated []string `json:"repeated,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// Summarize sets each figure to its median over the rounds. A client that failed has none.
func (r *Row) Summarize() {
	if r.Error != "" {
		return
	}
	for i, figure := range r.each() {
		var values []float64
		for _, round := range r.Rounds {
			values = append(values, *round.each()[i])
		}
		*figure = quantile(values, 0.5)
	}
}

// quantile interpolates between the two nearest values. It is zero if there are none.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	return sorted[below] + part*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

// Settings describes a tuning after a space, and is empty for the defaults.
func Settings(t job.Tuning) string {
	if t == (job.Tuning{}) {
		return ""
	}
	text, _ := json.Marshal(t) // it holds only numbers and a string
	return " " + string(text)
}

// Save writes rows as JSON.
func Save(path string, rows []Row) error {
	text, err := json.MarshalIndent(rows, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// Load reads what Save wrote.
func Load(path string) (rows []Row, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &rows); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return rows, nil
}
