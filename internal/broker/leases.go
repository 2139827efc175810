package broker

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// receipt is the part of a handle that must match for an acknowledgement to count.
type receipt struct {
	start, popTime int64
	reviveQueue    int
}

// lease hides one popped message from its group until it is acknowledged or revived.
type lease struct {
	groupQueue
	offset int64
	receipt
}

// lease starts a lease. If it is suspended, running out does not count as a failure.
func (b *Broker) lease(l lease, invisible time.Duration, suspended bool) {
	b.endLease(l)
	if b.leases[l.groupQueue] == nil {
		b.leases[l.groupQueue] = map[lease]*timer{}
	}
	b.leases[l.groupQueue][l] = b.cluster.clock.after(invisible, func() {
		b.endLease(l)
		b.revive(l, suspended)
	})
}

func (b *Broker) endLease(l lease) {
	b.cluster.clock.cancel(b.leases[l.groupQueue][l])
	delete(b.leases[l.groupQueue], l)
}

// revive copies a message whose lease ran out to the group's POP retry topic.
func (b *Broker) revive(l lease, suspended bool) {
	e := b.queue(l.queueKey).at(l.offset)
	if e == nil {
		return
	}
	m := e.message
	if !protocol.IsRetryTopic(m.topic) {
		m.topic = popRetryTopic(l.group, m.topic)
	}
	b.ensureTopic(m.topic, 1)
	m.id, m.bornHost = 0, b.host
	if !suspended {
		m.retries++
	}
	m.set("1ST_POP_TIME", cmp.Or(m.property("1ST_POP_TIME"), strconv.FormatInt(l.popTime, 10)))
	b.append(m)
}

// leaseOf returns the lease that an ack or a change names, or the refusal.
func (b *Broker) leaseOf(r *call) (lease, *remoting.Command) {
	l := lease{groupQueue: r.groupQueue(), offset: r.number("offset")}
	t, q := b.topics[l.topic], b.queue(l.queueKey)
	var invisible int64
	_, err := fmt.Sscan(r.text("extraInfo"), &l.start, &l.popTime, &invisible, &l.reviveQueue)
	switch {
	case t == nil:
		return l, topicNotFound(l.topic)
	case l.id < 0 || l.id >= t.ReadQueues:
		return l, refuse(rocketmq.CodeMessageIllegal, "queueId[%d] is illegal, topic:[%s]", l.id, l.topic)
	case l.offset < q.min || l.offset > q.max():
		return l, refuse(rocketmq.CodeMessageNotFound, "offset is illegal, key:%s@%d, commit:%d, store:%d~%d", l.topic, l.id, l.offset, q.min, q.max())
	case err != nil:
		return l, refuse(rocketmq.CodeSystemError, "java.lang.IllegalArgumentException: malformed extraInfo")
	}
	return l, nil
}

func (b *Broker) ack(r *call) *remoting.Command {
	l, refusal := b.leaseOf(r)
	if refusal != nil {
		return refusal
	}
	return cmp.Or(b.settle(l), success())
}

// settle acknowledges a lease. One that is stale or unknown is no error.
func (b *Broker) settle(l lease) (refusal *remoting.Command) {
	if l.reviveQueue == orderedReviveQueue {
		return b.settleInOrder(l)
	}
	b.endLease(l)
	return nil
}

type batchAck struct {
	Acks []struct {
		Group       string `json:"c"`
		Topic       string `json:"t"`
		Mark        string `json:"r"`
		Start       int64  `json:"so"`
		QueueID     int    `json:"q"`
		ReviveQueue int    `json:"rq"`
		PopTime     int64  `json:"pt"`
		Bits        []byte `json:"b"`
	} `json:"acks"`
}

func (b *Broker) ackBatch(_ *call, batch batchAck) *remoting.Command {
	if len(batch.Acks) == 0 {
		return refuse(rocketmq.CodeMessageNotFound, "")
	}
	answer := success()
	for _, a := range batch.Acks {
		key := groupQueue{a.Group, queueKey{a.Topic, a.QueueID}}
		if a.Mark == "1" {
			key.topic = popRetryTopic(a.Group, a.Topic)
		}
		for i := range 8 * len(a.Bits) {
			if a.Bits[i/8]>>(i%8)&1 == 1 {
				answer = cmp.Or(b.settle(lease{key, a.Start + int64(i), receipt{a.Start, a.PopTime, a.ReviveQueue}}), answer)
			}
		}
	}
	return answer
}

// changeInvisible replaces a lease. Like a real broker, it grants the new one
// even if the old one was acknowledged or has run out.
func (b *Broker) changeInvisible(r *call) *remoting.Command {
	l, refusal := b.leaseOf(r)
	if refusal != nil {
		return refusal
	}
	now, invisible := time.Now(), r.millis("invisibleTime")
	if l.reviveQueue == orderedReviveQueue {
		b.extendInOrder(l, invisible)
		invisible += now.Sub(time.UnixMilli(l.popTime))
	} else {
		b.endLease(l)
		l.start, l.popTime = l.offset, now.UnixMilli()
		b.lease(l, invisible, r.Fields.Bool("suspend"))
	}
	answer := success()
	addLeaseFields(answer, l.popTime, invisible, l.reviveQueue)
	return answer
}

func addLeaseFields(answer *remoting.Command, popTime int64, invisible time.Duration, reviveQueue int) {
	answer.Fields.AddInt("popTime", popTime)
	answer.Fields.AddInt("invisibleTime", invisible.Milliseconds())
	answer.Fields.AddInt("reviveQid", int64(reviveQueue))
}
