package protocol

import (
	"errors"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// AutoCreatedQueues is how many queues a broker gives a topic that a send creates.
const AutoCreatedQueues = 4

// Send stores one message, or one batch, in a queue.
type Send struct {
	Group   string
	Queue   rocketmq.Queue
	SysFlag SysFlag
	BornAt  time.Time
	Flag    int32
	// Properties are in stored form. A batch's are added to each of its entries.
	Properties []byte
	// Retries and MaxRetries matter on a retry topic, where they decide on dead-lettering.
	Retries, MaxRetries int
	Batch               bool
	Body                []byte
}

// Command returns the request.
func (s *Send) Command() *remoting.Command {
	// Batches use this code too: 4.9 checks no topic permission for ReqSendBatch.
	c := &remoting.Command{Code: ReqSend, Body: s.Body}
	c.Fields.Add("a", s.Group)
	c.Fields.Add("b", s.Queue.Topic)
	c.Fields.Add("c", TemplateTopic)
	c.Fields.AddInt("d", AutoCreatedQueues)
	c.Fields.AddInt("e", int64(s.Queue.ID))
	c.Fields.AddInt("f", int64(s.SysFlag))
	c.Fields.AddInt("g", s.BornAt.UnixMilli())
	c.Fields.AddInt("h", int64(s.Flag))
	c.Fields.AddBytes("i", s.Properties)
	c.Fields.AddInt("j", int64(s.Retries))
	if s.Retries > 0 {
		c.Fields.AddInt("l", int64(s.MaxRetries))
	}
	c.Fields.AddBool("m", s.Batch)
	c.Fields.Add("n", s.Queue.Broker)
	return c
}

// IsUnconfirmed reports whether a status means that a send is stored, but that
// the flush or the replica which the broker waits for is not confirmed.
func IsUnconfirmed(status rocketmq.Code) bool {
	return status == rocketmq.CodeFlushTimeout || status == rocketmq.CodeReplicaUnavailable || status == rocketmq.CodeReplicaTimeout
}

// Receipt is a broker's answer to a [Send] that it stored.
type Receipt struct {
	QueueID int
	// Offset is the first message's. The others of a batch follow it.
	Offset int64
	// OffsetIDs has one id for each message, with commas between them.
	OffsetIDs    string
	RecallHandle string
	Region       string
}

// ParseReceipt reads the answer to a [Send].
func ParseReceipt(answer *remoting.Command) (Receipt, error) {
	queueID, queueErr := answer.Fields.Int("queueId")
	offset, offsetErr := answer.Fields.Int("queueOffset")
	return Receipt{
		QueueID:      int(queueID),
		Offset:       offset,
		OffsetIDs:    answer.Fields.Get("msgId"),
		RecallHandle: answer.Fields.Get("recallHandle"),
		Region:       answer.Fields.Get(PropRegion),
	}, errors.Join(queueErr, offsetErr)
}

// OffsetID returns the id of one of the count messages that were sent.
func (r *Receipt) OffsetID(index, count int) string {
	stride := (len(r.OffsetIDs) + 1) / count
	if stride*count != len(r.OffsetIDs)+1 {
		return ""
	}
	return r.OffsetIDs[index*stride : (index+1)*stride-1]
}

// PingRequest asks something harmless of the broker that holds q, also through
// a proxy. Whatever its status, the answer carries the server's version.
func PingRequest(q rocketmq.Queue) *remoting.Command { return queueRequest(ReqMaxOffset, q) }
