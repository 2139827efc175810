package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

// The targets that all main workloads share.
const (
	ceilingShare   = 0.85
	tunedSpeedup   = 2
	cpuShare       = 1.0 / 4
	cpuShareZipped = 1.0 / 3
	maxAllocations = 2
	storedMargin   = 1.1
	maxIdleCores   = 0.01
	maxPeakMiB     = 400
)

var (
	defaultPeers = []suite.Client{suite.Go, suite.Java}
	// A peer's defaults are among the settings that it can be tuned to.
	allPeers = []suite.Client{suite.Go, suite.Java, suite.GoTuned, suite.JavaTuned}
)

// line is every client's result in one workload on one broker. A figure that is not known is NaN, and so is
// whatever is worked out from it.
type line struct {
	suite.Workload
	broker string
	rows   map[suite.Client]Row
}

// lines groups rows by broker and workload. Of two rows for the same client the later counts.
func lines(rows []Row) (all []line) {
	var brokers []string
	for _, row := range rows {
		brokers = append(brokers, row.Broker)
	}
	slices.Sort(brokers)
	for _, broker := range slices.Compact(brokers) {
		for _, w := range suite.Workloads() {
			l := line{w, broker, map[suite.Client]Row{}}
			for _, row := range rows {
				if row.Broker == broker && row.Workload == w.Name {
					l.rows[row.Client] = row
				}
			}
			if len(l.rows) > 0 {
				all = append(all, l)
			}
		}
	}
	return all
}

type figure func(Row) float64

func rate(r Row) float64        { return r.Rate }
func baseRate(r Row) float64    { return cmp.Or(r.BaseRate, math.NaN()) }
func cpu(r Row) float64         { return r.CPU }
func cores(r Row) float64       { return r.Cores }
func allocations(r Row) float64 { return r.Allocations }
func stored(r Row) float64      { return cmp.Or(r.StoredBytes, math.NaN()) }
func p50(r Row) float64         { return r.P50 }
func p99(r Row) float64         { return r.P99 }
func peak(r Row) float64        { return r.PeakMiB }

// best picks among the clients that have a result.
func (l line) best(pick func([]float64) float64, f figure, clients ...suite.Client) float64 {
	var values []float64
	for _, c := range clients {
		if row, ok := l.rows[c]; ok && row.Error == "" {
			values = append(values, f(row))
		}
	}
	if values == nil {
		return math.NaN()
	}
	return pick(values)
}

func (l line) of(c suite.Client, f figure) float64 { return l.best(slices.Max, f, c) }
func (l line) ours(f figure) float64               { return l.of(suite.Ours, f) }

// overLowest divides this library's figure by that of the default peer with the lowest.
func (l line) overLowest(f figure) float64 { return l.ours(f) / l.best(slices.Min, f, defaultPeers...) }
func (l line) overDefault() float64        { return l.ours(rate) / l.best(slices.Max, rate, defaultPeers...) }
func (l line) ofCeiling() float64          { return l.ours(rate) / l.of(suite.Ceiling, rate) }
func (l line) ofBase() float64             { return l.ours(rate) / l.ours(baseRate) }

func (l line) overTuned() float64 {
	if math.IsNaN(l.best(slices.Max, rate, suite.GoTuned, suite.JavaTuned)) {
		return math.NaN()
	}
	return l.ours(rate) / l.best(slices.Max, rate, allPeers...)
}

// verdict is "yes", or names the targets that are missed, or else those that lack a figure.
type verdict struct{ missed, unknown []string }

func (v *verdict) atLeast(name string, value, target float64) {
	if math.IsNaN(value) || math.IsNaN(target) {
		v.unknown = append(v.unknown, name)
	} else if value < target {
		v.missed = append(v.missed, name)
	}
}

func (v *verdict) atMost(name string, value, limit float64) { v.atLeast(name, limit, value) }

func (v *verdict) String() string {
	switch {
	case v.missed != nil:
		return "no: " + strings.Join(v.missed, ", ")
	case v.unknown != nil:
		return "unknown: " + strings.Join(v.unknown, ", ")
	}
	return "yes"
}

func (l line) holds() string {
	if l.rows[suite.Ours].Error != "" {
		return "no: failed"
	}
	var v verdict
	switch {
	case l.Section == suite.Main:
		l.judgeMain(&v)
	case l.Section == suite.Latency:
		v.atMost("p50", l.overLowest(p50), 1)
		v.atMost("p99", l.overLowest(p99), 1)
	case l.Base != "":
		v.atLeast("share", l.ofBase(), l.Share)
	case l.Section == suite.Feature:
		v.atLeast("speed", l.overDefault(), l.Speedup)
	case l.Kind == job.Idle:
		v.atMost("CPU", l.ours(cores), maxIdleCores)
	default:
		v.atMost("memory", l.ours(peak), maxPeakMiB)
	}
	return v.String()
}

func (l line) judgeMain(v *verdict) {
	if atCeiling := l.ofCeiling() >= ceilingShare; !atCeiling {
		v.atLeast("speed", l.overDefault(), l.Speedup)
		v.atLeast("tuned", l.overTuned(), tunedSpeedup)
	}
	if l.Compressed() {
		v.atMost("CPU", l.overLowest(cpu), cpuShareZipped)
		v.atMost("size", l.overLowest(stored), storedMargin)
	} else {
		v.atMost("CPU", l.overLowest(cpu), cpuShare)
	}
	v.atMost("allocations", l.ours(allocations), maxAllocations)
}

// cell shows a client's figure, divided by unit.
func (l line) cell(c suite.Client, f figure, unit float64) string {
	if l.rows[c].Error != "" {
		return "failed"
	}
	return number(l.of(c, f)/unit, "")
}

// number shows at least three significant digits.
func number(value float64, suffix string) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "-"
	}
	decimals := 0
	for limit := 100.0; value < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	return fmt.Sprintf("%.*f%s", decimals, value, suffix)
}
