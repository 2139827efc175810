package broker

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	maxTimerMillis = 3 * 24 * 3600 * 1000
	// propTimerSlot is the second of the timer wheel that a message waits in. It
	// also marks a message whose timer has run.
	propTimerSlot = "TIMER_OUT_MS"
)

// timerDue returns when a message asks to be delivered, which is now if it does not ask.
func (m *message) timerDue(now int64) (int64, error) {
	if m.property(propTimerSlot) != "" {
		return now, nil
	}
	for _, form := range [...]struct {
		name       string
		from, unit int64
	}{{protocol.PropTimerDelaySec, now, 1000}, {protocol.PropTimerDelayMs, now, 1}, {protocol.PropTimerDeliverMs, 0, 1}} {
		if value := m.property(form.name); value != "" {
			n, err := strconv.ParseInt(value, 10, 64)
			return form.from + n*form.unit, err
		}
	}
	return now, nil
}

// timerWait returns how long a message's timer holds it back, and marks the message if it does.
func (m *message) timerWait() (time.Duration, *remoting.Command) {
	now := time.Now().UnixMilli()
	due, err := m.timerDue(now)
	if err != nil || due > now+maxTimerMillis {
		return 0, refuse(rocketmq.CodeMessageIllegal,
			"timer message illegal, the delay time should not be bigger than the max delay %dms; or if set del msg, the delay time should be bigger than the current time", maxTimerMillis)
	}
	if due <= now {
		return 0, nil
	}
	m.set(propTimerSlot, strconv.FormatInt((due-1)/1000*1000, 10))
	return time.Duration(due-now) * time.Millisecond, nil
}

// recallHandle returns the handle by which a waiting timer message can be recalled.
func (b *Broker) recallHandle(held *entry) string {
	slot, _ := strconv.ParseInt(held.property(propTimerSlot), 10, 64)
	handle := base64.URLEncoding.EncodeToString(
		fmt.Appendf(nil, "v1 %s %s %d %s", held.destination().topic, b.name, slot+1, held.property(protocol.PropUniqueKey)))
	b.recallable[handle] = held
	return handle
}

func (b *Broker) recall(r *call) *remoting.Command {
	topic, handle := r.text("topic"), r.text("recallHandle")
	if b.topics[topic] == nil {
		return topicNotFound(topic)
	}
	decoded, _ := base64.URLEncoding.DecodeString(handle)
	parts := strings.Split(string(decoded), " ")
	if len(parts) < 5 || parts[0] != "v1" {
		return refuse(rocketmq.CodeIllegalOperation, "recall handle is invalid")
	}
	slot, _ := strconv.ParseInt(parts[3], 10, 64)
	held := b.recallable[handle]
	switch {
	case parts[1] != topic:
		return refuse(rocketmq.CodeIllegalOperation, "recall failed, topic not match")
	case parts[2] != b.name:
		return refuse(rocketmq.CodeIllegalOperation, "recall failed, broker service not available")
	case slot <= time.Now().UnixMilli(), held != nil && b.waiting[held] == nil:
		return refuse(rocketmq.CodeIllegalOperation, "recall failed, timestamp invalid")
	}
	b.stopWaiting(held)
	delete(b.recallable, handle)
	answer := success()
	answer.Fields.Add("msgId", parts[4])
	return answer
}
