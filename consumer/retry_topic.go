package consumer

import (
	"context"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// retryTopicWatch is how long the retry topic's route is looked for after a
// broker should have created it.
const retryTopicWatch = 30 * time.Second

// expectRetryTopic says that a broker has just created the retry topic, or should have.
func (m *member) expectRetryTopic() {
	m.retryExpected.Store(time.Now().Add(retryTopicWatch))
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.membership != nil {
		m.membership.Rebalance()
	}
}

// findRetryTopic refreshes the retry topic's route while it lacks one of the
// consumer's brokers, and reports whether the search is over.
func (m *member) findRetryTopic(ctx context.Context) bool {
	topic := protocol.RetryTopic(m.group)
	complete := func() bool {
		retry := m.instance.CachedRoute(topic)
		return !slices.ContainsFunc(m.Topics(), func(subscribed string) bool {
			route := m.instance.CachedRoute(subscribed)
			return route != nil && slices.ContainsFunc(route.Brokers, func(b protocol.BrokerData) bool {
				return retry == nil || !retry.Has(b.Name)
			})
		})
	}
	if complete() {
		return true
	}
	_, _ = m.instance.RefreshRoute(ctx, topic)
	return complete() || time.Now().After(m.retryExpected.Load())
}
