package consumer

import (
	"context"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// DefaultPushConsumer fetches a group's share of messages and calls handlers
// for them. It is safe for concurrent use.
type DefaultPushConsumer struct{ member *member }

// NewPush returns a consumer in a group. It does nothing until it is started.
func NewPush(c *client.Client, group string, options ...Option) (*DefaultPushConsumer, error) {
	return newWithHandlers(c, group, pushKind, options)
}

func newWithHandlers(c *client.Client, group string, k kind, options []Option) (*DefaultPushConsumer, error) {
	m, err := newMember(c, group, k, options)
	if err != nil {
		return nil, err
	}
	m.stopTakers = newConsumeService(m.engine).stop
	return &DefaultPushConsumer{m}, nil
}

var errNilHandler = protocol.Invalid("handler", "it is nil")

// Subscribe has handler called for each message of a topic that passes the
// filter. All members of a group must subscribe to the same topics. On a running
// consumer it waits for the brokers, as Start does.
func (c *DefaultPushConsumer) Subscribe(topic string, filter Filter, handler Handler) error {
	if handler == nil {
		return errNilHandler
	}
	return c.subscribe(topic, filter, &feed{handle: handler.asBatch(), batchSize: 1})
}

// SubscribeBatch is like [DefaultPushConsumer.Subscribe], for batches shaped by [WithBatch].
func (c *DefaultPushConsumer) SubscribeBatch(topic string, filter Filter, handler BatchHandler) error {
	if handler == nil {
		return errNilHandler
	}
	s := c.member.settings
	return c.subscribe(topic, filter, &feed{handle: handler, keepsBatch: true, batchSize: s.batchSize, batchWait: s.batchWait})
}

// SubscribeManual is like [DefaultPushConsumer.Subscribe], for an application
// that acknowledges each message itself. Unacknowledged messages count towards
// [FlowControl].
func (c *DefaultPushConsumer) SubscribeManual(topic string, filter Filter, handler ManualHandler) error {
	if handler == nil {
		return errNilHandler
	}
	return c.subscribe(topic, filter, &feed{handle: handler.asBatch(), batchSize: 1})
}

func (c *DefaultPushConsumer) subscribe(topic string, filter Filter, f *feed) error {
	s, err := c.member.subscriptionTo(topic, filter)
	if err != nil {
		return err
	}
	for _, wrap := range slices.Backward(c.member.settings.middleware) {
		if f.handle, f.keepsBatch = wrap(f.handle), true; f.handle == nil {
			return protocol.Invalid("WithMiddleware", "a middleware returned no handler")
		}
	}
	return c.member.subscribe(s, f)
}

// Unsubscribe stops reading a topic. It drains and commits the topic's queues
// as Shutdown does.
func (c *DefaultPushConsumer) Unsubscribe(ctx context.Context, topic string) error {
	return c.member.unsubscribe(ctx, topic)
}

// Start joins the group and begins to deliver; ctx bounds only the starting.
// Every message sent after it has returned is delivered to the group. A topic
// that does not exist is reported to the client's error hook, and read from
// its first message once it does. A Start that fails may be tried again.
func (c *DefaultPushConsumer) Start(ctx context.Context) error { return c.member.start(ctx) }

// Shutdown stops delivering, waits for the open deliveries, commits and leaves
// the group. It waits until ctx ends, or for the drain timeout if ctx has no
// deadline. Then it still commits what is finished, and returns [ErrNotDrained].
// A consumer cannot be started again.
func (c *DefaultPushConsumer) Shutdown(ctx context.Context) error { return c.member.shutdown(ctx) }

// Run starts the consumer, waits for ctx to end and shuts the consumer down.
// It returns nil after a clean stop.
func (c *DefaultPushConsumer) Run(ctx context.Context) error { return c.member.run(ctx) }

// Pause stops fetching from and delivering the given queues, or all queues if
// none is given. The consumer keeps its share, and open deliveries go on.
func (c *DefaultPushConsumer) Pause(queues ...rocketmq.Queue) {
	c.member.engine.setPaused(true, queues)
}

// Resume undoes Pause for the given queues, or for all if none is given.
func (c *DefaultPushConsumer) Resume(queues ...rocketmq.Queue) {
	c.member.engine.setPaused(false, queues)
}

// Assignment returns the consumer's present share, retry queues included.
func (c *DefaultPushConsumer) Assignment() []rocketmq.Queue { return c.member.ownedQueues() }

// Lag returns how far the consumer is behind in each queue that it reads. With
// an error come the queues whose brokers did answer.
func (c *DefaultPushConsumer) Lag(ctx context.Context) ([]QueueLag, error) { return c.member.lag(ctx) }
