package protocol

import (
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// QueryOffsetRequest asks for a group's committed offset. Where there is none,
// 5.x answers 22; 4.9 answers 0 instead while the queue's start is in memory.
func QueryOffsetRequest(group string, q rocketmq.Queue) *remoting.Command {
	c := queueRequest(ReqQueryOffset, q)
	c.Fields.Add("consumerGroup", group)
	c.Fields.AddBool("setZeroIfNotFound", false)
	return c
}

// UpdateOffsetRequest commits the next offset that the group should read.
func UpdateOffsetRequest(group string, q rocketmq.Queue, offset int64) *remoting.Command {
	c := queueRequest(ReqUpdateOffset, q)
	c.Fields.Add("consumerGroup", group)
	c.Fields.AddInt("commitOffset", offset)
	return c
}

// MinOffsetRequest asks for the offset of the oldest message that is kept.
func MinOffsetRequest(q rocketmq.Queue) *remoting.Command { return queueRequest(ReqMinOffset, q) }

// MaxOffsetRequest asks for the offset that the next message will get.
func MaxOffsetRequest(q rocketmq.Queue) *remoting.Command { return queueRequest(ReqMaxOffset, q) }

// SearchOffsetRequest asks for the offset of the first message stored at or after t.
func SearchOffsetRequest(q rocketmq.Queue, t time.Time) *remoting.Command {
	c := queueRequest(ReqSearchOffset, q)
	c.Fields.AddInt("timestamp", t.UnixMilli())
	return c
}

// ParseOffset reads the answer to any of the requests for an offset.
func ParseOffset(answer *remoting.Command) (int64, error) { return answer.Fields.Int("offset") }

// GroupProgressRequest asks a broker for a group's offsets in every topic for which it has any.
func GroupProgressRequest(group, broker string) *remoting.Command {
	c := GroupRequest(ReqConsumeStats, group)
	c.Fields.Add("bname", broker)
	return c
}

// GroupProgress is the body of the answer to [GroupProgressRequest]. Only its keys
// are read: its figures do not tell a group without offsets from one at 0.
type GroupProgress struct {
	Queues QueueMap[struct{}] `json:"offsetTable"`
}
