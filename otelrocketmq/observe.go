package otelrocketmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
)

// lagTimeout keeps a silent broker from spoiling a scrape.
const lagTimeout = 2 * time.Second

// Consumer is a push, POP or pull consumer.
type Consumer interface {
	Stats() consumer.Stats
	Lag(ctx context.Context) ([]consumer.QueueLag, error)
}

// ObserveConsumer reports a consumer's lag, buffers and outcomes at each
// collection, until the result is unregistered. The lag costs a request per
// queue, since a consumer whose handlers are stuck learns nothing by fetching.
func (t *Telemetry) ObserveConsumer(c Consumer) (metric.Registration, error) {
	o := observables{meter: t.meter}
	acked := o.counter("rocketmq.consumer.acks", "{message}", "Deliveries that were acknowledged.")
	retried := o.counter("rocketmq.consumer.retries", "{message}", "Deliveries that failed and are to be retried.")
	dead := o.counter("rocketmq.consumer.dead_letters", "{message}", "Messages that were given up as dead letters.")
	unfinished := o.level("rocketmq.consumer.unfinished", "{message}", "Messages that are fetched and not yet finished.")
	buffered := o.level("rocketmq.consumer.buffered", "By", "Memory that unfinished messages hold.")
	lag := o.gauge("rocketmq.consumer.lag", "{message}", "Distance from the oldest unfinished message to the queue's end.")
	age := o.gauge("rocketmq.consumer.oldest_unacked.age", "s", "Time since the oldest unfinished message was stored.")
	return o.register(func(ctx context.Context, observer metric.Observer) error {
		lags := askLags(ctx, c)
		stats := c.Stats()
		group := metric.WithAttributes(semconv.MessagingConsumerGroupName(stats.Group))
		observer.ObserveInt64(acked, stats.Acked, group)
		observer.ObserveInt64(retried, stats.Retried, group)
		observer.ObserveInt64(dead, stats.DeadLettered, group)
		for _, q := range stats.Queues {
			queue := metric.WithAttributes(semconv.MessagingDestinationName(q.Queue.Topic), partition(q.Queue))
			observer.ObserveInt64(unfinished, int64(q.Unfinished), group, queue)
			observer.ObserveInt64(buffered, int64(q.BufferedBytes), group, queue)
			observer.ObserveFloat64(age, q.OldestAge.Seconds(), group, queue)
			if messages, known := lags[q.Queue]; known {
				observer.ObserveFloat64(lag, float64(messages), group, queue)
			}
		}
		return nil
	})
}

// askLags leaves out the queues whose brokers do not answer: a gap in a graph is
// better than an old value that looks healthy.
func askLags(ctx context.Context, c Consumer) map[rocketmq.Queue]int64 {
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	answers, err := c.Lag(ctx)
	if err != nil && !errors.Is(err, rocketmq.ErrClosed) && !errors.Is(err, consumer.ErrNotStarted) {
		otel.Handle(fmt.Errorf("otelrocketmq: measuring lag: %w", err))
	}
	lags := make(map[rocketmq.Queue]int64, len(answers))
	for _, answer := range answers {
		lags[answer.Queue] = answer.Messages()
	}
	return lags
}

// ObserveProducer reports a producer's buffer and retries at each collection,
// until the result is unregistered. The values of several producers add up.
func (t *Telemetry) ObserveProducer(p *producer.Producer) (metric.Registration, error) {
	o := observables{meter: t.meter}
	retries := o.counter("rocketmq.producer.retries", "{request}", "Send requests that repeated an earlier one.")
	unfinished := o.level("rocketmq.producer.unfinished", "{message}", "Messages that have no outcome yet.")
	buffered := o.level("rocketmq.producer.buffered", "By", "Memory that unfinished messages hold.")
	return o.register(func(_ context.Context, observer metric.Observer) error {
		stats := p.Stats()
		observer.ObserveInt64(retries, stats.Retries)
		observer.ObserveInt64(unfinished, int64(stats.Buffered))
		observer.ObserveInt64(buffered, int64(stats.BufferedBytes))
		return nil
	})
}

// observables gathers the instruments of one callback, and the errors in making them.
type observables struct {
	meter       metric.Meter
	instruments []metric.Observable
	err         error
}

func (o *observables) counter(name, unit, description string) metric.Int64Observable {
	instrument, err := o.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	o.add(instrument, err)
	return instrument
}

// level is a value that goes up and down, and that adds up over its sources.
func (o *observables) level(name, unit, description string) metric.Int64Observable {
	instrument, err := o.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	o.add(instrument, err)
	return instrument
}

func (o *observables) gauge(name, unit, description string) metric.Float64Observable {
	instrument, err := o.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	o.add(instrument, err)
	return instrument
}

func (o *observables) add(instrument metric.Observable, err error) {
	o.instruments, o.err = append(o.instruments, instrument), errors.Join(o.err, err)
}

func (o *observables) register(callback metric.Callback) (metric.Registration, error) {
	if o.err != nil {
		return nil, o.err
	}
	return o.meter.RegisterCallback(callback, o.instruments...)
}
