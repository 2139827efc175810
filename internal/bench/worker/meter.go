package worker

import (
	"runtime"
	"syscall"
	"time"

	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// Patience is how long a worker waits for messages that are due.
const Patience = 30 * time.Second

// Meter measures time, CPU and allocations over one window.
type Meter struct {
	allocations uint64
	cpu         time.Duration
	start       time.Time
}

// StartMeter opens the window.
func StartMeter() Meter { return Meter{allocations(), cpuTime(), time.Now()} }

// Stop closes the window.
func (m Meter) Stop() job.Result {
	elapsed, cpu := time.Since(m.start), cpuTime()-m.cpu
	return job.Result{Seconds: elapsed.Seconds(), CPUSeconds: cpu.Seconds(), Allocations: allocations() - m.allocations}
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
