package broker

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// CreateTopic gives a topic that many queues on every broker, whether or not it exists.
func (c *Cluster) CreateTopic(topic string, queues int) {
	for _, b := range c.brokers {
		b.SetQueues(topic, queues, queues)
	}
}

// SetQueues creates a topic on this broker alone, or changes its queue counts.
func (b *Broker) SetQueues(topic string, read, write int) {
	defer b.cluster.lock()()
	t := b.ensureTopic(topic, read)
	t.ReadQueues, t.WriteQueues, t.unlisted = read, write, false
}

// SetPerm sets an existing topic's permission, from protocol.PermRead and protocol.PermWrite.
func (b *Broker) SetPerm(topic string, perm int) {
	defer b.cluster.lock()()
	b.topics[topic].Perm = perm
}

// SetOnDisk makes the broker treat its messages as too old for memory: a pull
// returns 8 at most and suggests the replica, and a new group gets no offset.
func (b *Broker) SetOnDisk(on bool) {
	defer b.cluster.lock()()
	b.backlogIsOld = on
}

// CreateGroup creates a consumer group on every broker.
func (c *Cluster) CreateGroup(group string) {
	defer c.lock()()
	for _, b := range c.brokers {
		if b.groupConfigs[group] == nil {
			b.groupConfigs[group] = newGroupConfig(group)
		}
	}
}

// Queues returns a topic's readable queues, in order.
func (c *Cluster) Queues(topic string) []rocketmq.Queue {
	defer c.inspect()()
	return c.readQueues(topic)
}

func (c *Cluster) readQueues(topic string) (queues []rocketmq.Queue) {
	for _, b := range c.brokers {
		for _, key := range b.readQueues(topic) {
			queues = append(queues, b.publicQueue(key))
		}
	}
	return queues
}

func (b *Broker) readQueues(topic string) (keys []queueKey) {
	if t := b.topics[topic]; t != nil {
		for id := range t.ReadQueues {
			keys = append(keys, queueKey{topic, id})
		}
	}
	return keys
}

// Raw is a record to store without any check.
type Raw struct {
	SysFlag protocol.SysFlag
	Flag    int32
	Retries int
	// Properties are in stored form: see protocol.AppendProperty.
	Properties rocketmq.Properties
	Body       []byte
}

// Store appends a record to a queue and returns its offset. It does not create the topic.
func (c *Cluster) Store(q rocketmq.Queue, raw Raw) int64 {
	defer c.lock()()
	b := c.Broker(q.Broker)
	return b.append(b.rawMessage(q, raw))[0].offset
}

func (b *Broker) rawMessage(q rocketmq.Queue, raw Raw) message {
	return message{
		queueKey: queueKey{q.Topic, q.ID}, flag: raw.Flag, sysFlag: raw.SysFlag, retries: raw.Retries,
		bornAt: time.Now().UnixMilli(), bornHost: b.host, properties: raw.Properties, body: bytes.Clone(raw.Body),
	}
}

// Expire deletes a queue's messages below an offset, as old age would.
func (c *Cluster) Expire(q rocketmq.Queue, below int64) {
	defer c.lock()()
	b, key := c.Broker(q.Broker), queueKey{q.Topic, q.ID}
	stored := b.queue(key)
	below = min(max(below, stored.min), stored.max())
	stored.entries, stored.min = slices.Clone(stored.entries[below-stored.min:]), below
	b.log = slices.DeleteFunc(b.log, func(e *entry) bool { return e.queueKey == key && e.offset < below })
}

// Range returns the offset of a queue's oldest message and the offset that its next will get.
func (c *Cluster) Range(q rocketmq.Queue) (first, next int64) {
	defer c.inspect()()
	stored := c.Broker(q.Broker).queue(queueKey{q.Topic, q.ID})
	return stored.min, stored.max()
}

// Committed returns a group's committed offsets on a topic. A queue without one is absent.
func (c *Cluster) Committed(group, topic string) map[rocketmq.Queue]int64 {
	defer c.inspect()()
	offsets := map[rocketmq.Queue]int64{}
	for _, b := range c.brokers {
		for key, offset := range b.offsets {
			if key.group == group && key.topic == topic {
				offsets[b.publicQueue(key.queueKey)] = offset
			}
		}
	}
	return offsets
}

// Commit sets a group's committed offset.
func (c *Cluster) Commit(group string, q rocketmq.Queue, offset int64) {
	defer c.lock()()
	c.Broker(q.Broker).offsets[groupQueue{group, queueKey{q.Topic, q.ID}}] = offset
}

// Wait returns once done reports true. It asks again whenever the cluster has
// changed, so done must depend on nothing else, and must not change it.
func (c *Cluster) Wait(ctx context.Context, done func() bool) error {
	for {
		unlock := c.inspect()
		if c.changed == nil {
			c.changed = make(chan struct{})
		}
		changed := c.changed
		unlock()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.closed:
			return rocketmq.ErrClosed
		}
	}
}
