package worker

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// stamps holds when each message left and arrived, in nanoseconds since the epoch. A message's flag is its index.
type stamps struct {
	epoch    time.Time
	left     []int64
	arrived  []atomic.Int64
	arrivals chan struct{}
}

func newStamps(j *job.Job) *stamps {
	n := j.Lead + j.Count
	return &stamps{time.Now(), make([]int64, n), make([]atomic.Int64, n), make(chan struct{}, n)}
}

func (t *stamps) now() int64 { return int64(time.Since(t.epoch)) }

func (t *stamps) arrive(i int32) {
	if t.arrived[i].CompareAndSwap(0, t.now()) {
		t.arrivals <- struct{}{}
	}
}

func (s *sender) lone() (job.Result, error) {
	t := newStamps(s.job)
	return s.timed(t, t.arrive)
}

func (s *sender) relay(c Client) (result job.Result, err error) {
	t := newStamps(s.job)
	stop, err := c.Consume(s.job, func(_ string, _ int, _ int64, flag int32) { t.arrive(flag) })
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	sent := func(int32) {}
	if s.job.Kind == job.Relay {
		return s.timed(t, sent)
	}
	// Messages before and after the idle time show that the consumer was at work throughout.
	if err := s.paced(t, 0, s.job.Lead, sent); err != nil {
		return result, err
	}
	time.Sleep(time.Second) // for the last commits
	meter := StartMeter()
	time.Sleep(seconds(s.job.Seconds))
	result = meter.Stop()
	return result, s.paced(t, s.job.Lead, len(t.left), sent)
}

func (s *sender) timed(t *stamps, sent func(int32)) (job.Result, error) {
	if err := s.paced(t, 0, s.job.Lead, sent); err != nil {
		return job.Result{}, err
	}
	meter := StartMeter()
	err := s.paced(t, s.job.Lead, len(t.left), sent)
	result := meter.Stop()
	for i := s.job.Lead; i < len(t.left); i++ {
		result.Latencies = append(result.Latencies, float64(t.arrived[i].Load()-t.left[i])/1e3)
	}
	return result, err
}

// paced sends a range of messages one by one, and waits until they have arrived.
func (s *sender) paced(t *stamps, from, to int, sent func(int32)) error {
	var m rocketmq.Message
	start := time.Now()
	for i := from; i < to; i++ {
		if s.job.Rate > 0 {
			sleepUntil(start.Add(time.Duration(i-from) * time.Second / time.Duration(s.job.Rate)))
		}
		s.fill(&m, i)
		m.Flag, t.left[i] = int32(i), t.now()
		if err := s.Send(&m); err != nil {
			return err
		}
		sent(m.Flag)
	}
	timeout := time.After(Patience)
	for missing := to - from; missing > 0; missing-- {
		select {
		case <-t.arrivals:
		case <-timeout:
			return fmt.Errorf("%d of %d messages did not arrive in %v", missing, to-from, Patience)
		}
	}
	return nil
}

// sleepUntil asks the kernel, as Java's parkNanos does. An idle Go program runs its timers on whole milliseconds or
// when a socket wakes it, which would put every send just after the broker's dispatch, which is once a millisecond.
func sleepUntil(t time.Time) {
	for wait := time.Until(t); wait > 0; wait = time.Until(t) {
		length := syscall.NsecToTimespec(int64(wait))
		_ = syscall.Nanosleep(&length, nil) // a signal may cut it short
	}
}
