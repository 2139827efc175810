package protocol

import (
	"errors"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// The bits of a pull's sysFlag.
const (
	PullCommits       = 1
	PullMaySuspend    = 2
	PullHasFilter     = 4
	remarkOffsetReset = "OFFSET_RESET"
)

// Pull asks for the messages of one queue from an offset on.
type Pull struct {
	Group  string
	Queue  rocketmq.Queue
	Offset int64
	Count  int
	// Suspend is how long the broker may hold the request while there is nothing new.
	Suspend time.Duration
	// Subscription travels with the request, so that the answer never depends
	// on a heartbeat or on another member's filter.
	Subscription *Subscription
}

// Command returns the request.
func (p Pull) Command() *remoting.Command {
	sysFlag := int64(PullHasFilter)
	if p.Suspend > 0 {
		sysFlag |= PullMaySuspend
	}
	c := queueRequest(ReqPull, p.Queue)
	c.Fields.Add("consumerGroup", p.Group)
	c.Fields.AddInt("queueOffset", p.Offset)
	c.Fields.AddInt("maxMsgNums", int64(p.Count))
	c.Fields.AddInt("sysFlag", sysFlag)
	c.Fields.AddInt("commitOffset", 0)
	c.Fields.AddInt("suspendTimeoutMillis", p.Suspend.Milliseconds())
	c.Fields.AddInt("subVersion", p.Subscription.Version)
	c.Fields.Add("subscription", p.Subscription.Expression)
	c.Fields.Add("expressionType", p.Subscription.Type)
	return c
}

// PullAnswer is what a broker says to a [Pull].
type PullAnswer struct {
	// Status is success, nothing new, retry, or offset moved.
	Status rocketmq.Code
	// Reset marks the one answer by which 5.x announces an operator's reset.
	Reset bool
	// Next ends the range of offsets that the answer covers.
	Next     int64
	Min, Max int64
	// SuggestedBroker is the id of the replica to ask next.
	SuggestedBroker int64
	// OffsetDelta is added to the offsets of a static topic's records.
	OffsetDelta int64
	Body        []byte
}

// ParsePull reads the answer to a [Pull] from the broker at addr.
func ParsePull(answer *remoting.Command, addr string) (PullAnswer, error) {
	a := PullAnswer{Status: answer.Status(), Body: answer.Body}
	switch a.Status {
	case rocketmq.CodeSuccess, rocketmq.CodePullNothingNew, rocketmq.CodePullRetry:
	case rocketmq.CodePullOffsetMoved:
		a.Reset = answer.Remark == remarkOffsetReset
	default:
		return a, answer.Err(addr)
	}
	var errs [4]error
	a.Next, errs[0] = answer.Fields.Int("nextBeginOffset")
	a.Min, errs[1] = answer.Fields.Int("minOffset")
	a.Max, errs[2] = answer.Fields.Int("maxOffset")
	a.SuggestedBroker, errs[3] = answer.Fields.Int("suggestWhichBrokerId")
	if answer.Fields.Bytes("offsetDelta") != nil {
		a.OffsetDelta, _ = answer.Fields.Int("offsetDelta")
	}
	return a, errors.Join(errs[:]...)
}

// SendBack asks a broker to copy one of its records to a group's retry or
// dead-letter topic.
type SendBack struct {
	Group  string
	Broker string
	// Topic and ID are the message's own.
	Topic, ID string
	LogOffset int64
	// DelayLevel is the wait before the retry. Negative means dead-letter.
	DelayLevel int
	MaxRetries int
}

// Command returns the request.
func (s SendBack) Command() *remoting.Command {
	c := &remoting.Command{Code: ReqSendBack}
	c.Fields.Add("group", s.Group)
	c.Fields.Add("bname", s.Broker)
	c.Fields.Add("originTopic", s.Topic)
	c.Fields.Add("originMsgId", s.ID)
	c.Fields.AddInt("offset", s.LogOffset)
	c.Fields.AddInt("delayLevel", int64(s.DelayLevel))
	c.Fields.AddInt("maxReconsumeTimes", int64(s.MaxRetries))
	return c
}
