package remoting

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rocketmq/rocketmq"
)

// call is a request that waits for its answer.
type call struct {
	done func(*Command, error)
	// These are on the connection's clock. deadline is zero when a context bounds the call.
	start, deadline time.Duration
}

// Invoke sends a request and waits for the answer, whatever its status. The
// request is only read, and not kept.
func (c *Conn) Invoke(ctx context.Context, request *Command) (answer *Command, err error) {
	if ctx.Err() != nil {
		return nil, notSent(ctx.Err())
	}
	finished := make(chan struct{})
	opaque, startErr := c.start(request, 0, func(a *Command, e error) {
		answer, err = a, e
		close(finished)
	})
	if startErr != nil {
		return nil, startErr
	}
	select {
	case <-finished:
	case <-ctx.Done():
		c.giveUp(opaque, ctx.Err())
		<-finished
	}
	return answer, err
}

// Go sends a request without waiting. Unless it returns an error, done is
// called exactly once: with the answer, or with an error when the connection
// ends or the timeout passes. done runs on an I/O goroutine and must not block.
func (c *Conn) Go(request *Command, timeout time.Duration, done func(answer *Command, err error)) error {
	_, err := c.start(request, max(timeout, 1), done)
	return err
}

// Oneway sends a request that takes no answer, and returns when it is written.
func (c *Conn) Oneway(ctx context.Context, request *Command) error {
	prepared, err := c.prepare(request)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return notSent(err)
	}
	prepared.Flag = flagOneway
	c.mu.Lock()
	if err = c.enqueue(&prepared); err == nil && c.written == nil {
		c.written = make(chan struct{})
	}
	written := c.written
	c.mu.Unlock()
	if err != nil {
		return notSent(err)
	}
	select {
	case <-written:
		return nil
	case <-c.ended:
		select {
		case <-written: // a peer may hang up as soon as it has read the request
			return nil
		default:
			return c.cause
		}
	case <-ctx.Done():
		return fmt.Errorf("remoting: writing to %s: %w", c.addr, ctx.Err())
	}
}

// Reply answers a request from the peer, unless that was one-way. It does not
// block, and the answer is lost if the connection ends.
func (c *Conn) Reply(request, answer *Command) {
	if request.IsOneway() {
		return
	}
	reply := *answer
	reply.Opaque, reply.Flag = request.Opaque, flagResponse
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.enqueue(&reply); errors.Is(err, ErrBadFrame) {
		_ = c.enqueue(&Command{Code: int32(rocketmq.CodeSystemError), Remark: err.Error(), Opaque: reply.Opaque, Flag: flagResponse})
	}
}

func (c *Conn) prepare(request *Command) (Command, error) {
	if c.config.Prepare == nil {
		return *request, nil
	}
	prepared := *request
	prepared.Fields = request.Fields.fork()
	err := c.config.Prepare(&prepared)
	return prepared, err
}

func (c *Conn) start(request *Command, timeout time.Duration, done func(*Command, error)) (int32, error) {
	prepared, err := c.prepare(request)
	if err != nil {
		return 0, notSent(err)
	}
	open := call{done: done, start: c.clock()}
	if timeout > 0 {
		open.deadline = open.start + min(timeout, math.MaxInt64-open.start)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.opaque++
	opaque := c.opaque
	prepared.Opaque, prepared.Flag = opaque, 0
	if err := c.enqueue(&prepared); err != nil {
		return 0, notSent(err)
	}
	c.calls[opaque] = open
	c.work.Add(1)
	c.expireBy(open.deadline, open.start)
	return opaque, nil
}

func (c *Conn) giveUp(opaque int32, reason error) {
	c.finish(opaque, nil, fmt.Errorf("remoting: no answer from %s: %w", c.addr, reason))
}

// finish ends a call, unless it has ended already: a late answer is dropped.
func (c *Conn) finish(opaque int32, answer *Command, err error) {
	c.mu.Lock()
	open, found := c.calls[opaque]
	delete(c.calls, opaque)
	if found && errors.Is(err, context.DeadlineExceeded) {
		c.noteTimeout(open)
	}
	c.mu.Unlock()
	if found {
		c.complete(open, answer, err)
	}
}

func (c *Conn) failCalls() (cause error) {
	c.mu.Lock()
	calls, cause := c.calls, c.cause
	if c.calls = nil; c.expiry.timer != nil {
		c.expiry.timer.Stop()
	}
	c.mu.Unlock()
	for _, open := range calls {
		c.complete(open, nil, cause)
	}
	return cause
}

func (c *Conn) complete(open call, answer *Command, err error) {
	defer c.work.Done()
	open.done(answer, err)
}

func notSent(err error) error { return fmt.Errorf("%w: %w", ErrNotSent, err) }
