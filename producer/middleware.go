package producer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Middleware sees each message once, on the sender's goroutine, before it is
// checked and sent. ctx is the sender's. An error refuses the message.
type Middleware func(ctx context.Context, out *Outgoing) error

// WithMiddleware adds middleware, which runs in the order given.
func WithMiddleware(middleware ...Middleware) Option {
	return func(s *settings) error {
		if slices.ContainsFunc(middleware, func(m Middleware) bool { return m == nil }) {
			return protocol.Invalid("WithMiddleware", "a middleware is nil")
		}
		s.middleware = append(s.middleware, middleware...)
		return nil
	}
}

// Kind is the call that a message was given to.
type Kind string

// The kinds of send.
const (
	KindSync        Kind = "sync"
	KindAsync       Kind = "async"
	KindOneway      Kind = "oneway"
	KindBatch       Kind = "batch"
	KindTransaction Kind = "transaction"
	KindRequest     Kind = "request"
	KindReply       Kind = "reply"
)

// Outgoing is one message on its way through the middleware.
type Outgoing struct {
	Kind Kind
	// Group is the producer's group.
	Group string
	// Message is what will be sent. It is a copy with its own Keys and
	// Properties, and the latter is never nil. Only Body is the caller's memory:
	// replace it rather than write to it, and do not read it in OnDone.
	Message rocketmq.Message

	instance *instance.Instance
	onDone   []func(Result, error)
}

// OnDone has f called exactly once, with the send's outcome, before the sender
// or its callback learns of it. That includes a refusal by later middleware.
// Functions run in the reverse of the order in which they were added. For a
// transaction or a request, the outcome is that of storing the message.
func (o *Outgoing) OnDone(f func(Result, error)) { o.onDone = append(o.onDone, f) }

// intercept runs the middleware. Without any it returns nil.
func (p *Producer) intercept(ctx context.Context, kind Kind, msg *rocketmq.Message) (*Outgoing, error) {
	if len(p.middleware) == 0 || msg == nil {
		return nil, nil
	}
	out := &Outgoing{Kind: kind, Group: p.group, Message: *msg, instance: p.instance}
	out.Message.Keys = slices.Clone(msg.Keys)
	out.Message.Properties = make(map[string]string, len(msg.Properties))
	maps.Copy(out.Message.Properties, msg.Properties)
	for _, middleware := range p.middleware {
		if err := instance.Guard(func() error { return middleware(ctx, out) }); err != nil {
			out.finish(Result{}, err)
			return nil, err
		}
	}
	return out, nil
}

// finish tells the middleware, if there is any, of the outcome.
func (o *Outgoing) finish(result Result, err error) {
	if o == nil {
		return
	}
	for _, f := range slices.Backward(o.onDone) {
		if panicked := instance.Guard(func() error { f(result, err); return nil }); panicked != nil {
			o.instance.Report(fmt.Errorf("rocketmq: send middleware: %w", panicked))
		}
	}
}

// before returns a callback that tells the middleware first.
func (o *Outgoing) before(callback func(Result, error)) func(Result, error) {
	if len(o.onDone) == 0 {
		return callback
	}
	return func(result Result, err error) {
		o.finish(result, err)
		callback(result, err)
	}
}
