package producer

import (
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
)

// Result says where a message was stored. After a failure only ID is set, and
// only if the message had been accepted.
type Result struct {
	// ID is what consumers see as the record's ID. Every attempt carries the same.
	ID    string
	Queue rocketmq.Queue
	// Offset is the position in Queue, or -1 for a delayed or transactional
	// message, which gets there later.
	Offset int64
	// OffsetID names the stored copy by its broker's address and log position.
	OffsetID string
	// RecallHandle lets [Producer.Recall] cancel a message with a DeliverAt.
	RecallHandle string
	// Region is the broker's regionId, which message traces quote.
	Region string
}

var (
	// ErrUnconfirmed comes with a full [Result]: the master has the message, but
	// could not confirm the flush or the replica that it is set up to wait for.
	// Sending it again makes a duplicate.
	ErrUnconfirmed = errors.New("rocketmq: stored, but not confirmed as durable")
	// ErrMessageType means that a proxy refused the message for the topic's type:
	// FIFO needs a sharding key, DELAY a delay, TRANSACTION a transaction, and
	// the other types take neither of the last two.
	ErrMessageType = errors.New("rocketmq: the topic is for another type of message")
	// ErrPredecessorFailed means that a message was held back, because an earlier
	// one with the same sharding key had failed.
	ErrPredecessorFailed = errors.New("rocketmq: an earlier message with this sharding key failed")
)

// BatchError says which messages of a [Producer.SendBatch] failed.
type BatchError struct {
	// Errors has an element for each message, which is nil if it was stored.
	Errors []error
}

func (e *BatchError) Error() string {
	failures := e.Unwrap()
	if len(failures) == 0 {
		return "rocketmq: no message failed"
	}
	return fmt.Sprintf("rocketmq: %d of %d messages failed, the first with: %v", len(failures), len(e.Errors), failures[0])
}

// Unwrap returns the errors that are not nil.
func (e *BatchError) Unwrap() (failures []error) {
	for _, err := range e.Errors {
		if err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}
