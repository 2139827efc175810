package consumer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// DefaultPullConsumer fetches ahead and lets the application take messages when
// it wants them. Asking for more acknowledges what it was given before, so one
// goroutine should do the polling and finish each poll's work before the next.
// The other methods are safe for concurrent use.
type DefaultPullConsumer struct {
	member *member
	poller *poller
	// polling is held during a Poll, and during a whole loop over Messages.
	polling sync.Mutex
}

var errConcurrentPoll = protocol.Invalid("poll", "another is in progress, and each would acknowledge the other's messages; poll from one goroutine, or use SubscribeManual")

// NewPull returns a consumer in a group. It does nothing until it is started.
func NewPull(c *client.Client, group string, options ...Option) (*DefaultPullConsumer, error) {
	m, err := newMember(c, group, pullKind, options)
	if err != nil {
		return nil, err
	}
	p := newPoller(m.engine)
	m.stopTakers = p.stop
	return &DefaultPullConsumer{member: m, poller: p}, nil
}

// Subscribe shares a topic's queues with the other members of the group.
func (c *DefaultPullConsumer) Subscribe(topic string, filter Filter) error {
	s, err := c.member.subscriptionTo(topic, filter)
	if err != nil {
		return err
	}
	return c.member.subscribe(s, c.poller.feed)
}

// Assign reads the given queues of one topic, whatever other members do. A
// group should not mix it with Subscribe. [DefaultPullConsumer.Queues] lists a
// topic's queues, and Unsubscribe ends the assignment.
func (c *DefaultPullConsumer) Assign(filter Filter, queues ...rocketmq.Queue) error {
	if len(queues) == 0 {
		return protocol.Invalid("queues", "Assign has none")
	}
	s, err := c.member.subscriptionTo(queues[0].Topic, filter)
	if err != nil {
		return err
	}
	for _, q := range queues {
		if q.Topic != queues[0].Topic || q.Broker == "" || q.ID < 0 {
			return protocol.Invalid("queues", "%s is not a queue of %s; call Assign once per topic", q, queues[0].Topic)
		}
		s.assigned = append(s.assigned, c.member.clusterQueue(q))
	}
	return c.member.subscribe(s, c.poller.feed)
}

// Unsubscribe stops reading a topic, and commits its queues as Shutdown does.
func (c *DefaultPullConsumer) Unsubscribe(ctx context.Context, topic string) error {
	return c.member.unsubscribe(ctx, topic)
}

// Start joins the group and begins to fetch, as [DefaultPushConsumer.Start] does.
func (c *DefaultPullConsumer) Start(ctx context.Context) error { return c.member.start(ctx) }

// Shutdown commits what has been acknowledged and leaves the group. The last
// poll's messages are not among that unless Commit, Ack or another Poll came first.
func (c *DefaultPullConsumer) Shutdown(ctx context.Context) error { return c.member.shutdown(ctx) }

// Poll acknowledges the last poll's messages, except those given to
// [Delivery.Nack], which come again. It does that even if ctx has ended. Then it
// waits for messages and returns at most limit, from any of the queues, each
// queue's in offset order.
func (c *DefaultPullConsumer) Poll(ctx context.Context, limit int) ([]*Delivery, error) {
	if limit < 1 {
		return nil, protocol.Invalid("limit", "%d is less than 1", limit)
	}
	if err := c.member.check(); errors.Is(err, ErrNotStarted) {
		return nil, err
	}
	if !c.polling.TryLock() {
		return nil, errConcurrentPoll
	}
	defer c.polling.Unlock()
	var polled []*Delivery
	err := c.poller.poll(ctx, limit, func(ds []*Delivery) { polled = slices.Clone(ds) })
	return polled, err
}

// Messages polls one message at a time, so going on to the next acknowledges
// the last. When ctx ends or the consumer stops, it yields that error and ends.
func (c *DefaultPullConsumer) Messages(ctx context.Context) iter.Seq2[*Delivery, error] {
	return func(yield func(*Delivery, error) bool) {
		if !c.polling.TryLock() {
			yield(nil, errConcurrentPoll)
			return
		}
		defer c.polling.Unlock()
		err := c.member.check()
		var d *Delivery
		keep := func(ds []*Delivery) { d = ds[0] }
		for err == nil {
			if err = c.poller.poll(ctx, 1, keep); err == nil && !yield(d, nil) {
				return
			}
		}
		yield(nil, err)
	}
}

