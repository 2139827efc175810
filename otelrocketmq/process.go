package otelrocketmq

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
)

// retriesKey counts a message's earlier deliveries that failed.
const retriesKey = attribute.Key("messaging.rocketmq.message.retries")

// Consumer returns the option that gives each handler call of a push or POP
// consumer a span, as [Telemetry.Process] does.
func (t *Telemetry) Consumer() consumer.Option {
	return consumer.WithMiddleware(func(next consumer.BatchHandler) consumer.BatchHandler {
		return func(ctx context.Context, ds []*consumer.Delivery) error { return next(t.Process(ctx, ds...), ds) }
	})
}

// Process starts a span that ends when all the deliveries are acknowledged or
// have failed, and returns a context that holds it. The span links to each
// message's send span. For a single message it also continues the sender's
// trace and baggage, unless ctx has a span already.
//
// A pull consumer has no middleware, so call Process with what it has polled.
func (t *Telemetry) Process(ctx context.Context, ds ...*consumer.Delivery) context.Context {
	if len(ds) == 0 {
		return ctx
	}
	p := &processing{open: len(ds), began: time.Now()}
	group, topic := ds[0].Group(), ds[0].Topic
	name, common := "process "+topic, processOperation(group, topic)
	if slices.ContainsFunc(ds, func(d *consumer.Delivery) bool { return d.Topic != topic }) {
		name = "process"
		common = slices.DeleteFunc(common, func(a attribute.KeyValue) bool { return a.Key == semconv.MessagingDestinationNameKey })
	}

	var links []trace.Link
	for _, d := range ds {
		if sender := trace.SpanContextFromContext(t.extract(context.Background(), d)); sender.IsValid() {
			links = append(links, trace.Link{SpanContext: sender, Attributes: []attribute.KeyValue{semconv.MessagingMessageID(d.ID)}})
		}
	}
	if len(ds) == 1 && !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = t.extract(ctx, ds[0])
	}
	ctx, span := t.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(common...), trace.WithLinks(links...))
	if d := ds[0]; len(ds) > 1 {
		span.SetAttributes(semconv.MessagingBatchMessageCount(len(ds)))
	} else if span.IsRecording() {
		span.SetAttributes(describe(d.Tag, d.ShardingKey(), d.Keys(), d.Body)...)
		span.SetAttributes(semconv.MessagingMessageID(d.ID), partition(d.Queue), retriesKey.Int(d.Retries))
	}

	finished := func(err error) {
		if last, failure := p.finishOne(err); last {
			t.processingTime.Record(ctx, time.Since(p.began).Seconds(), metric.WithAttributes(end(span, common, failure)...))
		}
	}
	for _, d := range ds {
		t.consumed.Add(ctx, 1, metric.WithAttributes(processOperation(group, d.Topic)...))
		d.OnFinish(finished)
	}
	return ctx
}

func processOperation(group, topic string) []attribute.KeyValue {
	return append(operation("process", topic), semconv.MessagingConsumerGroupName(group))
}

// processing is the deliveries of one span.
type processing struct {
	began time.Time

	mu      sync.Mutex
	open    int
	failure error // the first
}

func (p *processing) finishOne(err error) (last bool, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open--; p.failure == nil {
		p.failure = err
	}
	return p.open == 0, p.failure
}

func (t *Telemetry) extract(ctx context.Context, d *consumer.Delivery) context.Context {
	return t.propagator.Extract(ctx, storedProperties{d.Properties})
}

// storedProperties is a carrier that can only be read.
type storedProperties struct{ rocketmq.Properties }

var _ propagation.TextMapCarrier = storedProperties{}

func (storedProperties) Set(_, _ string) {}

func (p storedProperties) Keys() []string { return slices.Collect(maps.Keys(p.Map())) }
