//go:build unix

package chaos

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/rocketmq/rocketmq/internal/history"
)

// gauge is something that a client must not pile up.
type gauge uint8

const (
	heap gauge = iota
	resident
	goroutines
	connections
	gaugeCount
)

// gauges has the slack that each may rise by, for buffers and workers that come and go with the load.
var gauges = [gaugeCount]struct {
	name  string
	slack int
}{
	heap:        {"heap KiB", 2 << 10},
	resident:    {"resident KiB", 8 << 10},
	goroutines:  {"goroutines", 16},
	connections: {"connections", 1},
}

func (g gauge) record(k kind, value int) record {
	return record{kind: k, message: history.Message(g), value: int64(value)}
}

func (w *worker) sample() []record {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	statm, err := os.ReadFile("/proc/self/statm")
	w.must(err)
	var allPages, residentPages int
	_, err = fmt.Sscan(string(statm), &allPages, &residentPages)
	w.must(err)
	return []record{
		heap.record(eventSample, int(memory.HeapAlloc>>10)),
		resident.record(eventSample, residentPages*os.Getpagesize()>>10),
		goroutines.record(eventSample, runtime.NumGoroutine()),
		connections.record(eventSample, w.links.count()),
	}
}

// medianOfQuarter takes the quarters from 0 to 3.
func medianOfQuarter(samples []int, quarter int) int {
	part := slices.Sorted(slices.Values(samples[quarter*len(samples)/4 : (quarter+1)*len(samples)/4]))
	return part[len(part)/2]
}

// checkFlat compares the last quarter with the second, since the first warms up.
func (g gauge) checkFlat(h *history.History, who string, samples []int) {
	h.Measured(fmt.Sprintf("%s of %s in the last quarter", gauges[g].name, who), medianOfQuarter(samples, 3), medianOfQuarter(samples, 1)+gauges[g].slack)
}
