package broker

import (
	"cmp"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Records returns what a topic holds, by broker, queue and offset, as a consumer
// would see it. A body that cannot be unpacked is left as it is stored.
func (c *Cluster) Records(topic string) []rocketmq.Record {
	return c.decode(c.collect(func(b *Broker) []*entry { return b.entries(topic) }))
}

// History is like Records, in the order in which the cluster stored them.
func (c *Cluster) History(topic string) []rocketmq.Record {
	return c.decode(oldestFirst(c.collect(func(b *Broker) []*entry { return b.entries(topic) })))
}

// Retries returns the copies that were stored for a group to try again, oldest
// first, whether they still wait or were delivered.
func (c *Cluster) Retries(group string) []rocketmq.Record {
	return c.decode(oldestFirst(c.collect(func(b *Broker) []*entry {
		found := b.entries(protocol.RetryTopic(group))
		for held := range b.waiting {
			if to := held.destination(); to.topic == protocol.RetryTopic(group) {
				shown := *held
				shown.queueKey, shown.offset = to, -1
				found = append(found, &shown)
			}
		}
		for topic := range b.topics {
			for _, e := range b.entries(popRetryTopic(group, topic)) {
				shown := *e
				shown.set(protocol.PropRetryTopic, topic)
				found = append(found, &shown)
			}
		}
		return found
	})))
}

func (c *Cluster) collect(find func(*Broker) []*entry) (entries []*entry) {
	defer c.inspect()()
	for _, b := range c.brokers {
		entries = append(entries, find(b)...)
	}
	return entries
}

// entries returns what a topic holds, also in queues beyond its current count.
func (b *Broker) entries(topic string) (entries []*entry) {
	for _, key := range b.usedQueues(topic) {
		entries = append(entries, b.queues[key].entries...)
	}
	return entries
}

func (b *Broker) usedQueues(topic string) (keys []queueKey) {
	for key := range b.queues {
		if key.topic == topic {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, queueKey.compare)
	return keys
}

func oldestFirst(entries []*entry) []*entry {
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.serial, b.serial) })
	return entries
}

func (c *Cluster) decode(entries []*entry) (records []rocketmq.Record) {
	var decoder protocol.RecordDecoder
	var stored []protocol.Stored
	for _, e := range entries {
		decoder.Broker = e.broker.name
		stored, _ = protocol.AppendStored(stored[:0], encode(e))
		for i := range stored {
			records = append(records, rocketmq.Record{})
			_ = decoder.Decode(&stored[i], &records[len(records)-1])
		}
	}
	return records
}

// Count returns how many messages a topic holds.
func (c *Cluster) Count(topic string) (n int) {
	defer c.inspect()()
	for _, b := range c.brokers {
		for _, key := range b.usedQueues(topic) {
			n += len(b.queues[key].entries)
		}
	}
	return n
}

// Lag returns how many messages of a topic, and of the group's retry topics, lie
// past the group's committed offsets or are leased to it. Retries that wait for
// their delay do not count.
func (c *Cluster) Lag(group, topic string) (lag int64) {
	defer c.inspect()()
	topics := []string{topic, protocol.RetryTopic(group), popRetryTopic(group, topic)}
	for _, b := range c.brokers {
		for key, q := range b.queues {
			if slices.Contains(topics, key.topic) {
				place := groupQueue{group, key}
				lag += max(q.max()-max(b.offsets[place], q.min), 0) + int64(len(b.leases[place]))
			}
		}
	}
	return lag
}
