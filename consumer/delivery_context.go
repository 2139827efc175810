package consumer

import (
	"context"
	"time"
)

// deliveryContext is a handler's context. It is the delivery itself, so it
// costs nothing until somebody waits on it; only then is a real one made.
type deliveryContext Delivery

// Deadline reports none, since Extend can move the ack deadline.
func (c *deliveryContext) Deadline() (time.Time, bool) { return time.Time{}, false }

func (c *deliveryContext) Done() <-chan struct{} { return c.scope(true).Done() }

func (c *deliveryContext) Err() error { return c.scope(false).Err() }

// Value lets package context find the real context, so that contexts derived
// from this one need no goroutine.
func (c *deliveryContext) Value(key any) any { return c.scope(false).Value(key) }

// scope returns the real context. While there is none and the delivery is live,
// the queue's context stands in for it, unless the caller needs its own.
func (c *deliveryContext) scope(own bool) context.Context {
	d := (*Delivery)(c)
	q := d.chunk.queue
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	if d.extras == nil || d.extras.scope == nil {
		if !own && !d.scopeIsOver() {
			return q.life
		}
		d.more().scope, d.more().cancel = context.WithCancelCause(q.life)
		d.endScopeIfOver()
	}
	return d.extras.scope
}

func (d *Delivery) scopeIsOver() bool {
	return d.state == expired || d.state == settled && !d.inHandler
}

func (d *Delivery) endScopeIfOver() {
	if d.extras != nil && d.extras.cancel != nil && d.scopeIsOver() {
		d.extras.cancel(d.tooLate())
	}
}
