// Package otelrocketmq gives producers and consumers OpenTelemetry spans and
// metrics, after the semantic conventions for messaging.
//
//	tel, err := otelrocketmq.New()
//	p, err := producer.New(c, tel.Producer())
//	pc, err := consumer.NewPush(c, "billing", tel.Consumer())
//	observing, err := tel.ObserveConsumer(pc) // lag, buffers, retries, dead letters
//	defer observing.Unregister()
package otelrocketmq

import (
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/semconv/v1.44.0/messagingconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/rocketmq/rocketmq"
)

const scope = "github.com/rocketmq/rocketmq/otelrocketmq"

// Option is a setting for [New].
type Option func(*settings)

type settings struct {
	tracers    trace.TracerProvider
	meters     metric.MeterProvider
	propagator propagation.TextMapPropagator
}

// WithTracerProvider replaces the global tracer provider.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(s *settings) { s.tracers = provider }
}

// WithMeterProvider replaces the global meter provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(s *settings) { s.meters = provider }
}

// WithPropagator chooses how context travels in message properties. The default
// is the global propagator or, if none is set yet, W3C trace context and baggage.
func WithPropagator(propagator propagation.TextMapPropagator) Option {
	return func(s *settings) { s.propagator = propagator }
}

// Telemetry instruments any number of producers and consumers. It is safe for
// concurrent use.
type Telemetry struct {
	tracer     trace.Tracer
	meter      metric.Meter
	propagator propagation.TextMapPropagator

	sent, consumed           metric.Int64Counter
	sendTime, processingTime metric.Float64Histogram
}

// New creates the instruments.
func New(options ...Option) (*Telemetry, error) {
	s := settings{tracers: otel.GetTracerProvider(), meters: otel.GetMeterProvider(), propagator: otel.GetTextMapPropagator()}
	if len(s.propagator.Fields()) == 0 {
		s.propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	}
	for _, option := range options {
		if option == nil {
			return nil, &rocketmq.InvalidError{What: "option", Reason: "it is nil"}
		}
		option(&s)
	}
	if s.tracers == nil || s.meters == nil || s.propagator == nil {
		return nil, &rocketmq.InvalidError{What: "option", Reason: "a provider or the propagator is nil"}
	}
	meter := s.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	// The conventions' boundaries, and two for a broker that answers within a millisecond or so.
	seconds := metric.WithExplicitBucketBoundaries(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
	sent, sentErr := messagingconv.NewClientSentMessages(meter)
	consumed, consumedErr := messagingconv.NewClientConsumedMessages(meter)
	sendTime, sendTimeErr := messagingconv.NewClientOperationDuration(meter, seconds)
	processingTime, processingTimeErr := messagingconv.NewProcessDuration(meter, seconds)
	if err := errors.Join(sentErr, consumedErr, sendTimeErr, processingTimeErr); err != nil {
		return nil, err
	}
	return &Telemetry{
		tracer: s.tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)), meter: meter, propagator: s.propagator,
		sent: sent.Inst(), consumed: consumed.Inst(), sendTime: sendTime.Inst(), processingTime: processingTime.Inst(),
	}, nil
}
