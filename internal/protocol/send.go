package protocol

import (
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
