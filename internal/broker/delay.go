package broker

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const transactionMask protocol.SysFlag = 0xC

func newUniqueKey() string { return fmt.Sprintf("%016X%016X", rand.Uint64(), rand.Uint64()) }

func (m *message) delayLevel() int {
	level, _ := strconv.Atoi(m.property(protocol.PropDelayLevel))
	return level
}

// put stores one message, where it waits if it has to, or returns the refusal.
func (b *Broker) put(m message) (*entry, *remoting.Command) {
	levels := b.cluster.config.DelayLevels
	if level := min(m.delayLevel(), len(levels)); level > 0 {
		return b.hold(m, queueKey{scheduleTopic, level - 1}, levels[level-1])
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
	b.delayed[held] = b.cluster.clock.after(wait, func() {
		delete(b.delayed, held)
		m.queueKey = m.destination()
		m.remove(protocol.PropDelayLevel)
		b.append(m)
	})
	return held, nil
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
