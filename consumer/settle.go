package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq/internal/instance"
)

const (
	orderedRetryDelay  = time.Second
	maxLocalRetryDelay = time.Minute
)

// settle is the one way in which a delivery ends, whether by a handler's
// return, Ack, Nack or the ack deadline. e.mu is held.
func (e *engine) settle(d *Delivery, v verdict) error {
	if err := d.tooLate(); err != nil || d.state != open {
		return err
	}
	d.state = settled
	e.carryOut(d, v)
	return nil
}

func (e *engine) carryOut(d *Delivery, v verdict) {
	if v.cause != nil {
		d.more().failure = v.cause
	}
	if d.extras != nil {
		d.endScopeIfOver()
		e.tellFinished(d, v.cause)
	}
	s, q := e.settings, d.chunk.queue
	v.deadLetter = v.deadLetter || d.Retries >= s.maxRetries
	q.activity.noteOutcome(v, e.tick)
	if v.cause != nil {
		e.logFailure(d, v)
	}
	switch {
	case v.cause == nil:
		e.finish(d)
	case v.deadLetter, s.order == Unordered && !s.broadcast && s.kind != pullKind:
		q.source.store(d, v)
	case v.delay > 0:
		e.retryLocally(d, v.delay)
	case s.order != Unordered:
		e.retryLocally(d, orderedRetryDelay)
	default:
		e.retryLocally(d, min(time.Second<<min(max(d.Retries, 0), 6), maxLocalRetryDelay))
	}
}

func (e *engine) tellFinished(d *Delivery, err error) {
	for _, f := range d.extras.onFinish {
		e.afterwards = append(e.afterwards, func() { f(err) })
	}
	d.extras.onFinish = nil
}

// turnAway sends a message back to the broker without delivering it.
func (e *engine) turnAway(d *Delivery, v verdict) {
	e.instance.Report(v.cause)
	d.state = settled
	d.chunk.queue.open++
	v.deadLetter = v.deadLetter || d.Retries >= e.settings.maxRetries
	d.chunk.queue.activity.noteOutcome(v, e.tick)
	d.chunk.queue.source.store(d, v)
}

// finish lets the committed offset pass a message.
func (e *engine) finish(d *Delivery) {
	q := d.chunk.queue
	if q.revoked != nil {
		return
	}
	q.open--
	q.begun = max(q.begun, d.offset+1)
	q.untrack(d)
	if l := d.lane; l != nil {
		if l.busy--; e.settings.order != Unordered {
			e.reviewLane(l)
		}
	}
	q.noteProgress()
}

// retryLocally delivers a failed message again after a delay. The attempt is a
// new Delivery, since the application may still hold the old one. An ordered
// lane stays busy meanwhile.
func (e *engine) retryLocally(failed *Delivery, delay time.Duration) {
	q, l := failed.chunk.queue, failed.lane
	if q.revoked != nil {
		return
	}
	q.open--
	d := &Delivery{Record: failed.Record, chunk: failed.chunk, offset: failed.offset, slot: failed.slot, state: resting}
	d.Retries++
	d.chunk.unfinished[d.slot] = d
	if q.draining {
		q.drop(d)
		q.dropFromOffset(d.offset)
		q.noteProgress()
		return
	}
	d.more().timer = e.after(delay, func() {
		if d.state == resting {
			l.busy--
			l.insert(d)
			e.reviewLane(l)
		}
	})
}

// watchAckDeadlines ends the deliveries that stay open for too long. It keeps
// a coarse clock, so that a delivery needs neither a timer nor the time.
func (e *engine) watchAckDeadlines(ctx context.Context) {
	deadline, period := e.settings.ackDeadline, e.tickPeriod()
	defer e.change(func() { e.headroom.block.Reset() })
	ticks := uint32((deadline + period - 1) / period)
	for instance.Sleep(ctx, period) {
		e.change(func() {
			e.tick++
			e.headroom.review()
			for q := range e.queues {
				e.expire(q, ticks)
			}
			e.reportStragglers(ticks)
		})
	}
}

func (e *engine) tickPeriod() time.Duration { return min(e.settings.ackDeadline/10, 5*time.Second) }

func (e *engine) expire(q *processQueue, ticks uint32) {
	if q.open == 0 {
		return
	}
	count, first := 0, int64(0)
	for d := range q.all {
		if d.state != open || e.tick-d.since <= ticks {
			continue
		}
		if count++; count == 1 {
			first = d.offset
		}
		if d.since = e.tick; e.settings.order == Unordered {
			d.state = expired
			e.carryOut(d, verdict{cause: ErrAckDeadline})
		}
	}
	if count > 0 {
		e.instance.Report(fmt.Errorf("%w for %d deliveries of %s, the first at offset %d", ErrAckDeadline, count, q.queue, first))
	}
}
