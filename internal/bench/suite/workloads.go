// Package suite lists the benchmark's workloads, clients and targets.
package suite

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// Section is a group of workloads that share a table and a kind of target.
type Section int

// The sections, in the order in which they run.
const (
	Main Section = iota
	Latency
	Feature
	Scaling
	Footprint
)

// Security is what a workload's broker demands.
type Security int

// The kinds of broker.
const (
	Open Security = iota
	ACL
	TLS
)

// Workload is one row of the results.
type Workload struct {
	Name    string
	Section Section
	Kind    job.Kind
	Clients []Client
	// Size is the bytes of a body, and Queues are those of each topic.
	Size, Topics, Queues, Keys int
	// Stride is the number of messages among which the filter matches one.
	Stride int
	// RoundTrip is added to every request on its way to the broker.
	RoundTrip time.Duration
	Security  Security
	// Length is how long a run should last.
	Length time.Duration

	// Speedup is the target over the better default peer.
	Speedup float64
	// Share is the target as a part of this library's rate in the workload Base.
	Share float64
	Base  string
}

// CompressFrom is the size from which every client compresses a body by default.
const CompressFrom = 4 << 10

// Compressed reports whether the bodies are stored compressed.
func (w Workload) Compressed() bool { return w.Size >= CompressFrom && w.Kind != job.Blocked }

// RunsOn reports whether a broker, of RocketMQ 5 or not, has what the workload needs.
func (w Workload) RunsOn(v5 bool) bool { return v5 || w.Kind != job.Pop }

// Baseline returns the workload Base, to be run in turn with w and for as long: a broker's speed drifts too much for a
// comparison with another time.
func (w Workload) Baseline() Workload {
	all := Workloads()
	base := all[slices.IndexFunc(all, func(other Workload) bool { return other.Name == w.Base })]
	base.Section, base.Length = w.Section, w.Length
	return base
}

// InFlight returns the limit on unanswered sends.
func (w Workload) InFlight() int {
	if w.Kind == job.Async {
		return 512
	}
	return 64
}

// Workloads returns every workload.
func Workloads() []Workload {
	const short = 500 * time.Millisecond
	defaults, alone := []Client{Ours, Go, Java}, []Client{Ours}
	return slices.Concat(
		section(Main, Clients, 1200*time.Millisecond, []Workload{
			{Name: "async-128", Kind: job.Async, Size: 128, Speedup: 6},
			{Name: "async-1k", Kind: job.Async, Speedup: 4},
			{Name: "sync64-128", Kind: job.Sync, Size: 128, Speedup: 5},
			{Name: "sync64-1k", Kind: job.Sync, Speedup: 3.5},
			{Name: "sync64-16k", Kind: job.Sync, Size: 16 << 10, Speedup: 2.5},
			{Name: "push-128", Kind: job.Push, Size: 128, Speedup: 3},
			{Name: "push-1k", Kind: job.Push, Speedup: 2.5},
			{Name: "ordered-1k", Kind: job.Ordered, Speedup: 2.5},
			{Name: "rtt-1k", Kind: job.Push, Queues: 1, RoundTrip: 2 * time.Millisecond, Speedup: 10},
		}),
		section(Latency, defaults, time.Second, []Workload{
			{Name: "latency-send", Kind: job.Lone},
			{Name: "latency-handler", Kind: job.Relay},
		}),
		section(Feature, defaults, short, []Workload{
			{Name: "manual-1k", Kind: job.Manual, Clients: alone, Base: "push-1k", Share: 0.8},
			{Name: "batch-1k", Kind: job.Batch, Base: "push-1k", Share: 0.8},
			{Name: "pull-1k", Kind: job.Pull, Base: "push-1k", Share: 0.8},
			{Name: "bykey-1k", Kind: job.ByKey, Keys: 1000, Clients: alone, Base: "push-1k", Share: 0.8},
			{Name: "keyed-1k", Kind: job.Async, Keys: 1000, Base: "async-1k", Share: 0.7},
			{Name: "pop-1k", Kind: job.Pop, Clients: []Client{Ours, Java}, Speedup: 1},
			{Name: "transaction-1k", Kind: job.Transaction, Speedup: 1},
			{Name: "filter-128", Kind: job.Push, Size: 128, Stride: 100, Speedup: 1},
			{Name: "acl-async-1k", Kind: job.Async, Security: ACL, Speedup: 1},
			{Name: "acl-push-1k", Kind: job.Push, Security: ACL, Speedup: 1},
			{Name: "tls-async-1k", Kind: job.Async, Security: TLS, Speedup: 1},
			{Name: "tls-push-1k", Kind: job.Push, Security: TLS, Speedup: 1},
		}),
		section(Scaling, alone, 300*time.Millisecond, slices.Concat(scaling(job.Async), scaling(job.Push))),
		section(Footprint, alone, 0, []Workload{
			// Long enough to hold a heartbeat, a rebalance and the expiry of every long poll.
			{Name: "idle-640", Kind: job.Idle, Size: 128, Queues: 640, Length: 30 * time.Second},
			// Bodies so large that the limit on bytes, and not that on messages, must stop the pulling.
			{Name: "blocked-2g", Kind: job.Blocked, Size: 64 << 10, Length: 4 * time.Second},
		}),
	)
}

func scaling(kind job.Kind) (workloads []Workload) {
	for _, queues := range []int{1, 64, 640} {
		workloads = append(workloads, Workload{Name: fmt.Sprintf("%s-queues-%d", kind, queues), Kind: kind, Size: 128, Queues: queues})
	}
	workloads = append(workloads, Workload{Name: fmt.Sprintf("%s-topics-100", kind), Kind: kind, Size: 128, Topics: 100})
	for _, size := range []int{16, 333, 5001, 70_001, 1_000_003, 4 << 20} {
		workloads = append(workloads, Workload{Name: fmt.Sprintf("%s-body-%d", kind, size), Kind: kind, Size: size})
	}
	return workloads
}

// section fills in what its workloads leave out.
func section(s Section, clients []Client, length time.Duration, workloads []Workload) []Workload {
	for i := range workloads {
		w := &workloads[i]
		w.Section, w.Length = s, cmp.Or(w.Length, length)
		w.Size, w.Topics, w.Queues, w.Stride = cmp.Or(w.Size, 1<<10), cmp.Or(w.Topics, 1), cmp.Or(w.Queues, 8), cmp.Or(w.Stride, 1)
		if w.Clients == nil {
			w.Clients = clients
		}
	}
	return workloads
}
