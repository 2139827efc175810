package consumer

import (
	"errors"

	"github.com/rocketmq/rocketmq/internal/instance"
)

// Errors of this package. Match them with [errors.Is]. A consumer that has been
// shut down, or whose client is closed, returns rocketmq.ErrClosed.
var (
	// ErrRevoked means that the delivery's queue was lost, reset or sought, so
	// its outcome no longer counts. Unless it was skipped, the message comes again.
	ErrRevoked = errors.New("rocketmq: the delivery's queue was revoked")
	// ErrAckDeadline means that a delivery was not finished in time.
	ErrAckDeadline = errors.New("rocketmq: the ack deadline has passed")
	// ErrAlreadyStarted is returned by a second Start.
	ErrAlreadyStarted = errors.New("rocketmq: the consumer is already started")
	// ErrNotStarted is returned by calls that need a running consumer.
	ErrNotStarted = errors.New("rocketmq: the consumer is not started")
	// ErrGroupInUse means that the client already runs a consumer of the group.
	ErrGroupInUse = instance.ErrGroupInUse
	// ErrNotOwned means that the queue is not this consumer's at present.
	ErrNotOwned = errors.New("rocketmq: the consumer does not own the queue")
	// ErrNotDrained means that a queue was given up while deliveries were still
	// open. They stay uncommitted and come again.
	ErrNotDrained = errors.New("rocketmq: deliveries were still open")
	// ErrUndecodable is reported for a record that is dead-lettered because it cannot be read.
	ErrUndecodable = errors.New("rocketmq: undecodable record")
)
