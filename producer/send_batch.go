package producer

import (
	"context"
	"fmt"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// SendBatch stores any number of messages of one topic, in as many requests as
// their queues, sizes and kinds need. It is not atomic: the results match msgs
// by index, and if some failed the error is a [*BatchError].
//
// If a message is invalid, a middleware refuses one, or the topics differ,
// nothing is sent and there are no results.
func (p *Producer) SendBatch(ctx context.Context, msgs []*rocketmq.Message, options ...SendOption) ([]Result, error) {
	if len(msgs) == 0 {
		return nil, nil
	}
	d := newDraft()
	defer d.release()
	msgs, outs, err := p.vetBatch(ctx, d, msgs)
	if err != nil {
		for _, out := range outs {
			out.finish(Result{}, err)
		}
		return nil, err
	}

	waiters := make([]waiter, len(msgs))
	p.awaitAll(ctx, waiters, p.acceptAll(ctx, d, msgs, options, waiters))

	results := make([]Result, len(msgs))
	var errs []error
	for i := range waiters {
		w := &waiters[i]
		if results[i] = w.result; w.err != nil {
			if errs == nil {
				errs = make([]error, len(msgs))
			}
			errs[i] = w.err
		}
		if outs != nil {
			outs[i].finish(w.result, w.err)
		}
	}
	if errs != nil {
		return results, &BatchError{Errors: errs}
	}
	return results, nil
}

// vetBatch runs the middleware and checks the messages as it leaves them.
func (p *Producer) vetBatch(ctx context.Context, d *draft, msgs []*rocketmq.Message) (vetted []*rocketmq.Message, outs []*Outgoing, err error) {
	if len(p.middleware) > 0 {
		msgs = slices.Clone(msgs)
	}
	for i := range msgs {
		out, err := p.intercept(ctx, KindBatch, msgs[i])
		if out != nil {
			msgs[i], outs = &out.Message, append(outs, out)
		}
		if err == nil {
			err = p.encode(d, msgs[i], marks{})
		}
		if err == nil && msgs[i].Topic != msgs[0].Topic {
			err = protocol.Invalid("batch", "it has the topics %q and %q", msgs[0].Topic, msgs[i].Topic)
		}
		if err != nil {
			return nil, outs, fmt.Errorf("message %d: %w", i, err)
		}
	}
	_, err = p.topic(ctx, msgs[0].Topic)
	return msgs, outs, err
}

// acceptAll puts the messages into the buffer, and returns how many got there.
func (p *Producer) acceptAll(ctx context.Context, d *draft, msgs []*rocketmq.Message, options []SendOption, waiters []waiter) (accepted int) {
	done, failedKeys := make(chan struct{}, len(msgs)), make(map[string]error)
	var held heldLanes
	defer func() {
		p.mu.Lock()
		p.release(&held)
		p.unlock()
	}()
	for i, msg := range msgs {
		w := &waiters[i]
		w.done, w.failedKeys = done, failedKeys
		err := p.compose(ctx, d, msg, marks{}, options)
		if err == nil {
			err = p.accept(ctx, d, entry{waiter: w}, &held)
		}
		if err == nil {
			accepted++
			continue
		}
		p.mu.Lock()
		w.fail(msg.ShardingKey, err)
		p.mu.Unlock()
	}
	return accepted
}

func (p *Producer) awaitAll(ctx context.Context, waiters []waiter, accepted int) {
	for range accepted {
		if !waiters[0].wait(ctx) {
			// Last first, so that no message leaves without one before it.
			for i := len(waiters) - 1; i >= 0; i-- {
				p.abandon(&waiters[i], ctx.Err())
			}
			return
		}
	}
}

// fail records an error, also for the key's later messages in the same call. mu is held.
func (w *waiter) fail(key string, err error) {
	if w.err = err; key != "" && w.failedKeys != nil && w.failedKeys[key] == nil {
		w.failedKeys[key] = err
	}
}
