package broker

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	maxQueryResults       = 64
	maxUniqueQueryResults = 32
)

func (b *Broker) runtimeInfo(r *call) *remoting.Command {
	number, name := b.cluster.config.Version.release()
	return jsonAnswer(map[string]map[string]string{"table": {
		"bootTimestamp":      strconv.FormatInt(r.session.server.startedAt.UnixMilli(), 10),
		"brokerVersion":      strconv.Itoa(int(number)),
		"brokerVersionDesc":  name,
		"commitLogMinOffset": "0",
		"commitLogMaxOffset": strconv.FormatInt(b.logEnd, 10),
	}})
}

// storedAt returns when the message at an offset was stored, or 0.
func (q *queue) storedAt(offset int64) int64 {
	if e := q.at(offset); e != nil {
		return e.storedAt
	}
	return 0
}

func (b *Broker) topicStats(r *call) *remoting.Command {
	topic := r.text("topic")
	if b.topics[topic] == nil {
		return topicNotFound(topic)
	}
	table := protocol.QueueMap[map[string]int64]{}
	for id := range b.topics[topic].WriteQueues {
		key := queueKey{topic, id}
		q := b.queue(key)
		table[b.publicQueue(key)] = map[string]int64{"minOffset": q.min, "maxOffset": q.max(), "lastUpdateTimestamp": q.storedAt(q.max() - 1)}
	}
	return &remoting.Command{Body: offsetTable(table)}
}

// consumeStats shows a missing offset as 0, and leaves out the topics that a
// live group no longer subscribes to.
func (b *Broker) consumeStats(r *call) *remoting.Command {
	group, topics := r.text("consumerGroup"), map[string]bool{}
	if r.has("topic") {
		topics[r.text("topic")] = true
	} else {
		for key := range b.offsets {
			if key.group == group {
				topics[key.topic] = true
			}
		}
	}
	table := protocol.QueueMap[map[string]int64]{}
	for topic := range topics {
		if live := r.session.server.groups[group]; live != nil && len(live.subscriptions) > 0 && live.subscriptions[topic].Topic == "" {
			continue
		}
		for _, key := range b.readQueues(topic) {
			q, offset := b.queue(key), max(b.offsets[groupQueue{group, key}], 0)
			table[b.publicQueue(key)] = map[string]int64{"brokerOffset": q.max(), "consumerOffset": offset, "lastTimestamp": q.storedAt(offset - 1)}
		}
	}
	return &remoting.Command{Body: append([]byte(`{"consumeTps":0.0,`), offsetTable(table)[1:]...)}
}

// topicGroups lists the groups that subscribe to a topic or have offsets on it.
func (b *Broker) topicGroups(r *call) *remoting.Command {
	topic, groups := r.text("topic"), []string{}
	for name, live := range r.session.server.groups {
		if _, subscribed := live.subscriptions[topic]; subscribed {
			groups = append(groups, name)
		}
	}
	for key := range b.offsets {
		if key.topic == topic {
			groups = append(groups, key.group)
		}
	}
	slices.Sort(groups)
	return jsonAnswer(map[string][]string{"groupList": slices.Compact(groups)})
}

func (b *Broker) groupConnections(r *call) *remoting.Command {
	type connection struct {
		ClientID string `json:"clientId"`
		Addr     string `json:"clientAddr"`
		// Language is always GO: frames are parsed without theirs.
		Language string `json:"language"`
		Version  int32  `json:"version"`
	}
	group := r.session.server.groups[r.text("consumerGroup")]
	if group == nil {
		return refuse(rocketmq.CodeConsumerOffline, "the consumer group[%s] not online", r.text("consumerGroup"))
	}
	var connections []connection
	for _, m := range group.members {
		connections = append(connections, connection{m.clientID, m.session.host.String(), "GO", m.session.version})
	}
	return jsonAnswer(struct {
		Connections   []connection                     `json:"connectionSet"`
		Subscriptions map[string]protocol.Subscription `json:"subscriptionTable"`
		Type          string                           `json:"consumeType,omitempty"`
		Model         string                           `json:"messageModel,omitempty"`
		From          string                           `json:"consumeFromWhere,omitempty"`
	}{connections, group.subscriptions, group.kind, group.model, group.from})
}

// queryByKey returns the newest matches, oldest first. Keys and unique keys share one index.
func (b *Broker) queryByKey(r *call) *remoting.Command {
	topic, key, begin, end := r.text("topic"), r.text("key"), r.number("beginTimestamp"), r.number("endTimestamp")
	limit := min(int(r.number("maxNum")), maxQueryResults)
	if r.Fields.Bool("_UNIQUE_KEY_QUERY") {
		limit = maxUniqueQueryResults
	}
	var found []*entry
	for _, e := range slices.Backward(b.log) {
		if len(found) >= limit {
			break
		}
		if e.topic == topic && begin <= e.storedAt && e.storedAt <= end &&
			(e.property(protocol.PropUniqueKey) == key || slices.Contains(strings.Split(e.property(protocol.PropKeys), " "), key)) {
			found = append(found, e)
		}
	}
	slices.Reverse(found)
	answer := &remoting.Command{Body: encode(found...)}
	if found == nil {
		answer = refuse(rocketmq.CodeQueryNotFound, "can not find message, maybe time range not correct")
	}
	last := new(entry)
	if len(b.log) > 0 {
		last = b.log[len(b.log)-1]
	}
	answer.Fields.AddInt("indexLastUpdateTimestamp", last.storedAt)
	answer.Fields.AddInt("indexLastUpdatePhyoffset", last.logOffset)
	return answer
}

func (b *Broker) viewMessage(r *call) *remoting.Command {
	e := b.entryAt(r.number("offset"))
	if e == nil {
		return refuse(rocketmq.CodeSystemError, "can not find message by the offset, %d", r.number("offset"))
	}
	return &remoting.Command{Body: encode(e)}
}
