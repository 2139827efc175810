package protocol

import (
	"errors"
	"time"
	"unique"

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
	return &remoting.Command{Code: ReqSend, Fields: s.fields(), Body: s.Body}
}

// fields is apart so that Command is inlined, and its result stays on the stack.
func (s *Send) fields() (f remoting.Fields) {
	f.Add("a", s.Group)
	f.Add("b", s.Queue.Topic)
	f.Add("c", TemplateTopic)
	f.AddInt("d", AutoCreatedQueues)
	f.AddInt("e", int64(s.Queue.ID))
	f.AddInt("f", int64(s.SysFlag))
	f.AddInt("g", s.BornAt.UnixMilli())
	f.AddInt("h", int64(s.Flag))
	f.AddBytes("i", s.Properties)
	f.AddInt("j", int64(s.Retries))
	if s.Retries > 0 {
		f.AddInt("l", int64(s.MaxRetries))
	}
	f.AddBool("m", s.Batch)
	f.Add("n", s.Queue.Broker)
	return f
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
		Region:       unique.Make(string(answer.Fields.Bytes(PropRegion))).Value(),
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
