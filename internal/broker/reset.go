package broker

import (
	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func (b *Broker) resetOffsets(r *call) *remoting.Command {
	if b.cluster.isV4() {
		return b.pushReset(r)
	}
	return b.resetOnServer(r)
}

// resetTarget returns the offset for the request's time, where a negative one means the end.
func (b *Broker) resetTarget(r *call, key queueKey) int64 {
	if millis := r.number("timestamp"); millis >= 0 {
		return b.offsetAt(b.queue(key), millis)
	}
	return b.queue(key).max()
}

// resetOnServer stores the offsets and tells the next pull of each queue.
func (b *Broker) resetOnServer(r *call) *remoting.Command {
	topic, group := r.text("topic"), r.text("group")
	switch {
	case r.session.server != b.Server:
		return refuse(rocketmq.CodeSystemError, "Can not reset offset in slave broker")
	case b.topics[topic] == nil:
		return topicNotFound(topic)
	case b.groupConfigs[group] == nil:
		return groupNotFound(group)
	}
	keys, oneQueue := b.readQueues(topic), r.has("queueId") && r.number("queueId") >= 0
	if oneQueue {
		keys = []queueKey{r.queueKey()}
	}
	table := protocol.QueueMap[int64]{}
	for _, key := range keys {
		target := b.resetTarget(r, key)
		if oneQueue && r.has("offset") && r.number("offset") != -1 {
			q := b.queue(key)
			if target = r.number("offset"); target < q.min || target > q.max()+1 {
				return refuse(rocketmq.CodeSystemError, "Target offset %d not in consume queue range [%d-%d]", target, q.min, q.max())
			}
		}
		place := groupQueue{group, key}
		b.resets[place], b.offsets[place], table[b.publicQueue(key)] = target, target, target
	}
	return &remoting.Command{Body: offsetTable(table)}
}

// pushReset stores nothing: it tells the members, who commit.
func (b *Broker) pushReset(r *call) *remoting.Command {
	topic, group := r.text("topic"), r.text("group")
	t := b.topics[topic]
	if t == nil {
		return refuse(rocketmq.CodeSystemError, "[reset-offset] reset offset failed, no topic in this broker. topic=%s", topic)
	}
	table := protocol.QueueMap[int64]{}
	for id := range t.WriteQueues {
		key := queueKey{topic, id}
		current, stored := b.offsets[groupQueue{group, key}]
		if !stored {
			return refuse(rocketmq.CodeSystemError, "THe consumer group <%s> not exist", group)
		}
		target := b.resetTarget(r, key)
		if !r.Fields.Bool("isForce") {
			target = min(target, current)
		}
		table[b.publicQueue(key)] = target
	}
	members := r.session.server.members(group)
	if len(members) == 0 {
		return refuse(rocketmq.CodeConsumerOffline, "Consumer not online, so can not reset offset, Group: %s Topic: %s", group, topic)
	}
	push := &remoting.Command{Code: protocol.ReqPushResetOffsets, Body: offsetTable(table)}
	push.Fields.Add("topic", topic)
	push.Fields.Add("group", group)
	push.Fields.Add("timestamp", r.text("timestamp"))
	push.Fields.AddBool("isForce", false)
	for _, m := range members {
		m.session.notify(push)
	}
	return &remoting.Command{Body: push.Body}
}

// offsetTable returns a body whose one map has queue objects for keys.
func offsetTable[V any](table protocol.QueueMap[V]) []byte {
	return append(table.AppendTo([]byte(`{"offsetTable":`)), '}')
}
