package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// MaxPopCount is the most messages that one [Pop] may ask for.
const MaxPopCount = 32

// Pop leases the next messages of a queue, and any of the group's retries that are due.
type Pop struct {
	Group string
	Queue rocketmq.Queue
	Count int
	// Lease is how long the messages stay hidden from the group.
	Lease time.Duration
	// Wait is how long the broker may hold the request while there is nothing.
	Wait time.Duration
	// Ordered has the broker withhold the queue until these are acknowledged.
	Ordered      bool
	Subscription *Subscription
}

// Command returns the request.
func (p Pop) Command() *remoting.Command {
	c := queueRequest(ReqPop, p.Queue)
	c.Fields.Add("consumerGroup", p.Group)
	c.Fields.AddInt("maxMsgNums", int64(p.Count))
	c.Fields.AddInt("invisibleTime", p.Lease.Milliseconds())
	c.Fields.AddInt("pollTime", p.Wait.Milliseconds())
	c.Fields.AddInt("bornTime", 0) // the broker's own clock times the wait
	c.Fields.AddInt("initMode", 0) // a queue without an offset is read from its start
	c.Fields.Add("expType", p.Subscription.Type)
	c.Fields.Add("exp", p.Subscription.Expression)
	c.Fields.AddBool("order", p.Ordered)
	return c
}

// Popped is the messages of an answer that come from one queue.
type Popped struct {
	// Handle is that of each message, once its Offset is filled in.
	Handle   PopHandle
	Messages []Stored
}

var errInnerBatchPopped = fmt.Errorf("%w: POP cannot lease the entries of a batch-queue topic", rocketmq.ErrUnsupported)

// Parse reads the answer from the broker at addr. more says that the broker has
// further messages. With an error come the messages that can still be used.
func (p Pop) Parse(answer *remoting.Command, addr string) (popped []Popped, more bool, err error) {
	switch answer.Status() {
	case rocketmq.CodeSuccess:
	case rocketmq.CodePullNothingNew, rocketmq.CodePollingTimeout:
		return nil, false, nil
	default:
		return nil, false, answer.Err(addr)
	}
	common, err := PopHandle{Group: p.Group, Queue: p.Queue}.Changed(answer)
	if err != nil {
		return nil, false, err
	}
	popped, err = parseStarts(common, answer.Fields.Get("startOffsetInfo"))
	if err != nil {
		return nil, false, err
	}
	messages, err := AppendStored(nil, answer.Body)
	for _, s := range messages {
		if s.sysFlag()&FlagUnwrap != 0 {
			return nil, false, errInnerBatchPopped
		}
		if from := originOf(&s, popped); from != nil {
			from.Messages = append(from.Messages, s)
		} else if err == nil {
			err = fmt.Errorf("rocketmq: %s gave no handle for offset %d of queue %d", addr, s.Offset, s.QueueID())
		}
	}
	rest, _ := answer.Fields.Int("restNum")
	return popped, rest > 0, err
}

// parseStarts reads a list of "mark queue offset", one for each queue in an answer.
func parseStarts(common PopHandle, list string) (popped []Popped, err error) {
	for entry := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ';' }) {
		parts := strings.Split(entry, " ")
		if len(parts) != 3 || len(popped) == MaxPopCount {
			return nil, fmt.Errorf("rocketmq: malformed start offsets %.200q", list)
		}
		h := common
		var errs [3]error
		h.Queue.ID, errs[0] = strconv.Atoi(parts[1])
		h.Start, errs[1] = strconv.ParseInt(parts[2], 10, 64)
		switch h.Mark = parts[0]; h.Mark {
		case markFirstTry, markRetry, markRetryV2:
		default:
			errs[2] = fmt.Errorf("unknown mark %.20q", h.Mark)
		}
		if err := errors.Join(errs[:]...); err != nil {
			return nil, fmt.Errorf("rocketmq: malformed start offsets: %w", err)
		}
		popped = append(popped, Popped{Handle: h})
	}
	return popped, nil
}

// originOf finds the queue that a record came from. A retry bears its original
// topic and a handle of the broker's, or else its retry topic.
func originOf(s *Stored, popped []Popped) *Popped {
	for index := range popped {
		from := &popped[index]
		if from.Handle.Queue.ID != s.QueueID() || s.Offset < from.Handle.Start {
			continue
		}
		if len(popped) == 1 {
			return from
		}
		retried := IsRetryTopic(string(s.topic)) || rocketmq.Properties(s.properties).Get(PropPopHandle) != ""
		if retried == from.Handle.IsRetry() {
			return from
		}
	}
	return nil
}

func (s *Stored) sysFlag() SysFlag { return SysFlag(binary.BigEndian.Uint32(s.header[36:])) }
