// Package standalone lets package rocketmqtest make deliveries that belong to no
// consumer, without package consumer having to export a way to do so.
package standalone

import (
	"time"

	"github.com/rocketmq/rocketmq"
)

// Verdict is what the application has decided. Without a Cause it is an ack.
type Verdict struct {
	Cause      error
	DeadLetter bool
	Delay      time.Duration
}

// Delivery is a *consumer.Delivery, which cannot be named here.
type Delivery interface{ Ack() error }

// Conclude applies a handler's result to the delivery at index in a batch of size.
type Conclude func(result error, index, size int)

// Open returns an open delivery of a record. decided is called at most once, and
// must not call the delivery. Package consumer sets Open when it is initialised.
var Open func(record rocketmq.Record, decided func(Verdict)) (Delivery, Conclude)
