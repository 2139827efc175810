package consumer

import (
	"context"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/standalone"
)

func init() { standalone.Open = openStandalone }

// openStandalone gives a delivery an engine of its own, with no client behind
// it, so that it is finished by the same code as any other.
func openStandalone(record rocketmq.Record, decided func(standalone.Verdict)) (standalone.Delivery, standalone.Conclude) {
	e := newEngine(nil, &settings{kind: pushKind, maxRetries: unlimitedRetries})
	q := e.newProcessQueue(context.Background(), verdictSink(func(v verdict) {
		decided(standalone.Verdict{Cause: v.cause, DeadLetter: v.deadLetter, Delay: v.delay})
	}), record.Queue, 0)
	d := &Delivery{Record: record, state: open}
	d.chunk = &chunk{queue: q, unfinished: []*Delivery{d}}
	q.track(d.chunk)
	q.open++
	return d, func(err error, index, size int) {
		r := resultOf(err, size)
		_ = d.decide(r.verdictFor(index)) // it is never too late
	}
}
