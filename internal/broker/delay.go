package broker

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func newUniqueKey() string { return fmt.Sprintf("%016X%016X", rand.Uint64(), rand.Uint64()) }

func (m *message) delayLevel() int {
	level, _ := strconv.Atoi(m.property(protocol.PropDelayLevel))
	return level
}

// put stores one message, where it waits if it has to, or returns the refusal.
func (b *Broker) put(m message) (*entry, *remoting.Command) {
	levels := b.cluster.config.DelayLevels
	if level := min(m.delayLevel(), len(levels)); level > 0 {
		if !b.cluster.isV4() {
			m.remove(protocol.PropTimerDelaySec, protocol.PropTimerDelayMs, protocol.PropTimerDeliverMs)
		}
		return b.hold(m, queueKey{scheduleTopic, level - 1}, levels[level-1])
	}
	if !b.cluster.isV4() {
		switch wait, refusal := m.timerWait(); {
		case refusal != nil:
			return nil, refusal
		case wait > 0:
			return b.hold(m, queueKey{timerTopic, 0}, wait)
		}
	}
	if m.exceedsLimits() {
		return nil, illegalMessage()
	}
	return b.append(m)[0], nil
}

// hold stores a message in a system queue, and in its own after a wait.
func (b *Broker) hold(m message, in queueKey, wait time.Duration) (*entry, *remoting.Command) {
	if m.divert(in); m.exceedsLimits() {
		return nil, illegalMessage()
	}
	held := b.append(m)[0]
	b.wait(held, wait, func() {
		m.queueKey = m.destination()
		m.remove(protocol.PropDelayLevel)
		if in.topic == timerTopic {
			m.remove(protocol.PropRealTopic, protocol.PropRealQueueID)
		}
		b.append(m)
	})
	return held, nil
}

// wait keeps a message on the waiting list for a time, and then goes on with it.
func (b *Broker) wait(held *entry, d time.Duration, then func()) {
	b.waiting[held] = b.cluster.clock.after(d, func() {
		delete(b.waiting, held)
		then()
	})
}

func (b *Broker) stopWaiting(held *entry) {
	b.cluster.clock.cancel(b.waiting[held])
	delete(b.waiting, held)
}

// divert moves a message to a system queue and notes where it belongs.
func (m *message) divert(to queueKey) {
	m.set(protocol.PropRealTopic, m.topic)
	m.set(protocol.PropRealQueueID, strconv.Itoa(m.id))
	m.queueKey = to
}

func (m *message) destination() queueKey {
	id, _ := strconv.Atoi(m.property(protocol.PropRealQueueID))
	return queueKey{m.property(protocol.PropRealTopic), id}
}