// Commit acknowledges the last poll's messages, and returns when the offsets of
// all queues are stored. [ErrRevoked] means that some of those messages come
// again, since their queue was lost or reset; the other queues are committed.
func (c *DefaultPullConsumer) Commit(ctx context.Context) error {
	m := c.member
	// While it is stopping, the Revoking hook may still commit.
	if err := m.check(); err != nil && len(m.ownersOf("")) == 0 {
		return err
	}
	// A queue that is being handed over goes as soon as its messages are
	// acknowledged, so its turn to commit is taken first.
	owners := m.ownersOf("")
	for index, o := range owners {
		if err := o.committing.LockWithin(ctx); err != nil {
			for _, taken := range owners[:index] {
				taken.committing.Unlock()
			}
			return err
		}
	}
	var late error
	m.engine.change(func() { late = c.poller.movePast() })
	return errors.Join(late, instance.Each(owners, func(_ int, o *queueOwner) error {
		defer o.committing.Unlock()
		if pq := o.current.Load(); pq != nil {
			return o.save(ctx, pq.commitOffset())
		}
		return nil
	}))
}

// Seek makes a queue go on at another position. Its deliveries so far are revoked.
// It may be called from the Assigned hook, before the queue's first message.
func (c *DefaultPullConsumer) Seek(ctx context.Context, q rocketmq.Queue, to Position) error {
	m := c.member
	if to == nil {
		return protocol.Invalid("position", "it is nil")
	}
	if err := m.check(); err != nil {
		return err
	}
	m.mu.Lock()
	o := m.owners[m.clusterQueue(q)]
	m.mu.Unlock()
	if o == nil {
		return fmt.Errorf("%w: %s", ErrNotOwned, q)
	}
	offset, err := to.locate(ctx, m.instance, m.group, o.queue)
	if err != nil {
		return err
	}
	if err := o.moveTo(ctx, offset, false); err != nil {
		return err
	}
	c.poller.forget(m.appQueue(o.queue))
	return nil
}

// Pause keeps the given queues out of polls, or all queues if none is given.
func (c *DefaultPullConsumer) Pause(queues ...rocketmq.Queue) {
	c.member.engine.setPaused(true, queues)
}

// Resume undoes Pause for the given queues, or for all if none is given.
func (c *DefaultPullConsumer) Resume(queues ...rocketmq.Queue) {
	c.member.engine.setPaused(false, queues)
}

// Assignment returns the queues that the consumer reads at present.
func (c *DefaultPullConsumer) Assignment() []rocketmq.Queue { return c.member.ownedQueues() }

// Lag is as [DefaultPushConsumer.Lag].
func (c *DefaultPullConsumer) Lag(ctx context.Context) ([]QueueLag, error) { return c.member.lag(ctx) }

// Queues returns all readable queues of a topic. It also works before Start.
func (c *DefaultPullConsumer) Queues(ctx context.Context, topic string) ([]rocketmq.Queue, error) {
	m := c.member
	s, err := m.subscriptionTo(topic, All())
	if err != nil {
		return nil, err
	}
	route, err := m.instance.RefreshRoute(ctx, s.Topic)
	if err != nil {
		return nil, err
	}
	queues := make([]rocketmq.Queue, len(route.Readable))
	for index, q := range route.Readable {
		queues[index] = m.appQueue(q)
	}
	return queues, nil
}

// Offsets describes a queue and a group's place in it.
type Offsets struct {
	// Min is the offset of the oldest message, and Max that of the next to be sent.
	Min, Max int64
	// Committed is -1 if the group has none. 4.9 reports 0 for that while the queue is young.
	Committed int64
}

// Offsets returns the offsets of any queue. Unless they are kept in a broadcast
// consumer's file, it also works before Start.
func (c *DefaultPullConsumer) Offsets(ctx context.Context, q rocketmq.Queue) (o Offsets, err error) {
	m := c.member
	q = m.clusterQueue(q)
	if o.Min, err = m.instance.MinOffset(ctx, q); err != nil {
		return Offsets{}, err
	}
	if o.Max, err = m.instance.MaxOffset(ctx, q); err != nil {
		return Offsets{}, err
	}
	var found bool
	if o.Committed, found, err = m.loadOffset(ctx, q); !found {
		o.Committed = -1
	}
	return o, err
}
