package protocol

import (
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// A handle's mark says which topic holds the message.
const (
	markFirstTry = "0"
	markRetry    = "1"
	markRetryV2  = "2"
)

// maxAckDistance bounds the bitmap of a batch ack. A filter or compaction can
// leave any gap between the messages of one pop.
const maxAckDistance = 1 << 16

// PopHandle names one lease of one message.
type PopHandle struct {
	Group string
	// Queue has the topic that was popped, also for a retry: see [PopHandle.Origin].
	Queue rocketmq.Queue
	Mark  string
	// Start is the offset at which the pop began, and Offset the message's own.
	Start, Offset int64
	// PopTime and Invisible are in milliseconds, as the broker gave them.
	PopTime, Invisible int64
	ReviveQueue        int64
}

// IsRetry reports whether the message comes from a POP retry topic.
func (h PopHandle) IsRetry() bool { return h.Mark == markRetry || h.Mark == markRetryV2 }

// Origin returns the queue that stores the message.
func (h PopHandle) Origin() rocketmq.Queue {
	q := h.Queue
	switch h.Mark {
	case markRetry:
		q.Topic = RetryTopic(h.Group) + "_" + q.Topic
	case markRetryV2:
		q.Topic = RetryTopic(h.Group) + "+" + q.Topic
	}
	return q
}

// String returns the handle as requests carry it.
func (h PopHandle) String() string {
	return fmt.Sprintf("%d %d %d %d %s %s %d %d", h.Start, h.PopTime, h.Invisible, h.ReviveQueue, h.Mark, h.Queue.Broker, h.Queue.ID, h.Offset)
}

func (h PopHandle) request(code int32) *remoting.Command {
	c := queueRequest(code, h.Origin())
	c.Fields.Add("consumerGroup", h.Group)
	c.Fields.AddInt("offset", h.Offset)
	c.Fields.Add("extraInfo", h.String())
	return c
}

// Ack returns the request that finishes the message.
func (h PopHandle) Ack() *remoting.Command { return h.request(ReqAck) }

// AckProbe returns an ack of a message that cannot exist. It changes nothing,
// and shows whether the server takes acks.
func AckProbe(group string, q rocketmq.Queue) *remoting.Command {
	return PopHandle{Group: group, Queue: q, Mark: markFirstTry, Offset: -1}.Ack()
}

// Change returns the request that makes the lease end after d. Unless failed is
// set, brokers that can (5.5.1 does, 5.3.3 does not) count no retry when it does.
func (h PopHandle) Change(d time.Duration, failed bool) *remoting.Command {
	c := h.request(ReqChangeInvisible)
	c.Fields.AddInt("invisibleTime", max(d.Milliseconds(), 1))
	c.Fields.AddBool("suspend", !failed)
	return c
}

// Changed returns the handle that replaces h after a successful [PopHandle.Change].
func (h PopHandle) Changed(answer *remoting.Command) (PopHandle, error) {
	var errs [3]error
	h.Start = h.Offset
	h.PopTime, errs[0] = answer.Fields.Int("popTime")
	h.Invisible, errs[1] = answer.Fields.Int("invisibleTime")
	h.ReviveQueue, errs[2] = answer.Fields.Int("reviveQid")
	return h, errors.Join(errs[:]...)
}

// FitsBatch reports whether [BatchAck] can name the message.
func (h PopHandle) FitsBatch() bool {
	return h.Start <= h.Offset && uint64(h.Offset-h.Start) < maxAckDistance
}

type batchAckEntry struct {
	Group       string `json:"c"`
	Topic       string `json:"t"`
	Mark        string `json:"r"`
	Start       int64  `json:"so"`
	QueueID     int    `json:"q"`
	ReviveQueue int64  `json:"rq"`
	PopTime     int64  `json:"pt"`
	Invisible   int64  `json:"it"`
	Bits        []byte `json:"b"`
}

// BatchAck returns the request that finishes messages of one broker, each of
// which fits a batch. Those of one pop share an entry.
func BatchAck(broker string, handles []PopHandle) *remoting.Command {
	body := struct {
		Broker  string          `json:"brokerName"`
		Entries []batchAckEntry `json:"acks"`
	}{Broker: broker}
	entryOf := make(map[PopHandle]int)
	for _, h := range handles {
		bit := int(h.Offset - h.Start)
		h.Offset = 0
		index, known := entryOf[h]
		if !known {
			index, entryOf[h] = len(body.Entries), len(body.Entries)
			body.Entries = append(body.Entries, batchAckEntry{
				Group: h.Group, Topic: h.Queue.Topic, Mark: h.Mark, Start: h.Start, QueueID: h.Queue.ID,
				ReviveQueue: h.ReviveQueue, PopTime: h.PopTime, Invisible: h.Invisible,
			})
		}
		entry := &body.Entries[index]
		entry.Bits = append(entry.Bits, make([]byte, max(bit/8+1-len(entry.Bits), 0))...)
		entry.Bits[bit/8] |= 1 << (bit % 8)
	}
	c := &remoting.Command{Code: ReqBatchAck, Body: mustJSON(body)}
	c.Fields.Add("bname", broker)
	return c
}
