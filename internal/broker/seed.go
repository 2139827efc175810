package broker

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Seed stores a message as if a producer had sent it, and creates its topic if
// no broker has it. Hooks do not see it.
func (c *Cluster) Seed(sent *rocketmq.Message) error {
	properties, err := StoredProperties(sent)
	if err != nil {
		return err
	}
	if !sent.DeliverAt.IsZero() && c.isV4() {
		return protocol.Invalid("DeliverAt", "RocketMQ 4.9 has no timers")
	}
	defer c.lock()()
	queues := c.readQueues(sent.Topic)
	if queues == nil {
		for _, b := range c.brokers {
			b.ensureTopic(sent.Topic, protocol.AutoCreatedQueues)
		}
		if queues = c.readQueues(sent.Topic); queues == nil {
			return protocol.Invalid("topic", "%s has no queues", sent.Topic)
		}
	}
	turn := c.seeded[sent.Topic]
	if sent.ShardingKey == "" {
		c.seeded[sent.Topic]++
	} else {
		turn = int(protocol.JavaHash(sent.ShardingKey))
	}
	turn %= len(queues)
	q := queues[max(turn, -turn)]
	b := c.Broker(q.Broker)
	if _, refusal := b.put(b.rawMessage(q, Raw{Flag: sent.Flag, Properties: properties, Body: sent.Body})); refusal != nil {
		return refusal.Err(b.addr)
	}
	return nil
}

// StoredProperties checks a message, and returns the properties that it is stored with.
func StoredProperties(sent *rocketmq.Message) (rocketmq.Properties, error) {
	switch {
	case sent == nil:
		return "", protocol.Invalid("message", "it is nil")
	case len(sent.Body) == 0:
		return "", protocol.Invalid("body", "it is empty")
	}
	all := map[string]string{
		protocol.PropTags: sent.Tag, protocol.PropKeys: strings.Join(sent.Keys, " "),
		protocol.PropShardingKey: sent.ShardingKey, protocol.PropCluster: ClusterName,
	}
	if sent.DelayLevel > 0 {
		all[protocol.PropDelayLevel] = strconv.Itoa(sent.DelayLevel)
	}
	if !sent.DeliverAt.IsZero() {
		all[protocol.PropTimerDeliverMs] = strconv.FormatInt(sent.DeliverAt.UnixMilli(), 10)
	}
	maps.Copy(all, sent.Properties)
	all[protocol.PropUniqueKey] = cmp.Or(all[protocol.PropUniqueKey], newUniqueKey())
	var encoded []byte
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if strings.ContainsAny(name+all[name], "\x01\x02") {
			return "", protocol.Invalid("property", "%q contains the byte 0x01 or 0x02", name)
		}
		encoded = protocol.AppendProperty(encoded, name, all[name])
	}
	return rocketmq.Properties(encoded), protocol.CheckTopic(sent.Topic)
}
