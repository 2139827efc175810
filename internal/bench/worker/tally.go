package worker

import (
	"fmt"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// Tally checks that each message of a backlog arrives, and measures from the first to the last.
// A message costs it one atomic write.
type Tally struct {
	job      *job.Job
	topics   map[string]int
	perQueue int64
	seen     []atomic.Uint64 // a bit for each message
	first    sync.Once
	meter    Meter

	openWords atomic.Int64
	stray     atomic.Int64
	done      chan job.Result
}

// NewTally expects the job's backlog.
func NewTally(j *job.Job) *Tally {
	t := &Tally{
		job:      j,
		topics:   map[string]int{},
		perQueue: int64(j.Count / len(j.From)),
		seen:     make([]atomic.Uint64, (j.Count+63)/64),
		done:     make(chan job.Result, 1),
	}
	for i, topic := range j.Topics {
		t.topics[topic] = i
	}
	if used := j.Count % 64; used != 0 {
		t.seen[len(t.seen)-1].Store(math.MaxUint64 << used)
	}
	t.openWords.Store(int64(len(t.seen)))
	return t
}

// See counts one delivery. The signature is that of a Handler.
func (t *Tally) See(topic string, queue int, offset int64, _ int32) {
	t.first.Do(func() { t.meter = StartMeter() })
	if len(t.topics) > 1 {
		queue += t.topics[topic] * t.job.Queues
	}
	n, skipped := offset-t.job.From[queue], int64(0)
	if stride := int64(t.job.Stride); stride > 1 {
		n, skipped = n/stride, n%stride
	}
	if n < 0 || n >= t.perQueue || skipped != 0 {
		t.stray.Add(1)
		return
	}
	n += int64(queue) * t.perQueue
	bit := uint64(1) << (n & 63)
	if t.seen[n>>6].Or(bit) == ^bit && t.openWords.Add(-1) == 0 {
		t.done <- t.meter.Stop()
	}
}

// Wait returns once every message was seen, or says what was wrong.
func (t *Tally) Wait(patience time.Duration) (job.Result, error) {
	select {
	case result := <-t.done:
		if stray := t.stray.Load(); stray > 0 {
			return result, fmt.Errorf("%d messages arrived that were not asked for", stray)
		}
		return result, nil
	case <-time.After(patience):
		missing := 0
		for i := range t.seen {
			missing += bits.OnesCount64(^t.seen[i].Load())
		}
		return job.Result{}, fmt.Errorf("%d of %d messages did not arrive in %v", missing, t.job.Count, patience)
	}
}
