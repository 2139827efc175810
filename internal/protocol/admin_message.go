package protocol

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// MaxKeyMatches is the most messages that a broker returns for one key.
const MaxKeyMatches = 64

// KeyRequest asks a broker's index for the newest messages with a key or id.
// The index holds only hashes, so the answer may include other messages.
func KeyRequest(topic, key string) *remoting.Command {
	c := TopicRequest(ReqQueryByKey, topic)
	c.Fields.Add("key", key)
	c.Fields.AddInt("maxNum", MaxKeyMatches)
	c.Fields.AddInt("beginTimestamp", 0)
	c.Fields.AddInt("endTimestamp", math.MaxInt64)
	return c
}

// ViewRequest asks for the record at a position of the commit log.
func ViewRequest(topic string, logOffset int64) *remoting.Command {
	c := TopicRequest(ReqViewMessage, topic)
	c.Fields.AddInt("offset", logOffset)
	return c
}

// ParseOffsetID undoes [rocketmq.Record.OffsetID]. A message's own id can look
// the same, so the host may be anything.
func ParseOffsetID(id string) (host netip.AddrPort, logOffset int64, ok bool) {
	const portAndOffset = 12
	b, err := hex.DecodeString(id)
	if err != nil || len(b) < portAndOffset {
		return host, 0, false
	}
	ip, rest := b[:len(b)-portAndOffset], b[len(b)-portAndOffset:]
	addr, ok := netip.AddrFromSlice(ip)
	port, logOffset := binary.BigEndian.Uint32(rest), int64(binary.BigEndian.Uint64(rest[4:]))
	return netip.AddrPortFrom(addr, uint16(port)), logOffset, ok && port <= math.MaxUint16 && logOffset >= 0
}

// journeyProperties record a message's earlier way through a broker. Sent again
// they would delay it, hold it back as a transaction, or count old failures.
var journeyProperties = []string{
	PropDelayLevel, PropRealTopic, PropRealQueueID, PropTransaction, PropWait, PropPopHandle,
	"RECONSUME_TIME", "MAX_RECONSUME_TIMES", "1ST_POP_TIME", "__STARTDELIVERTIME",
	PropTimerDelaySec, PropTimerDelayMs, PropTimerDeliverMs,
	"TIMER_OUT_MS", "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES", "TIMER_DELAY_LEVEL",
}

// RedriveRequest sends a dead letter to the group's retry topic as a message
// that has never failed. r is s decoded. The body travels as it was stored, so
// it fits, and need not be readable.
func RedriveRequest(group string, s *Stored, r *rocketmq.Record) *remoting.Command {
	properties := AppendProperty(nil, PropUniqueKey, r.ID)
	for name, value := range r.Properties.All() {
		if name != PropUniqueKey && !slices.Contains(journeyProperties, name) {
			properties = AppendProperty(properties, name, value)
		}
	}
	send := Send{
		Group:      ToolsGroup,
		Queue:      rocketmq.Queue{Topic: RetryTopic(group), Broker: r.Queue.Broker},
		SysFlag:    SysFlag(s.codec),
		BornAt:     r.BornAt,
		Flag:       r.Flag,
		Properties: properties,
		Body:       s.body,
	}
	c := send.Command()
	// Otherwise the group's limit counts, and with one of 0, 4.9 dead-letters at once.
	c.Fields.AddInt("l", DefaultMaxRetries)
	return c
}

// IsNoSuchRecord reports whether the answer to [ViewRequest] says that the topic
// has no record there.
func IsNoSuchRecord(answer *remoting.Command) bool {
	return answer.Status() == rocketmq.CodeSystemError && strings.HasPrefix(answer.Remark, "can not find message") ||
		answer.Status() == rocketmq.CodeNoPermission && strings.Contains(answer.Remark, "topic does not match")
}
