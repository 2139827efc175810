package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Request is what a [Hook] sees. It must not be changed.
type Request struct {
	// Command has the code, fields and body.
	*remoting.Command
	// Server is the broker's name, or namesrv-0 and so on.
	Server string
	// Replica is set when the request came to the broker's replica.
	Replica bool
	// Client is the address of the connection's other end.
	Client string
}

// IsSend reports whether the request stores messages, alone or in a batch.
func (r Request) IsSend() bool {
	return r.Code == protocol.ReqSend || r.Code == protocol.ReqSendV1 || r.Code == protocol.ReqSendBatch
}

// Topic returns the topic that the request's header names, or the first of a batch of acks, or "".
func (r Request) Topic() string {
	if r.Code == protocol.ReqBatchAck {
		if batch, _ := protocol.Unmarshal[batchAck](r.Body); len(batch.Acks) > 0 {
			return batch.Acks[0].Topic
		}
	}
	return cmp.Or(r.Fields.Get("topic"), r.Fields.Get("b"), r.Fields.Get("originTopic"))
}

// Group returns the consumer group that the request's header names, or "".
func (r Request) Group() string { return cmp.Or(r.Fields.Get("consumerGroup"), r.Fields.Get("group")) }

// Queue returns the queue of a send, a pull or a request about an offset.
func (r Request) Queue() rocketmq.Queue {
	id, err := r.Fields.Int("queueId")
	if err != nil {
		id, _ = r.Fields.Int("e")
	}
	return rocketmq.Queue{Topic: r.Topic(), Broker: r.Server, ID: int(id)}
}

// Fault is what happens to one request. The fields combine and apply in this order.
type Fault struct {
	// Delay and Hold make the request wait, for a time and until the channel is
	// closed. It is carried out afterwards even if its connection has ended, but
	// not if its server has stopped.
	Delay time.Duration
	Hold  <-chan struct{}
	// Cut closes the connection in place of carrying the request out.
	Cut bool
	// Drop ignores the request.
	Drop bool
	// Code, unless zero, refuses the request with Remark.
	Code   rocketmq.Code
	Remark string

	// Rewrite may read or change the answer of a request that was carried out or
	// refused, to report a stored message with code 10 for instance.
	Rewrite func(answer *remoting.Command)
	// DelayAnswer and HoldAnswer make the finished answer wait.
	DelayAnswer time.Duration
	HoldAnswer  <-chan struct{}
	// CutAnswer closes the connection in place of answering.
	CutAnswer bool
	// DropAnswer never answers.
	DropAnswer bool
}

// Hook sees a request before it is carried out, and returns nil to let it pass.
// Calls are concurrent. A hook may use the cluster, and may block, but Close waits for it.
type Hook func(Request) *Fault

// Intercept adds a hook for all servers and returns the function that removes it.
// Every hook sees every request, and the oldest that returns a fault decides.
func (c *Cluster) Intercept(hook Hook) (remove func()) {
	defer c.lock()()
	c.hooks = append(slices.Clip(c.hooks), &hook)
	return func() {
		defer c.lock()()
		c.hooks = slices.DeleteFunc(slices.Clone(c.hooks), func(h *Hook) bool { return h == &hook })
	}
}

func (c *Cluster) faultFor(r *call) (fault *Fault) {
	unlock := c.inspect()
	hooks := c.hooks
	unlock()
	s := r.session.server
	for _, hook := range hooks {
		request := Request{Command: r.Command, Server: s.name, Replica: s.id != protocol.MasterID, Client: r.conn.Addr()}
		fault = cmp.Or(fault, (*hook)(request))
	}
	return fault
}

// pause waits out a fault's delay and hold, and reports whether the cluster still runs.
func (c *Cluster) pause(delay time.Duration, hold <-chan struct{}) bool {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-c.closed:
			return false
		}
	}
	if hold != nil {
		select {
		case <-hold:
		case <-c.closed:
			return false
		}
	}
	return true
}
