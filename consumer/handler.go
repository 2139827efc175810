package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Handler works on one message. Returning nil acknowledges it. An error or a
// panic has it retried; [RetryAfter] and [DeadLetter] choose otherwise.
//
// ctx ends at the ack deadline, when the queue is revoked, and once the handler
// has returned and the message is finished.
type Handler func(ctx context.Context, d *Delivery) error

// BatchHandler works on messages of one topic. A batch may mix queues, each in
// offset order. The result counts for all of them, unless it is [AckThrough].
type BatchHandler func(ctx context.Context, ds []*Delivery) error

// ManualHandler takes a message over. Returning finishes nothing: the
// application calls [Delivery.Ack] or [Delivery.Nack] later, from any goroutine
// and in any order. A panic has the message retried.
type ManualHandler func(ctx context.Context, d *Delivery)

// Middleware wraps handlers of all three sorts. A single or manual handler
// looks like a batch of one, and a manual one returns nil without finishing
// its message; [Delivery.OnFinish] tells when that happens.
type Middleware func(next BatchHandler) BatchHandler

func (h Handler) asBatch() BatchHandler {
	return func(ctx context.Context, ds []*Delivery) error {
		for _, d := range ds {
			if err := h(ctx, d); err != nil {
				return err
			}
		}
		return nil
	}
}

func (h ManualHandler) asBatch() BatchHandler {
	return func(ctx context.Context, ds []*Delivery) error {
		for _, d := range ds {
			d.takenOver = true
			h(ctx, d)
		}
		return nil
	}
}

// choice is an error that says what should become of a message.
type choice struct {
	action     string
	cause      error
	deadLetter bool
	delay      time.Duration
}

func (c *choice) Error() string {
	if c.cause == nil {
		return c.action
	}
	return c.action + ": " + c.cause.Error()
}

func (c *choice) Unwrap() error { return c.cause }

// RetryAfter is an error for a handler or [Delivery.Nack] that chooses the wait
// before the retry. A retry through a broker's retry topic takes the first of
// RocketMQ's default delay levels that is at least d; the longest is 2 h.
func RetryAfter(d time.Duration, cause error) error {
	return &choice{action: fmt.Sprint("retry after ", d), cause: cause, delay: max(d, 1)}
}

// DeadLetter is an error for a handler or [Delivery.Nack] that sends the
// message to the group's dead-letter topic without further retries.
func DeadLetter(cause error) error {
	return &choice{action: "dead-letter", cause: cause, deadLetter: true}
}

// AckThrough is a [BatchHandler]'s result for partial success: ds[:ackIndex+1]
// is acknowledged and the rest is retried, so -1 acknowledges nothing. If cause
// is [DeadLetter], that is done to ds[ackIndex+1] alone.
func AckThrough(ackIndex int, cause error) error {
	return &partialAck{ackIndex: ackIndex, cause: cause}
}

type partialAck struct {
	ackIndex int
	cause    error
}

func (p *partialAck) Error() string {
	return fmt.Sprintf("acknowledged through index %d: %v", p.ackIndex, p.cause)
}

func (p *partialAck) Unwrap() error { return p.cause }

// verdict is what becomes of a delivery. The zero value acknowledges it.
type verdict struct {
	cause      error
	deadLetter bool
	delay      time.Duration // zero leaves it to the usual schedule
}

func verdictOf(cause error) verdict {
	if c, ok := errors.AsType[*choice](cause); ok {
		return verdict{cause: cause, deadLetter: c.deadLetter, delay: c.delay}
	}
	return verdict{cause: cause}
}

// result is a handler's return value, taken apart.
type result struct {
	// acked is how many deliveries succeeded. failed is for the one after them.
	acked   int
	failed  verdict
	partial bool
}

func resultOf(err error, deliveries int) result {
	if err == nil {
		return result{acked: deliveries}
	}
	r := result{failed: verdictOf(err)}
	if p, ok := errors.AsType[*partialAck](err); ok {
		r.acked, r.partial = max(min(p.ackIndex, deliveries-1)+1, 0), true
	}
	return r
}

func (r *result) verdictFor(index int) verdict {
	if index < r.acked {
		return verdict{}
	}
	v := r.failed
	v.deadLetter = v.deadLetter && (!r.partial || index == r.acked)
	return v
}
