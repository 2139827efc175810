package protocol

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// holdingProperties made a broker hold a message back, or lease it. On a copy they would do so again.
var holdingProperties = []string{
	PropTransaction, PropDelayLevel, PropTimerDelaySec, PropTimerDelayMs, PropTimerDeliverMs, "TIMER_OUT_MS",
	PropRealTopic, PropRealQueueID, PropPopHandle,
}

// historyProperties record a message's earlier way through a broker, and its failures.
var historyProperties = []string{
	PropWait, "RECONSUME_TIME", "MAX_RECONSUME_TIMES", "1ST_POP_TIME", "__STARTDELIVERTIME",
	"TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES", "TIMER_DELAY_LEVEL",
}

// copiedProperties returns what any copy of r in a retry topic starts from.
func copiedProperties(r *rocketmq.Record) map[string]string {
	properties := r.Properties.Map()
	for _, name := range holdingProperties {
		delete(properties, name)
	}
	properties[PropUniqueKey] = r.ID
	return properties
}

func encodeProperties(properties map[string]string) (stored []byte) {
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		stored = AppendProperty(stored, name, properties[name])
	}
	return stored
}

// Copy returns a send to the retry topic that has the effect of the send-back
// of r, for when the broker cannot copy its own record. Its queue is not set.
func (s SendBack) Copy(r *rocketmq.Record) *Send {
	// Both versions dead-letter above MaxRetries, and neither does below it.
	send := &Send{
		Group:  s.Group, // 4.9's ACL wants the right to subscribe as the sender's group
		BornAt: r.BornAt, Flag: r.Flag, Body: r.Body,
		Retries: r.Retries + 1, MaxRetries: r.Retries + 2,
	}
	properties := copiedProperties(r)
	properties[PropRetryTopic] = s.Topic
	properties[PropOriginID] = cmp.Or(properties[PropOriginID], r.ID)
	if s.DelayLevel < 0 {
		send.MaxRetries = r.Retries
	} else {
		properties[PropDelayLevel] = strconv.Itoa(s.DelayLevel)
	}
	send.Properties = encodeProperties(properties)
	return send
}

// RedriveRequest sends a dead letter to the group's retry topic as a message
// that has never failed. r is s decoded. The body travels as it was stored, so
// it fits, and need not be readable.
func RedriveRequest(group string, s *Stored, r *rocketmq.Record) *remoting.Command {
	properties := copiedProperties(r)
	for _, name := range historyProperties {
		delete(properties, name)
	}
	send := Send{
		Group:      ToolsGroup,
		Queue:      rocketmq.Queue{Topic: RetryTopic(group), Broker: r.Queue.Broker},
		SysFlag:    SysFlag(s.codec),
		BornAt:     r.BornAt,
		Flag:       r.Flag,
		Properties: encodeProperties(properties),
		Body:       s.body,
	}
	c := send.Command()
	// Otherwise the group's limit counts, and with one of 0, 4.9 dead-letters at once.
	c.Fields.AddInt("l", DefaultMaxRetries)
	return c
}
