package broker

import (
	"maps"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// groupQueue names a group's place in one queue.
type groupQueue struct {
	group string
	queueKey
}

func (r *call) groupQueue() groupQueue { return groupQueue{r.text("consumerGroup"), r.queueKey()} }

func (b *Broker) queryOffset(r *call) *remoting.Command {
	key := r.groupQueue()
	if offset, reset := b.resets[key]; reset {
		return offsetAnswer(offset)
	}
	if offset, stored := b.offsets[key]; stored && offset >= 0 {
		return offsetAnswer(offset)
	}
	// 4.9 asks whether the first record is not on disk, and 5.x whether it is in
	// memory. They differ for an empty queue.
	q := b.queue(key.queueKey)
	young := q.min == 0 && q.max() > 0 && !b.backlogIsOld
	if b.cluster.isV4() {
		young = young || q.max() == 0
	} else if r.text("setZeroIfNotFound") == "false" {
		young = false
	}
	if young {
		return offsetAnswer(0)
	}
	return refuse(rocketmq.CodeQueryNotFound, "Not found, maybe this group consumer boot first")
}

func (b *Broker) updateOffset(r *call) *remoting.Command {
	key := r.groupQueue()
	if !b.cluster.isV4() {
		if b.groupConfigs[key.group] == nil {
			return refuse(rocketmq.CodeGroupNotFound, "Group %s not exist!", key.group)
		}
		if b.topics[key.topic] == nil {
			return refuse(rocketmq.CodeTopicNotFound, "Topic %s not exist!", key.topic)
		}
		if _, reset := b.resets[key]; reset {
			return refuse(rocketmq.CodeSuccess, "Offset has been previously reset")
		}
	}
	b.offsets[key] = r.number("commitOffset")
	return success()
}

func (b *Broker) minOffset(r *call) *remoting.Command { return offsetAnswer(b.queue(r.queueKey()).min) }

func (b *Broker) maxOffset(r *call) *remoting.Command {
	return offsetAnswer(b.queue(r.queueKey()).max())
}

func (b *Broker) searchOffset(r *call) *remoting.Command {
	q, millis := b.queue(r.queueKey()), r.number("timestamp")
	if !b.cluster.isV4() && strings.EqualFold(r.text("boundaryType"), "UPPER") {
		return offsetAnswer(max(q.firstFrom(millis+1)-1, 0))
	}
	return offsetAnswer(b.offsetAt(q, millis))
}

// offsetAt returns the offset for a time. 5.x takes the first message from then
// on; 4.9 takes the nearest, which may be older, and never the end of the queue.
func (b *Broker) offsetAt(q *queue, millis int64) int64 {
	offset := q.firstFrom(millis)
	if before, after := q.at(offset-1), q.at(offset); b.cluster.isV4() && before != nil {
		if after == nil || millis-before.storedAt <= after.storedAt-millis {
			return offset - 1
		}
	}
	return offset
}

// forgetProgress drops offsets, resets and leases.
func (b *Broker) forgetProgress(doomed func(groupQueue) bool) {
	for _, offsets := range []map[groupQueue]int64{b.offsets, b.resets} {
		maps.DeleteFunc(offsets, func(key groupQueue, _ int64) bool { return doomed(key) })
	}
	maps.DeleteFunc(b.orderedLeases, func(key groupQueue, _ *orderedLease) bool { return doomed(key) })
	for key, leases := range b.leases {
		if doomed(key) {
			for l := range leases {
				b.endLease(l)
			}
		}
	}
}
