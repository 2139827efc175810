package otelrocketmq_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/otelrocketmq"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

var errNoStock = errors.New("no stock")

// world is an instrumented producer and an embedded cluster, on fake time.
type world struct {
	*rocketmqtest.Cluster
	t        *testing.T
	client   *client.Client
	tel      *otelrocketmq.Telemetry
	producer *producer.Producer
	tracer   trace.Tracer
	spans    *tracetest.InMemoryExporter
	reader   *sdkmetric.ManualReader
}

func simulate(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			Cluster: rocketmqtest.Start(t, rocketmqtest.WithMemoryNetwork(), rocketmqtest.WithBrokers(1)),
			t:       t, spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader(),
		}
		require.NoError(t, w.CreateTopic("orders", 1))
		var err error
		w.client, err = client.New(client.WithNameServers(w.NameServers()...), client.WithDialer(w.Dial))
		require.NoError(t, err)
		defer w.client.Close()
		tracers := sdktrace.NewTracerProvider(sdktrace.WithSyncer(w.spans))
		w.tracer = tracers.Tracer("test")
		w.tel, err = otelrocketmq.New(otelrocketmq.WithTracerProvider(tracers),
			otelrocketmq.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(w.reader))))
		require.NoError(t, err)
		w.producer, err = producer.New(w.client, w.tel.Producer())
		require.NoError(t, err)
		test(t, w)
	})
}

func (w *world) send(n int) {
	for range n {
		_, err := w.producer.Send(w.t.Context(), &rocketmq.Message{Topic: "orders", Body: []byte("order")})
		require.NoError(w.t, err)
	}
}

func (w *world) push(options ...consumer.Option) *consumer.DefaultPushConsumer {
	c, err := consumer.NewPush(w.client, "billing", append(options, consumer.WithStart(consumer.FromFirst), w.tel.Consumer())...)
	require.NoError(w.t, err)
	return c
}

func (w *world) ended(name string) (spans tracetest.SpanStubs) {
	synctest.Wait()
	for _, span := range w.spans.GetSpans() {
		if span.Name == name {
			spans = append(spans, span)
		}
	}
	return spans
}

// measure adds up a metric's points that have all the attributes, given as key=value.
func (w *world) measure(name string, having ...string) (total float64, points int) {
	synctest.Wait()
	var collected metricdata.ResourceMetrics
	require.NoError(w.t, w.reader.Collect(w.t.Context(), &collected))
	add := func(set attribute.Set, value float64) {
		for _, pair := range having {
			if key, want, _ := strings.Cut(pair, "="); texts(set.ToSlice())[key] != want {
				return
			}
		}
		total, points = total+value, points+1
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if m.Name != name {
			continue
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, float64(p.Value))
			}
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Sum)
			}
		}
	}
	return total, points
}

func (w *world) expect(want float64, name string, having ...string) {
	w.t.Helper()
	total, points := w.measure(name, having...)
	assert.Positive(w.t, points, name)
	assert.InDelta(w.t, want, total, 0.01, name)
}

func texts(attributes []attribute.KeyValue) map[string]string {
	all := make(map[string]string)
	for _, a := range attributes {
		all[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return all
}

func TestATraceRunsFromTheSenderToAManualAck(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		tenant, err := baggage.Parse("tenant=north")
		require.NoError(t, err)
		ctx, checkout := w.tracer.Start(baggage.ContextWithBaggage(t.Context(), tenant), "checkout")
		message := &rocketmq.Message{Topic: "orders", Tag: "paid", Keys: []string{"order-7"}, ShardingKey: "k", Body: []byte("order")}
		sent, err := w.producer.Send(ctx, message)
		require.NoError(t, err)
		assert.Nil(t, message.Properties)

		c, held := w.push(), make(chan *consumer.Delivery, 1)
		var handlerCtx context.Context
		require.NoError(t, c.SubscribeManual("orders", consumer.All(), func(ctx context.Context, d *consumer.Delivery) {
			handlerCtx = ctx
			held <- d
		}))
		require.NoError(t, c.Start(t.Context()))
		d := <-held
		time.Sleep(time.Minute)
		require.Empty(t, w.ended("process orders"))
		require.NoError(t, d.Ack())

		send, process := w.ended("send orders")[0], w.ended("process orders")[0]
		assert.Equal(t, checkout.SpanContext().SpanID(), send.Parent.SpanID())
		assert.Equal(t, send.SpanContext.SpanID(), process.Parent.SpanID())
		assert.Equal(t, send.SpanContext.SpanID(), process.Links[0].SpanContext.SpanID())
		assert.Equal(t, process.SpanContext, trace.SpanContextFromContext(handlerCtx))
		assert.Equal(t, "north", baggage.FromContext(handlerCtx).Member("tenant").Value())
		assert.Equal(t, []trace.SpanKind{trace.SpanKindProducer, trace.SpanKindConsumer}, []trace.SpanKind{send.SpanKind, process.SpanKind})
		for operation, span := range map[string]tracetest.SpanStub{"send": send, "process": process} {
			assert.Equal(t, codes.Unset, span.Status.Code)
			assert.Subset(t, texts(span.Attributes), map[string]string{
				"messaging.system": "rocketmq", "messaging.operation.name": operation, "messaging.operation.type": operation,
				"messaging.destination.name": "orders", "messaging.destination.partition.id": "broker-a#0",
				"messaging.message.id": sent.ID, "messaging.message.body.size": "5", "messaging.rocketmq.message.tag": "paid",
				"messaging.rocketmq.message.keys": "[order-7]", "messaging.rocketmq.message.group": "k",
			})
		}
		w.expect(1, "messaging.client.sent.messages", "messaging.destination.name=orders")
		w.expect(1, "messaging.client.consumed.messages", "messaging.consumer.group.name=billing")
		w.expect(60, "messaging.process.duration")
	})
}

