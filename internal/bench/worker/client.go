package worker

import (
	"errors"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// Client adapts a library to the load loops.
type Client struct {
	// Produce starts a producer. done is called once for each SendAsync that returned nil.
	Produce func(j *job.Job, done func(error)) (Producer, error)
	// Consume starts a consumer of the job's kind.
	Consume func(j *job.Job, handle Handler) (stop func() error, err error)
}

// Producer is a started producer. It must not keep a message, only its body.
type Producer struct {
	Send, SendAsync func(*rocketmq.Message) error
	Stop            func() error
}

// Handler takes one delivery.
type Handler func(topic string, queue int, offset int64, flag int32)

// Run runs one job.
func (c Client) Run(j *job.Job) (job.Result, error) {
	if j.Kind.Sends() {
		return c.send(j)
	}
	tally := NewTally(j)
	if j.Kind == job.Blocked {
		return c.blocked(j, tally)
	}
	stop, err := c.Consume(j, tally.See)
	if err != nil {
		return job.Result{}, err
	}
	result, err := tally.Wait(Patience)
	return result, errors.Join(err, stop())
}

// blocked reads the peak memory while no handler returns, and then drains the backlog.
func (c Client) blocked(j *job.Job, tally *Tally) (job.Result, error) {
	entered, release := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	stop, err := c.Consume(j, func(topic string, queue int, offset int64, flag int32) {
		enter()
		<-release
		tally.See(topic, queue, offset, flag)
	})
	if err != nil {
		return job.Result{}, err
	}
	select {
	case <-entered:
	case <-time.After(Patience):
		close(release)
		return job.Result{}, errors.Join(errors.New("no message reached the handler"), stop())
	}
	time.Sleep(seconds(j.Seconds))
	peak, peakErr := job.ProcBytes("/proc/self/status", "VmHWM")
	close(release)
	result, err := tally.Wait(Patience)
	result.PeakBytes = peak
	return result, errors.Join(peakErr, err, stop())
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
