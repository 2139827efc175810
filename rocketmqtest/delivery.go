package rocketmqtest

import (
	"context"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/standalone"
)

// Fate is what a handler has chosen for a message.
type Fate string

// The fates.
const (
	Unfinished   Fate = "unfinished"
	Acked        Fate = "acknowledged"
	Retried      Fate = "retried"
	DeadLettered Fate = "dead-lettered"
)

// Outcome is a handler's choice. A consumer's settings play no part in it: there
// is no limit on retries and no ack deadline.
type Outcome struct {
	Fate Fate
	// Delay is the wait given to [consumer.RetryAfter], or zero for the usual schedule.
	Delay time.Duration
	// Err is the handler's or Nack's error.
	Err error
}

// Delivery is a message for calling a handler directly, with no cluster and no
// consumer. Set fields such as Retries first. Then use [Delivery.Handle] or
// [HandleBatch], or give the embedded delivery to a manual handler.
type Delivery struct {
	*consumer.Delivery
	conclude standalone.Conclude
	finished chan struct{}
	outcome  Outcome // set before finished is closed
}

// NewDelivery returns the first delivery of a message. An invalid one fails the test.
func NewDelivery(t TB, message *rocketmq.Message) *Delivery {
	t.Helper()
	properties, err := broker.StoredProperties(message)
	if err != nil {
		t.Fatalf("rocketmqtest: %v", err)
		return nil
	}
	now := time.Now()
	d := &Delivery{finished: make(chan struct{})}
	opened, conclude := standalone.Open(rocketmq.Record{
		Topic: message.Topic, Tag: message.Tag, ID: properties.Get(protocol.PropUniqueKey), Body: slices.Clone(message.Body),
		Queue: rocketmq.Queue{Topic: message.Topic, Broker: "broker-a"}, Flag: message.Flag, Properties: properties,
		BornAt: now, StoredAt: now,
	}, d.finish)
	d.Delivery, d.conclude = opened.(*consumer.Delivery), conclude
	return d
}

func (d *Delivery) finish(v standalone.Verdict) {
	switch {
	case v.Cause == nil:
		d.outcome = Outcome{Fate: Acked}
	case v.DeadLetter:
		d.outcome = Outcome{Fate: DeadLettered, Err: v.Cause}
	default:
		d.outcome = Outcome{Fate: Retried, Delay: v.Delay, Err: v.Cause}
	}
	close(d.finished)
}

// Outcome returns what has been decided so far. Only the first decision counts.
func (d *Delivery) Outcome() Outcome {
	select {
	case <-d.finished:
		return d.outcome
	default:
		return Outcome{Fate: Unfinished}
	}
}

// Wait returns the outcome once there is one, or [Unfinished] if ctx ends first.
// It is for a manual handler that decides on another goroutine.
func (d *Delivery) Wait(ctx context.Context) Outcome {
	select {
	case <-d.finished:
	case <-ctx.Done():
	}
	return d.Outcome()
}

// Handle calls a handler and applies its result, as a consumer does. A panic is
// not caught, so that it fails the test.
func (d *Delivery) Handle(ctx context.Context, handler consumer.Handler) Outcome {
	d.conclude(handler(ctx, d.Delivery), 0, 1)
	return d.Outcome()
}

// HandleBatch is like [Delivery.Handle] for a batch. The outcomes match ds by index.
func HandleBatch(ctx context.Context, handler consumer.BatchHandler, ds ...*Delivery) []Outcome {
	batch, outcomes := make([]*consumer.Delivery, len(ds)), make([]Outcome, len(ds))
	for index, d := range ds {
		batch[index] = d.Delivery
	}
	result := handler(ctx, batch)
	for index, d := range ds {
		d.conclude(result, index, len(ds))
		outcomes[index] = d.Outcome()
	}
	return outcomes
}
