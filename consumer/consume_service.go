package consumer

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/rocketmq/rocketmq"
)

// consumeService calls handlers on a pool of workers. It is both of RocketMQ's
// consume services: the engine's lanes make it concurrent or orderly.
//
// A worker that takes a message wakes one more if work is left, and only one is
// on its way at a time. So a slow handler never holds up other messages, while
// quick ones are run back to back by few goroutines.
type consumeService struct {
	engine *engine

	// Guarded by engine.mu.
	workers int
	idle    []chan struct{}
	waking  bool
	stopped bool
	gone    chan struct{} // closed when stopped and without workers
}

func newConsumeService(e *engine) *consumeService {
	s := &consumeService{engine: e, gone: make(chan struct{})}
	e.wakeTaker = s.wakeWorker
	return s
}

func (s *consumeService) wakeWorker() {
	switch last := len(s.idle) - 1; {
	case s.waking || s.stopped:
	case last >= 0:
		s.waking = true
		s.idle[last] <- struct{}{}
		s.idle = s.idle[:last]
	case s.workers < s.engine.settings.concurrency:
		s.waking = true
		s.workers++
		s.engine.instance.Go(s.work)
	}
}

func (s *consumeService) work() {
	e := s.engine
	defer e.change(func() {
		s.workers--
		s.noteIfGone()
	})
	wake := make(chan struct{}, 1)
	var batch []*Delivery

	e.mu.Lock()
	s.waking = false
	for !s.stopped {
		var f *feed
		if f, batch = e.take(batch[:0], 0); f == nil {
			clear(batch[:cap(batch)])
			s.idle = append(s.idle, wake)
			e.unlock()
			<-wake
			e.mu.Lock()
			s.waking = false
			continue
		}
		for _, d := range batch {
			d.inHandler = true
			d.chunk.queue.inHandlers++
		}
		handle, shown := f.handle, batch
		e.unlock()
		if f.keepsBatch {
			shown = slices.Clone(batch)
		}
		r := resultOf(s.call(handle, shown, batch), len(batch))
		e.mu.Lock()
		s.conclude(batch, &r)
	}
	e.unlock()
}

var errGoexit = errors.New("rocketmq: the handler ended its goroutine")

func (s *consumeService) call(handle BatchHandler, shown, batch []*Delivery) (err error) {
	returned := false
	defer func() {
		if returned {
			return
		}
		if value := recover(); value != nil {
			err = &rocketmq.PanicError{Value: value, Stack: debug.Stack()}
			s.engine.instance.Report(fmt.Errorf("rocketmq: handler of %s: %w", batch[0].Topic, err))
			return
		}
		s.engine.change(func() { s.conclude(batch, &result{failed: verdict{cause: errGoexit}}) })
	}()
	err = handle((*deliveryContext)(batch[0]), shown)
	returned = true
	return err
}

// conclude applies a handler's result to the deliveries that it left open.
func (s *consumeService) conclude(batch []*Delivery, r *result) {
	for index, d := range batch {
		q := d.chunk.queue
		d.inHandler = false
		if q.inHandlers--; q.revoked != nil {
			s.engine.noteStragglerReturned(q)
		}
		if v := r.verdictFor(index); v.cause != nil || !d.takenOver {
			_ = s.engine.settle(d, v)
		}
		d.endScopeIfOver()
		q.noteProgress()
	}
}

// stop ends the workers, and waits for them unless ctx ends first.
func (s *consumeService) stop(ctx context.Context) {
	s.engine.change(func() {
		if s.stopped {
			return
		}
		s.stopped = true
		for _, wake := range s.idle {
			wake <- struct{}{}
		}
		s.noteIfGone()
	})
	select {
	case <-s.gone:
	case <-ctx.Done():
	}
}

func (s *consumeService) noteIfGone() {
	if s.stopped && s.workers == 0 {
		close(s.gone)
	}
}
