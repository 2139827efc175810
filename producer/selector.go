package producer

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Selector returns the index of a message's queue, or [AnyQueue]. A message
// whose queue was chosen stays on it, even if its broker is down. The list is
// not empty, keeps the queues of a broker that is down, and must not be changed.
// A selector runs on the sender's goroutine.
type Selector func(msg rocketmq.Message, queues []rocketmq.Queue) int

// AnyQueue leaves the choice to the producer, which may change it on a retry.
const AnyQueue = -1

// JavaHash is the default [Selector]. It puts a sharding key where Java's
// SelectMessageQueueByHash puts the same string.
func JavaHash(msg rocketmq.Message, queues []rocketmq.Queue) int {
	return javaIndex(msg.ShardingKey, len(queues))
}

func javaIndex(key string, queues int) int {
	if key == "" {
		return AnyQueue
	}
	index := int(protocol.JavaHash(key)) % queues
	return max(index, -index)
}

// FNVHash is a [Selector] with the hash of Apache's Go client. That client does
// not sort brokers by name, so with several it may still choose another queue.
func FNVHash(msg rocketmq.Message, queues []rocketmq.Queue) int {
	if msg.ShardingKey == "" {
		return AnyQueue
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(msg.ShardingKey))
	return int(hash.Sum32() % uint32(len(queues)))
}

// WithSelector chooses queues with selector, in place of [JavaHash].
func WithSelector(selector Selector) Option {
	return func(s *settings) error {
		if s.selector = selector; selector == nil {
			return protocol.Invalid("WithSelector", "the selector is nil")
		}
		return nil
	}
}

// WithRandomQueues sends the messages that may go anywhere to random queues,
// in place of each queue in turn. They still avoid brokers in trouble.
func WithRandomQueues() Option {
	return func(s *settings) error {
		s.randomSpread = true
		return nil
	}
}

// SendOption is a setting for one call.
type SendOption struct{ queue rocketmq.Queue }

// ToQueue sends to one of [Producer.Queues], whatever the selector would say.
func ToQueue(queue rocketmq.Queue) SendOption { return SendOption{queue} }

// Queues returns the queues that a [Selector] would choose from.
func (p *Producer) Queues(ctx context.Context, topic string) ([]rocketmq.Queue, error) {
	t, err := p.topic(ctx, topic)
	if err != nil {
		return nil, err
	}
	return slices.Clone(t.table.Load().queues), nil
}

// chooseLane returns the lane that a message waits in.
func (p *Producer) chooseLane(t *topic, msg *rocketmq.Message, alone bool, options []SendOption) (*lane, error) {
	table := t.table.Load()
	if len(table.queues) == 0 {
		p.instance.RouteIsStale(t.wire)
		return nil, t.unwritable()
	}
	var index int
	switch {
	case len(options) > 0:
		queue := options[len(options)-1].queue
		if l := table.byQueue[queue]; l != nil {
			return l, nil
		}
		p.instance.RouteIsStale(t.wire)
		return nil, protocol.Invalid("ToQueue", "%v is not a writable queue of %s", queue, t.name)
	case p.selector == nil:
		index = javaIndex(msg.ShardingKey, len(table.queues))
	default:
		index = p.selector(*msg, table.queues)
	}
	switch {
	case index == AnyQueue && alone:
		return &t.singles, nil
	case index == AnyQueue:
		return &t.shared, nil
	case index < 0 || index >= len(table.queues):
		return nil, protocol.Invalid("selector", "it chose index %d of %d queues", index, len(table.queues))
	}
	return table.lanes[index], nil
}

func (t *topic) unwritable() error {
	return fmt.Errorf("%w: %s has no writable queue", rocketmq.ErrNoBroker, t.name)
}
