package broker

import (
	"cmp"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	firstRetryLevel = 3
	// firstVersionWithMaxRetries is 3.4.9.
	firstVersionWithMaxRetries = 121
)

// maxRetries returns the limit in the request's field, or else the group's.
func (r *call) maxRetries(field string, group *groupConfig) int {
	if r.Version >= firstVersionWithMaxRetries && r.has(field) {
		return int(r.number(field))
	}
	return group.MaxRetries
}

func (b *Broker) sendBack(r *call) *remoting.Command {
	if r.session.server != b.Server {
		return b.refuseOnReplica()
	}
	name := r.text("group")
	group := b.groupConfig(name)
	if group == nil {
		return groupNotFound(name)
	}
	if group.RetryQueues <= 0 {
		return success()
	}
	t := b.ensureTopic(protocol.RetryTopic(name), group.RetryQueues)
	if t.Perm&protocol.PermWrite == 0 {
		return refuse(rocketmq.CodeNoPermission, "the topic[%s] sending message is forbidden", t.Name)
	}
	original := b.entryAt(r.number("offset"))
	if original == nil {
		return refuse(rocketmq.CodeSystemError, "look message by offset failed, %d", r.number("offset"))
	}

	m := original.message
	m.set(protocol.PropRetryTopic, cmp.Or(m.property(protocol.PropRetryTopic), m.topic))
	m.set(protocol.PropOriginID, cmp.Or(m.property(protocol.PropOriginID), original.offsetID()))
	m.set(protocol.PropWait, "false")
	if level := int(r.number("delayLevel")); level < 0 || m.retries >= r.maxRetries("maxReconsumeTimes", group) {
		if !b.cluster.isV4() && !r.has("originTopic") {
			return refuse(rocketmq.CodeSystemError, "java.lang.NullPointerException: originTopic is missing")
		}
		b.toDeadLetters(&m, name)
	} else {
		m.queueKey = queueKey{t.Name, rand.IntN(group.RetryQueues)}
		m.set(protocol.PropDelayLevel, strconv.Itoa(cmp.Or(level, firstRetryLevel+m.retries)))
	}
	m.retries++
	if _, refusal := b.put(m); refusal != nil {
		return refuse(rocketmq.CodeSystemError, "MESSAGE_ILLEGAL")
	}
	return success()
}

// divertExhausted applies the rules for an ordinary send to a retry topic.
func (b *Broker) divertExhausted(r *call, m *message) (refusal *remoting.Command) {
	name := strings.TrimPrefix(m.topic, protocol.RetryPrefix)
	group := b.groupConfig(name)
	if group == nil {
		return groupNotFound(name)
	}
	limit := r.maxRetries(r.sendField("maxReconsumeTimes"), group)
	exhausted := m.retries > limit || b.holdsLock(name)
	if b.cluster.isV4() {
		exhausted = m.retries >= limit
	}
	if exhausted {
		b.toDeadLetters(m, name)
	}
	return nil
}

func (b *Broker) toDeadLetters(m *message, group string) {
	m.queueKey = queueKey{b.ensureTopic(protocol.DeadLetterTopic(group), 1).Name, 0}
	m.set(protocol.PropDelayLevel, "0")
}
