package rocketmqtest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const maxQueues = 1024

// CreateTopic creates a topic, or resizes it, with that many queues on each broker.
func (c *Cluster) CreateTopic(topic string, queues int) error {
	if queues < 1 || queues > maxQueues {
		return protocol.Invalid("number of queues", "%d is outside 1 to %d", queues, maxQueues)
	}
	err := protocol.CheckTopic(topic)
	if err == nil {
		c.inner.CreateTopic(topic, queues)
	}
	return err
}

// CreateGroup creates a consumer group, which only [WithoutAutoCreate] makes necessary.
func (c *Cluster) CreateGroup(group string) error {
	err := protocol.CheckGroup(group)
	if err == nil {
		c.inner.CreateGroup(group)
	}
	return err
}

// Seed stores messages as a producer would, up to the first that is invalid. A
// missing topic is created with 4 queues on each broker. Faults do not apply.
func (c *Cluster) Seed(messages ...*rocketmq.Message) error {
	for i, message := range messages {
		if err := c.inner.Seed(message); err != nil {
			return fmt.Errorf("rocketmqtest: seeding message %d: %w", i, err)
		}
	}
	return nil
}

// Records returns what a topic holds, oldest first. A message that is delayed,
// or whose transaction is undecided, is not there yet.
func (c *Cluster) Records(topic string) []rocketmq.Record { return c.inner.History(topic) }

// Retries returns a record for each retry that was scheduled for a group. One
// that still waits for its delay has the Offset -1.
func (c *Cluster) Retries(group string) []rocketmq.Record { return c.inner.Retries(group) }

// DeadLetters returns what a group gave up on, oldest first, under the topics
// that the messages were sent to.
func (c *Cluster) DeadLetters(group string) []rocketmq.Record {
	records := c.inner.History(protocol.DeadLetterTopic(group))
	for i := range records {
		records[i].Topic = cmp.Or(records[i].Property(protocol.PropRetryTopic), records[i].Topic)
	}
	return records
}

// Lag returns how many messages of a topic a group has not finished, as the
// brokers see it. The group's retries count once they are due. A popped message
// counts until it is acknowledged. A broadcasting group tells brokers nothing.
func (c *Cluster) Lag(group, topic string) int64 { return c.inner.Lag(group, topic) }

// WaitCaughtUp waits until the group's [Cluster.Lag] on the topic is zero.
func (c *Cluster) WaitCaughtUp(ctx context.Context, group, topic string) error {
	if err := c.inner.Wait(ctx, func() bool { return c.Lag(group, topic) == 0 }); err != nil {
		return fmt.Errorf("rocketmqtest: group %s has not finished %d messages of %s: %w", group, c.Lag(group, topic), topic, err)
	}
	return nil
}

// WaitForRecords returns [Cluster.Records] once there are at least n.
func (c *Cluster) WaitForRecords(ctx context.Context, topic string, n int) ([]rocketmq.Record, error) {
	if err := c.inner.Wait(ctx, func() bool { return c.inner.Count(topic) >= n }); err != nil {
		return nil, fmt.Errorf("rocketmqtest: %s holds %d of %d messages: %w", topic, c.inner.Count(topic), n, err)
	}
	return c.Records(topic), nil
}

// WaitUntil waits until done returns true. It asks again whenever the cluster
// changes, so done should read the cluster and nothing else.
func (c *Cluster) WaitUntil(ctx context.Context, done func() bool) error {
	return c.inner.Wait(ctx, done)
}

// Advance shortens by d everything that the brokers are waiting out: delays,
// timers, retries, POP leases, queue locks and transaction checks. What falls due
// is stored when it returns. Clocks and timestamps do not change.
func (c *Cluster) Advance(d time.Duration) { c.inner.Advance(d) }
