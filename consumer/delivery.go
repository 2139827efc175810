package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Delivery is one attempt at one message. Its methods are safe for concurrent
// use and never wait for the network. Do not change the record: a retry may
// be made from it.
type Delivery struct {
	rocketmq.Record

	chunk  *chunk
	offset int64 // out of the application's reach, unlike Record.Offset
	slot   int32 // in chunk.unfinished
	// takenOver is set by the worker that calls a manual handler.
	takenOver bool

	// The rest is guarded by engine.mu.
	state     deliveryState
	inHandler bool
	since     uint32 // the engine's tick at delivery or at the last Extend
	lane      *lane
	next      *Delivery // in the lane
	extras    *extras
}

type deliveryState uint8

const (
	buffered deliveryState = iota // in a lane
	resting                       // waiting for a local retry
	dropped                       // will not be delivered, because its queue is being given up
	open                          // with the application
	settled                       // acknowledged or refused
	expired                       // refused by the ack deadline
)

// extras is what most deliveries never need.
type extras struct {
	scope    context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	onFinish []func(error)
	failure  error // why it was refused
}

func (d *Delivery) more() *extras {
	if d.extras == nil {
		d.extras = new(extras)
	}
	return d.extras
}

var (
	errNacked   = errors.New("rocketmq: refused by the application")
	errDetached = protocol.Invalid("delivery", "it did not come from a consumer")
)

// Ack finishes the message for good. Only the first Ack or Nack counts, and
// repeating either is harmless. The error is [ErrRevoked] or [ErrAckDeadline]
// if the call came too late; then the message is delivered again.
func (d *Delivery) Ack() error { return d.decide(verdict{}) }

// Nack has the message retried, as a handler's error does. cause may be
// [RetryAfter], [DeadLetter], any other error or nil. It fails as [Delivery.Ack] does.
func (d *Delivery) Nack(cause error) error {
	if cause == nil {
		cause = errNacked
	}
	return d.decide(verdictOf(cause))
}

func (d *Delivery) decide(v verdict) error {
	if d.chunk == nil {
		return errDetached
	}
	e := d.chunk.queue.engine
	e.mu.Lock()
	defer e.unlock()
	return e.settle(d, v)
}

// Extend starts the ack deadline again. It fails as [Delivery.Ack] does.
func (d *Delivery) Extend() error {
	if d.chunk == nil {
		return errDetached
	}
	e := d.chunk.queue.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	d.since = e.tick
	return d.tooLate()
}

// Group returns the group that the message is delivered to.
func (d *Delivery) Group() string {
	if d.chunk == nil {
		return ""
	}
	return d.chunk.queue.engine.group
}

// OnFinish has f called once, when the delivery ends, or at once if it has: with
// nil if it was acknowledged, and otherwise with the handler's or Nack's error,
// [ErrAckDeadline] or [ErrRevoked]. It is meant for middleware. f must not block.
func (d *Delivery) OnFinish(f func(err error)) {
	if d.chunk == nil || f == nil {
		return
	}
	e := d.chunk.queue.engine
	e.mu.Lock()
	defer e.unlock()
	d.more().onFinish = append(d.more().onFinish, f)
	if late := d.tooLate(); late != nil {
		e.tellFinished(d, late)
	} else if d.state != open {
		e.tellFinished(d, d.extras.failure)
	}
}

// tooLate says why the application's decision can no longer count, if it cannot.
func (d *Delivery) tooLate() error {
	switch d.state {
	case expired:
		return ErrAckDeadline
	case open:
		return d.chunk.queue.revoked
	default:
		return nil
	}
}
