package broker

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	maxPopCount = 32
	// popGrace is how far past bornTime + pollTime a pop is still served.
	popGrace = 500 * time.Millisecond
	// Leases are spread over the revive queues. Ordered ones have an id of their own.
	reviveQueues       = 8
	orderedReviveQueue = 999
	// One pop in this many looks at retries first.
	retriesFirstEvery = 5
)

func popRetryTopic(group, topic string) string { return protocol.RetryTopic(group) + "_" + topic }

func (b *Broker) pop(r *call) *remoting.Command {
	wait := r.millis("pollTime")
	if born := r.number("bornTime"); born != 0 {
		wait -= time.Since(time.UnixMilli(born))
	}
	switch {
	case wait < -popGrace:
		return refuse(rocketmq.CodePollingTimeout, "the broker[%s] pop message is timeout too much", b.host.Addr())
	case r.number("maxMsgNums") > maxPopCount:
		return b.invalid("the broker[%s] pop message's num is greater than 32", b.host.Addr())
	}
	return b.popUntil(r, b.cluster.clock.now().Add(wait))
}

// popUntil pops, and parks the request again while it finds nothing before the deadline.
func (b *Broker) popUntil(r *call, deadline time.Time) *remoting.Command {
	asked := r.groupQueue()
	if _, refusal := b.readableTopic(asked.queueKey); refusal != nil {
		return refusal
	}
	if refusal := b.checkConsumes(asked.group); refusal != nil {
		return refusal
	}
	matches, refusal := b.compileFilter(r.text("expType"), r.text("exp"))
	if refusal != nil {
		return refusal
	}
	b.pops++
	p := &popping{
		broker: b, call: r, filter: matches, ordered: r.Fields.Bool("order"),
		popTime: time.Now().UnixMilli(), reviveQueue: b.pops % reviveQueues,
	}
	if p.ordered {
		p.reviveQueue = orderedReviveQueue
	}
	var queues []*queue
	for _, key := range p.sources() {
		p.take(groupQueue{asked.group, key})
		queues = append(queues, b.queue(key))
	}
	if wait := deadline.Sub(b.cluster.clock.now()); len(p.entries) == 0 && wait > 0 {
		b.park(&poll{group: asked.group, queues: queues, filter: matches, resume: r.resumeWith(func() *remoting.Command { return b.popUntil(r, deadline) })}, wait)
		return nil
	}
	return p.answer()
}

// popping is one pass of a pop over its queues.
type popping struct {
	broker      *Broker
	call        *call
	filter      filter
	ordered     bool
	popTime     int64
	reviveQueue int

	entries                 []*entry
	rest                    int64
	starts, offsets, counts []string
}

// sources returns the queues to read, in an order that changes from pop to pop.
func (p *popping) sources() []queueKey {
	asked, turn := p.call.groupQueue(), p.broker.pops
	keys := []queueKey{asked.queueKey}
	if asked.id < 0 {
		keys = p.broker.readQueues(asked.topic)
		first := turn % max(len(keys), 1)
		keys = slices.Concat(keys[first:], keys[:first])
	}
	retries := queueKey{popRetryTopic(asked.group, asked.topic), 0}
	switch {
	case p.ordered:
		return keys
	case turn%retriesFirstEvery == 0:
		return slices.Insert(keys, 0, retries)
	}
	return append(keys, retries)
}

// position returns where the group goes on in a queue.
func (p *popping) position(key groupQueue) int64 {
	b, q := p.broker, p.broker.queue(key.queueKey)
	if target, reset := b.resets[key]; reset {
		b.offsets[key] = target
		delete(b.resets, key)
		delete(b.orderedLeases, key)
	}
	offset, stored := b.offsets[key]
	if !stored && p.call.number("initMode") != 0 && !protocol.IsRetryTopic(key.topic) && (q.min > 0 || b.backlogIsOld) {
		offset = q.max() - 1
	}
	return min(max(offset, q.min), q.max())
}

// take leases what one queue has to offer.
func (p *popping) take(key groupQueue) {
	b, q := p.broker, p.broker.queue(key.queueKey)
	if b.topics[key.topic] == nil {
		return
	}
	start := p.position(key)
	b.offsets[key] = start
	if p.ordered && b.orderedLeases[key].blocks(p.call.text("attemptId"), b.cluster.clock.now()) {
		return
	}
	found := reading{code: rocketmq.CodePullRetry, next: start}
	for room := int(p.call.number("maxMsgNums")) - len(p.entries); room > 0 && found.code == rocketmq.CodePullRetry; {
		start = found.next
		found = b.read(q, start, room, p.filter)
	}
	p.rest += q.max() - found.next
	// The committed offset passes an unordered message as soon as it is leased.
	if b.offsets[key] = found.next; len(found.entries) == 0 {
		return
	}

	mark := "0"
	if protocol.IsRetryTopic(key.topic) {
		mark = "1"
	}
	invisible := p.call.millis("invisibleTime")
	offsets := make([]string, len(found.entries))
	for i, e := range found.entries {
		offsets[i] = strconv.FormatInt(e.offset, 10)
		if !p.ordered {
			b.lease(lease{key, e.offset, receipt{start, p.popTime, p.reviveQueue}}, invisible, false)
		}
		if topic := p.call.text("topic"); key.topic != topic {
			retry := *e
			retry.topic = topic
			retry.set(protocol.PropPopHandle, fmt.Sprintf("%d %d %d %d %s %s %d %d",
				start, p.popTime, invisible.Milliseconds(), p.reviveQueue, mark, b.name, key.id, e.offset))
			e = &retry
		}
		p.entries = append(p.entries, e)
	}
	if p.ordered {
		b.offsets[key] = start
		p.counts = append(p.counts, b.leaseInOrder(key, found.entries, p.call.text("attemptId"), p.popTime, invisible).counts(mark, key.id)...)
	}
	p.starts = append(p.starts, fmt.Sprintf("%s %d %d", mark, key.id, start))
	p.offsets = append(p.offsets, fmt.Sprintf("%s %d %s", mark, key.id, strings.Join(offsets, ",")))
}

func (p *popping) answer() *remoting.Command {
	answer := &remoting.Command{Remark: "FOUND", Body: encode(p.entries...)}
	if len(p.entries) == 0 {
		answer = refuse(rocketmq.CodePollingTimeout, "NO_MESSAGE_IN_QUEUE")
	}
	addLeaseFields(answer, p.popTime, p.call.millis("invisibleTime"), p.reviveQueue)
	answer.Fields.AddInt("restNum", p.rest)
	answer.Fields.Add("startOffsetInfo", strings.Join(p.starts, ";"))
	answer.Fields.Add("msgOffsetInfo", strings.Join(p.offsets, ";"))
	answer.Fields.Add("orderCountInfo", strings.Join(p.counts, ";"))
	return answer
}
