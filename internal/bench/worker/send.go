package worker

import (
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// sender loads one producer.
type sender struct {
	Producer
	job    *job.Job
	bodies [][]byte
	keys   []string
	window window
}

func (c Client) send(j *job.Job) (result job.Result, err error) {
	s := &sender{job: j, window: window{wake: make(chan struct{}, 1)}}
	if s.bodies, err = j.Bodies(); err != nil {
		return result, err
	}
	for i := range j.Keys {
		s.keys = append(s.keys, "key-"+strconv.Itoa(i))
	}
	if s.Producer, err = c.Produce(j, s.window.finish); err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()

	load := s.sendSync
	switch j.Kind {
	case job.Async:
		load = s.sendAsync
	case job.Lone:
		return s.lone()
	case job.Relay, job.Idle:
		return s.relay(c)
	}
	if err := load(j.Lead); err != nil {
		return result, err
	}
	meter := StartMeter()
	err = load(j.Count)
	return meter.Stop(), err
}

// fill makes m the i-th message.
func (s *sender) fill(m *rocketmq.Message, i int) {
	n := uint32(i) // which divides faster
	m.Topic, m.Body = s.job.Topics[n%uint32(len(s.job.Topics))], s.bodies[n%uint32(len(s.bodies))]
	if s.keys != nil {
		m.ShardingKey = s.keys[n%uint32(len(s.keys))]
	}
}

func (s *sender) sendSync(count int) error {
	var senders errgroup.Group
	for first := range s.job.InFlight {
		senders.Go(func() error {
			var m rocketmq.Message
			for i := first; i < count; i += s.job.InFlight {
				s.fill(&m, i)
				if err := s.Send(&m); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return senders.Wait()
}

func (s *sender) sendAsync(count int) error {
	var m rocketmq.Message
	w := &s.window
	w.finished.Store(0)
	finished, limit := 0, s.job.InFlight
	for i := range count {
		if i-finished >= limit {
			finished = w.await(i - limit + 1)
		}
		s.fill(&m, i)
		if err := s.SendAsync(&m); err != nil {
			w.finish(err)
		}
	}
	w.await(count)
	if failed := w.failed.Load(); failed > 0 {
		return fmt.Errorf("%d of %d sends failed, the first with: %w", failed, count, w.firstErr)
	}
	return nil
}

// window is a semaphore for one sender that takes no lock while there is room.
type window struct {
	finished, failed atomic.Int64
	firstErr         error
	waiting          atomic.Bool
	wake             chan struct{}
}

func (w *window) finish(err error) {
	if err != nil && w.failed.Add(1) == 1 {
		w.firstErr = err
	}
	w.finished.Add(1)
	if w.waiting.Load() && w.waiting.Swap(false) {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// await returns the number of finished sends once it is at least n.
func (w *window) await(n int) int {
	for {
		if finished := int(w.finished.Load()); finished >= n {
			return finished
		}
		w.waiting.Store(true)
		if int(w.finished.Load()) < n {
			<-w.wake
		}
	}
}