func TestABatchLinksToItsSendersAndFailsInPart(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.send(2)
		require.NoError(t, w.Seed(&rocketmq.Message{Topic: "orders", Properties: map[string]string{"traceparent": "junk"}, Body: []byte("order")}))
		c := w.push()
		require.NoError(t, c.SubscribeBatch("orders", consumer.All(), func(context.Context, []*consumer.Delivery) error {
			return consumer.AckThrough(0, consumer.DeadLetter(errNoStock))
		}))
		_, err := w.tel.ObserveConsumer(c)
		require.NoError(t, errors.Join(err, c.Start(t.Context())))
		time.Sleep(time.Second)

		process := w.ended("process orders")[0]
		assert.False(t, process.Parent.IsValid())
		require.Len(t, process.Links, 2)
		for index, send := range w.ended("send orders") {
			assert.Equal(t, send.SpanContext.SpanID(), process.Links[index].SpanContext.SpanID())
		}
		assert.Equal(t, codes.Error, process.Status.Code)
		assert.Subset(t, texts(process.Attributes), map[string]string{"messaging.batch.message_count": "3", "error.type": "_OTHER"})
		w.expect(3, "messaging.client.consumed.messages")
		for _, outcome := range []string{"acks", "retries", "dead_letters"} {
			w.expect(1, "rocketmq.consumer."+outcome, "messaging.consumer.group.name=billing")
		}
	})
}

func TestLagGrowsWhileAHandlerIsStuck(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.send(2)
		c := w.push(consumer.WithFlowControl(consumer.FlowControl{QueueMessages: 2}))
		require.NoError(t, c.Subscribe("orders", consumer.All(), func(ctx context.Context, _ *consumer.Delivery) error {
			<-ctx.Done()
			return nil
		}))
		observing, err := w.tel.ObserveConsumer(c)
		require.NoError(t, errors.Join(err, c.Start(t.Context())))
		time.Sleep(time.Minute)
		w.send(50)

		const orders = "messaging.destination.name=orders"
		w.expect(52, "rocketmq.consumer.lag", orders)
		w.expect(2, "rocketmq.consumer.unfinished", orders)
		w.expect(60, "rocketmq.consumer.oldest_unacked.age", orders)
		bytes, _ := w.measure("rocketmq.consumer.buffered", orders)
		assert.Positive(t, bytes)

		require.ErrorIs(t, c.Shutdown(t.Context()), consumer.ErrNotDrained)
		require.Len(t, w.ended("process orders"), 2)
		w.expect(140, "messaging.process.duration", "error.type=revoked")
		require.NoError(t, observing.Unregister())
		_, points := w.measure("rocketmq.consumer.acks")
		assert.Zero(t, points)
	})
}

func TestAnAsyncSendsSpanLastsUntilItsOutcome(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		_, err := w.Inject(rocketmqtest.Fault{On: rocketmqtest.Send, Latency: time.Second, Code: rocketmq.CodeNoPermission})
		require.NoError(t, err)
		_, err = w.tel.ObserveProducer(w.producer)
		require.NoError(t, err)
		require.NoError(t, w.producer.SendAsync(t.Context(), &rocketmq.Message{Topic: "orders", Body: []byte("order")}, func(producer.Result, error) {}))
		require.Empty(t, w.ended("send orders"))
		w.expect(1, "rocketmq.producer.unfinished")

		require.NoError(t, w.producer.Flush(t.Context()))
		send := w.ended("send orders")[0]
		assert.Equal(t, codes.Error, send.Status.Code)
		w.expect(1, "messaging.client.sent.messages", "error.type=access_denied")
		w.expect(send.EndTime.Sub(send.StartTime).Seconds(), "messaging.client.operation.duration", "error.type=access_denied")
		w.expect(0, "rocketmq.producer.buffered")
	})
}

func TestProcessCoversAPollOfSeveralTopics(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.send(1)
		require.NoError(t, w.Seed(&rocketmq.Message{Topic: "refunds", Body: []byte("refund")}))
		c, err := consumer.NewPull(w.client, "billing", consumer.WithStart(consumer.FromFirst))
		require.NoError(t, err)
		require.NoError(t, errors.Join(c.Subscribe("orders", consumer.All()), c.Subscribe("refunds", consumer.All()), c.Start(t.Context())))
		time.Sleep(time.Second)
		polled, err := c.Poll(t.Context(), 10)
		require.NoError(t, err)
		w.tel.Process(t.Context(), polled...)
		require.Empty(t, w.ended("process"))
		require.NoError(t, c.Commit(t.Context()))
		assert.NotContains(t, texts(w.ended("process")[0].Attributes), "messaging.destination.name")
		w.expect(1, "messaging.client.consumed.messages", "messaging.destination.name=refunds")
	})
}

func TestNilOptionsAreRefused(t *testing.T) {
	for _, option := range []otelrocketmq.Option{nil, otelrocketmq.WithTracerProvider(nil), otelrocketmq.WithMeterProvider(nil), otelrocketmq.WithPropagator(nil)} {
		_, err := otelrocketmq.New(option)
		require.ErrorIs(t, err, rocketmq.ErrInvalid)
	}
}
