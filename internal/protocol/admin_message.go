package protocol

import (
	"math"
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

// IsNoSuchRecord reports whether the answer to [ViewRequest] says that the topic
// has no record there.
func IsNoSuchRecord(answer *remoting.Command) bool {
	return answer.Status() == rocketmq.CodeSystemError && strings.HasPrefix(answer.Remark, "can not find message") ||
		answer.Status() == rocketmq.CodeNoPermission && strings.Contains(answer.Remark, "topic does not match")
}
