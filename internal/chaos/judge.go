//go:build unix

package chaos

import (
	"errors"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq/internal/history"
)

var errReported = errors.New("reported by the producer")

// judge turns the workers' events into a history, and times recoveries.
type judge struct {
	history history.History
	groups  [jobCount]*history.Group // of the jobs that consume
	batch   []history.Delivery

	outstanding                [jobCount]atomic.Int64 // sends without an outcome
	stored, inDoubt, notStored atomic.Int64
	watch                      atomic.Pointer[watch]

	mu      sync.Mutex
	samples [len(crew)][gaugeCount][]int
}

func newJudge() *judge {
	j := new(judge)
	for _, group := range []job{manual, ordered} {
		j.groups[group] = j.history.Group(group.String(), group.order())
	}
	// Faults may cause repeats, so they are counted rather than judged.
	j.history.Disturb()
	return j
}

func (j *judge) hear(e record) {
	who := crew[e.worker]
	group, delivery := j.groups[who.job], history.Delivery{Message: e.message, Place: e.place()}
	switch e.kind {
	case eventStored:
		j.history.Stored(e.message, delivery.Place)
		j.stored.Inc()
		j.outstanding[who.job].Dec()
		j.watch.Load().see(who.job, e)
	case eventInDoubt:
		j.history.Failed(e.message, errReported)
		j.inDoubt.Inc()
		j.outstanding[who.job].Dec()
	case eventNotStored:
		j.history.NotStored(e.message, errReported)
		j.notStored.Inc()
		j.outstanding[who.job].Dec()
	case eventInBatch:
		j.batch = append(j.batch, delivery)
		j.watch.Load().see(who.job, e)
	case eventDelivered:
		j.batch = append(j.batch, delivery)
		group.Delivered(who.name, j.batch...)
		j.batch = j.batch[:0]
		j.watch.Load().see(who.job, e)
	case eventAcked:
		group.Acked(who.name, delivery)
	case eventRefused:
		if group.Refused(who.name, delivery); who.job == manual {
			group.Kept(delivery)
		}
	case eventCommitted:
		group.Committed(delivery.Place)
	case eventLeftOver:
		j.history.Measured(gauges[e.message].name+" that "+who.name+" left after Close", int(e.value), 0)
	case eventSample:
		j.mu.Lock()
		defer j.mu.Unlock()
		j.samples[e.worker][e.message] = append(j.samples[e.worker][e.message], int(e.value))
	}
}

// watch times each job's return to a broker that has just become ready: until
// every queue there has stored or delivered a message. Keyless sends may choose
// their queues, so for them one is enough.
type watch struct {
	broker uint8
	since  time.Time

	mu     sync.Mutex
	queues [jobCount]uint8 // a bit for each one seen
	took   [jobCount]time.Duration
}

func (w *watch) see(j job, e record) {
	if w == nil || e.broker != w.broker || e.queue&inRetryTopic != 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queues[j] |= 1 << e.queue
	if w.took[j] == 0 && (j == keyless || w.queues[j] == 1<<queuesPerBroker-1) {
		w.took[j] = time.Since(w.since)
	}
}

// times has zero for a job that has not resumed.
func (w *watch) times() [jobCount]time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.took
}
