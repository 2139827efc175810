package consumer

import (
	"context"
	"slices"
	"sync"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
)

// poller takes deliveries from the engine for a pull consumer.
type poller struct {
	engine  *engine
	feed    *feed
	work    instance.Signal
	stopped chan struct{}
	stop    func(context.Context)

	polled []*Delivery // the last poll's; guarded by engine.mu
}

func newPoller(e *engine) *poller {
	p := &poller{engine: e, feed: &feed{batchSize: 1}, work: instance.NewSignal(), stopped: make(chan struct{})}
	once := sync.OnceFunc(func() { close(p.stopped) })
	p.stop = func(context.Context) { once() }
	e.wakeTaker = p.work.Raise
	return p
}

// poll moves past the last poll, waits for deliveries and shows them to keep, under the lock.
func (p *poller) poll(ctx context.Context, limit int, keep func([]*Delivery)) error {
	e := p.engine
	e.mu.Lock()
	defer e.unlock()
	_ = p.movePast()
	for ctx.Err() == nil {
		if _, taken := e.take(p.polled[len(p.polled):], limit); len(taken) > 0 {
			p.polled = append(p.polled, taken...)
			keep(taken)
			return nil
		}
		e.unlock()
		select {
		case <-p.work:
		case <-ctx.Done():
		case <-p.stopped:
			e.mu.Lock()
			return rocketmq.ErrClosed
		}
		e.mu.Lock()
	}
	return ctx.Err()
}

// movePast acknowledges the last poll, and says if that came too late for any of it.
func (p *poller) movePast() (late error) {
	for _, d := range p.polled {
		if err := p.engine.settle(d, verdict{}); err != nil {
			late = err
		}
	}
	clear(p.polled)
	p.polled = p.polled[:0]
	return late
}

// forget drops the deliveries that the application has itself revoked by seeking.
func (p *poller) forget(q rocketmq.Queue) {
	p.engine.change(func() {
		p.polled = slices.DeleteFunc(p.polled, func(d *Delivery) bool { return d.chunk.queue.queue == q && d.chunk.queue.revoked != nil })
	})
}
