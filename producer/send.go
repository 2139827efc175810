package producer

import (
	"context"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Send stores a message and returns where. It shares batches with concurrent
// sends, and retries until ctx ends or the send timeout passes.
//
// After an error the message is not stored, with two exceptions:
// [ErrUnconfirmed] means that it is, and [rocketmq.ErrOutcomeUnknown] that it may be.
func (p *Producer) Send(ctx context.Context, msg *rocketmq.Message, options ...SendOption) (Result, error) {
	result, _, err := p.sendAndWait(ctx, KindSync, msg, marks{}, options)
	return result, err
}

// SendAsync copies a message into the buffer and returns. ctx bounds only that:
// the wait for room, and for the route of a topic that is new to the producer.
//
// If the error is nil, callback is called exactly once, with what [Producer.Send]
// would have returned. Otherwise it is never called. Callbacks run one at a
// time, so a slow one delays the others and in the end blocks SendAsync. They
// may send, and a panic in one goes to the client's error hook.
func (p *Producer) SendAsync(ctx context.Context, msg *rocketmq.Message, callback func(Result, error), options ...SendOption) error {
	if callback == nil {
		return protocol.Invalid("callback", "it is nil; SendOneway needs none")
	}
	return p.sendWithCallback(ctx, KindAsync, msg, callback, options)
}

// SendOneway is [Producer.SendAsync] for callers who want no outcome. A failure
// goes to the client's log and error hook.
func (p *Producer) SendOneway(ctx context.Context, msg *rocketmq.Message, options ...SendOption) error {
	return p.sendWithCallback(ctx, KindOneway, msg, p.reportFailure, options)
}

func (p *Producer) sendWithCallback(ctx context.Context, kind Kind, msg *rocketmq.Message, callback func(Result, error), options []SendOption) error {
	out, err := p.intercept(ctx, kind, msg)
	if err != nil {
		return err
	}
	if out != nil {
		msg, callback = &out.Message, out.before(callback)
	}
	if err = p.submit(ctx, msg, marks{}, options, entry{callback: callback}); err != nil {
		out.finish(Result{}, err)
	}
	return err
}

// placement is the broker that stored a message and the offset that it gave,
// which for a deferred message is one in an internal queue.
type placement struct {
	broker *broker
	offset int64
	// ordered says that a key, a selector or the caller chose the queue.
	ordered bool
}

func (p *Producer) sendAndWait(ctx context.Context, kind Kind, msg *rocketmq.Message, m marks, options []SendOption) (result Result, at placement, err error) {
	out, err := p.intercept(ctx, kind, msg)
	if err != nil {
		return Result{}, placement{}, err
	}
	if out != nil {
		msg = &out.Message
	}
	w := p.waiters.Get().(*waiter)
	if err = p.submit(ctx, msg, m, options, entry{waiter: w}); err == nil {
		if !w.wait(ctx) && !p.abandon(w, ctx.Err()) {
			<-w.done
		}
		if !w.abandoned {
			p.resumed()
		}
		result, at, err = w.result, w.at, w.err
	}
	if !w.abandoned { // else its batch still points to it
		*w = waiter{done: w.done}
		p.waiters.Put(w)
	}
	out.finish(result, err)
	return result, at, err
}

func (p *Producer) submit(ctx context.Context, msg *rocketmq.Message, m marks, options []SendOption, e entry) error {
	d := newDraft()
	err := p.compose(ctx, d, msg, m, options)
	if err == nil {
		err = p.accept(ctx, d, e, nil)
	}
	d.release()
	return err
}

// waiter is a message whose sender waits for the outcome. Until done is
// signalled, the producer's lock guards it.
type waiter struct {
	done chan struct{} // has room for every waiter that shares it
	// failedKeys is shared by the messages of one SendBatch, and otherwise nil.
	failedKeys map[string]error

	batch     *batch // nil once there is an outcome
	abandoned bool
	result    Result
	at        placement
	err       error
}

// wait takes one signal, and returns false if ctx ends first.
func (w *waiter) wait(ctx context.Context) bool {
	if ctx.Done() == nil {
		<-w.done
		return true
	}
	select {
	case <-w.done:
		return true
	case <-ctx.Done():
		return false
	}
}

// abandon gives up on a message, unless it has its outcome already. One that
// has not left yet never will.
func (p *Producer) abandon(w *waiter, cause error) (abandoned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := w.batch
	if b == nil {
		return false
	}
	if trouble := b.lastTrouble(); trouble != nil {
		cause = fmt.Errorf("%w, after: %w", cause, trouble)
	}
	if _, flying := p.flying[b]; flying || b.doubts > 0 {
		w.err = outcomeUnknown(cause)
	} else {
		w.err = notSent(cause)
	}
	w.batch, w.abandoned, b.hasAbandoned = nil, true, true
	return true
}

func notSent(cause error) error { return fmt.Errorf("rocketmq: message not sent: %w", cause) }

func outcomeUnknown(cause error) error {
	return fmt.Errorf("%w: %w", rocketmq.ErrOutcomeUnknown, cause)
}
