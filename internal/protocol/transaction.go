package protocol

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// HalfMessage names a transaction's message, which a broker holds back until
// it is told the decision.
type HalfMessage struct {
	Group, Topic, Broker string
	ID, TransactionID    string
	// QueueOffset is its position in the broker's queue of half messages.
	QueueOffset, LogOffset int64
	// Checked says that the broker has asked about it.
	Checked bool
}

// EndRequest settles the transaction with [FlagCommit] or [FlagRollback].
func (h *HalfMessage) EndRequest(decision SysFlag) *remoting.Command {
	c := &remoting.Command{Code: ReqEndTransaction}
	c.Fields.Add("producerGroup", h.Group)
	c.Fields.Add("topic", h.Topic)
	c.Fields.Add("bname", h.Broker)
	c.Fields.Add("msgId", h.ID)
	c.Fields.Add("transactionId", h.TransactionID)
	c.Fields.AddInt("tranStateTableOffset", h.QueueOffset)
	c.Fields.AddInt("commitLogOffset", h.LogOffset)
	c.Fields.AddInt("commitOrRollback", int64(decision))
	c.Fields.AddBool("fromTransactionCheck", h.Checked)
	return c
}

// ParseCheck reads a [ReqCheckTransaction].
func ParseCheck(request *remoting.Command, ns Namespace) (HalfMessage, *rocketmq.Record, error) {
	broker := request.Fields.Get("bname")
	queueOffset, queueErr := request.Fields.Int("tranStateTableOffset")
	logOffset, logErr := request.Fields.Int("commitLogOffset")
	records, err := DecodeRecords(request.Body, broker, ns)
	if err == nil && len(records) != 1 {
		err = fmt.Errorf("it has %d records", len(records))
	}
	if err = errors.Join(err, queueErr, logErr); err != nil {
		return HalfMessage{}, nil, fmt.Errorf("rocketmq: a transaction check: %w", err)
	}
	record := &records[0]
	return HalfMessage{
		Group:         record.Property(PropProducerGroup),
		Topic:         ns.Wrap(record.Topic),
		Broker:        broker,
		ID:            record.ID,
		TransactionID: request.Fields.Get("transactionId"),
		QueueOffset:   queueOffset,
		LogOffset:     logOffset,
		Checked:       true,
	}, record, nil
}

// InviteChecksRequest has a proxy relay a group's checks, which it does only
// once it has seen the group send a half message. This one is always refused and
// stores nothing: it names no broker and no queue that exists.
func InviteChecksRequest(group, topic string) *remoting.Command {
	send := Send{
		Group: group, Queue: rocketmq.Queue{Topic: topic, ID: math.MaxInt32}, SysFlag: FlagPrepared, BornAt: time.Now(),
		Properties: HalfProperties(group),
	}
	return send.Command()
}

// HalfProperties returns the properties that mark a group's half message.
func HalfProperties(group string) []byte {
	return AppendProperty(AppendProperty(nil, PropTransaction, "true"), PropProducerGroup, group)
}
