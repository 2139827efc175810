package otelrocketmq

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/rocketmq/rocketmq/producer"
)

// Producer returns the option that gives each message a send span, which lasts
// until its outcome is known, and puts that span's context into its properties.
func (t *Telemetry) Producer() producer.Option { return producer.WithMiddleware(t.send) }

func (t *Telemetry) send(ctx context.Context, out *producer.Outgoing) error {
	began, m := time.Now(), &out.Message
	common := operation("send", m.Topic)
	ctx, span := t.tracer.Start(ctx, "send "+m.Topic, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(common...))
	if span.IsRecording() {
		span.SetAttributes(describe(m.Tag, m.ShardingKey, m.Keys, m.Body)...)
		span.SetAttributes(messageType(out)...)
	}
	t.propagator.Inject(ctx, propagation.MapCarrier(m.Properties))
	out.OnDone(func(result producer.Result, err error) {
		if result.ID != "" {
			span.SetAttributes(semconv.MessagingMessageID(result.ID))
		}
		if result.Queue.Broker != "" {
			span.SetAttributes(partition(result.Queue))
		}
		outcome := metric.WithAttributes(end(span, common, err)...)
		t.sent.Add(ctx, 1, outcome)
		t.sendTime.Record(ctx, time.Since(began).Seconds(), outcome)
	})
	return nil
}

func messageType(out *producer.Outgoing) []attribute.KeyValue {
	switch m := &out.Message; {
	case out.Kind == producer.KindTransaction:
		return []attribute.KeyValue{semconv.MessagingRocketMQMessageTypeTransaction}
	case m.DelayLevel > 0:
		return []attribute.KeyValue{semconv.MessagingRocketMQMessageTypeDelay, semconv.MessagingRocketMQMessageDelayTimeLevel(m.DelayLevel)}
	case !m.DeliverAt.IsZero():
		return []attribute.KeyValue{semconv.MessagingRocketMQMessageTypeDelay, semconv.MessagingRocketMQMessageDeliveryTimestampKey.Int64(m.DeliverAt.UnixMilli())}
	case m.ShardingKey != "":
		return []attribute.KeyValue{semconv.MessagingRocketMQMessageTypeFifo}
	}
	return []attribute.KeyValue{semconv.MessagingRocketMQMessageTypeNormal}
}
