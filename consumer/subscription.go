package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// subscription is a topic that the consumer reads. It never changes.
type subscription struct {
	protocol.Subscription
	filter Filter
	// assigned, if set, is the queues to read whatever the other members do.
	assigned []rocketmq.Queue
}

func newSubscription(topic string, filter Filter) *subscription {
	return &subscription{Subscription: filter.subscription(topic), filter: filter}
}

// subscriptionTo checks the application's topic and filter.
func (m *member) subscriptionTo(topic string, filter Filter) (*subscription, error) {
	topic = m.instance.Namespace.Wrap(topic)
	if err := errors.Join(protocol.CheckTopic(topic), filter.err); err != nil {
		return nil, err
	}
	return newSubscription(topic, filter), nil
}

func (m *member) subscribed() []*subscription {
	return slices.Collect(maps.Values(*m.subscriptions.Load()))
}

// Topics is for the instance.
func (m *member) Topics() []string { return slices.Collect(maps.Keys(*m.subscriptions.Load())) }

// setSubscription adds a subscription, or removes it if s is nil. m.control is held.
func (m *member) setSubscription(topic string, s *subscription) {
	changed := maps.Clone(*m.subscriptions.Load())
	if changed[topic] = s; s == nil {
		delete(changed, topic)
	}
	m.subscriptions.Store(&changed)
}

// subscribe adds a topic whose messages go to f, before Start or after it.
func (m *member) subscribe(s *subscription, f *feed) error {
	m.control.Lock()
	defer m.control.Unlock()
	notRunning := m.check()
	if errors.Is(notRunning, rocketmq.ErrClosed) {
		return notRunning
	}
	topic := m.instance.Namespace.Strip(s.Topic)
	if (*m.subscriptions.Load())[s.Topic] != nil {
		return protocol.Invalid("topic", "the consumer is already subscribed to %s", topic)
	}
	m.engine.change(func() { m.engine.feeds[topic] = f })
	if notRunning != nil {
		m.setSubscription(s.Topic, s)
		return nil
	}

	// No rebalance may take the topic's queues before the group is placed in them.
	m.rebalancing.Lock()
	m.setSubscription(s.Topic, s)
	err := m.prepare(m.life, s)
	if err != nil {
		m.setSubscription(s.Topic, nil)
		m.engine.change(func() { delete(m.engine.feeds, topic) })
		m.membership.Changed()
	}
	m.rebalancing.Unlock()
	if !m.Rebalance(m.life) {
		m.membership.Rebalance()
	}
	return err
}

// unsubscribe gives up a topic's queues as Shutdown would.
func (m *member) unsubscribe(ctx context.Context, topic string) error {
	m.control.Lock()
	defer m.control.Unlock()
	notRunning := m.check()
	if errors.Is(notRunning, rocketmq.ErrClosed) {
		return notRunning
	}
	wrapped := m.instance.Namespace.Wrap(topic)
	if (*m.subscriptions.Load())[wrapped] == nil || wrapped == protocol.RetryTopic(m.group) {
		return protocol.Invalid("topic", "the consumer is not subscribed to %q", topic)
	}
	m.rebalancing.Lock()
	m.setSubscription(wrapped, nil)
	delete(m.seenMembers, wrapped)
	m.rebalancing.Unlock()

	drain, cancel := m.drainContext(ctx)
	defer cancel()
	err := m.releaseAndWait(drain, m.ownersOf(wrapped))
	m.engine.change(func() {
		topic := m.instance.Namespace.Strip(wrapped)
		if f := m.engine.feeds[topic]; f.handle != nil {
			// Retries that are already buffered go back to the broker.
			f.handle = func(context.Context, []*Delivery) error { return notSubscribed(topic) }
		}
		delete(m.engine.feeds, topic)
	})
	if notRunning == nil {
		m.membership.Changed()
	}
	return err
}

// prepare does what must succeed before subscriptions are read: it finds the
// brokers, registers with them, has the filters checked and places a new group.
func (m *member) prepare(ctx context.Context, subscriptions ...*subscription) error {
	routes := make([]*protocol.Route, len(subscriptions))
	err := instance.Each(subscriptions, func(index int, s *subscription) (err error) {
		if s.Topic == protocol.RetryTopic(m.group) {
			return nil
		}
		if routes[index], err = m.instance.RefreshRoute(ctx, s.Topic); errors.Is(err, rocketmq.ErrTopicNotFound) {
			m.instance.Report(err)
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := m.membership.Announce(ctx); err != nil {
		return err
	}
	return instance.Each(subscriptions, func(index int, s *subscription) error {
		if routes[index] == nil {
			return nil
		}
		if m.pops(s.Topic) {
			if err := m.checkPop(ctx, routes[index]); err != nil {
				return err
			}
		}
		if err := m.checkFilter(ctx, s, routes[index]); err != nil {
			return err
		}
		return m.placeNewGroup(ctx, routes[index].Readable)
	})
}
