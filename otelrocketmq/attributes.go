package otelrocketmq

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
)

// operation returns what an operation's span and metrics have in common.
func operation(name, topic string) []attribute.KeyValue {
	return []attribute.KeyValue{
		semconv.MessagingSystemRocketMQ, semconv.MessagingDestinationName(topic),
		semconv.MessagingOperationName(name), semconv.MessagingOperationTypeKey.String(name),
	}
}

// partition names the broker too, since every broker has a queue 0.
func partition(q rocketmq.Queue) attribute.KeyValue {
	return semconv.MessagingDestinationPartitionID(q.Broker + "#" + strconv.Itoa(q.ID))
}

// describe returns what a sender and a receiver both know of a message.
func describe(tag, shardingKey string, keys []string, body []byte) []attribute.KeyValue {
	about := []attribute.KeyValue{semconv.MessagingMessageBodySize(len(body))}
	if tag != "" {
		about = append(about, semconv.MessagingRocketMQMessageTag(tag))
	}
	if shardingKey != "" {
		about = append(about, semconv.MessagingRocketMQMessageGroup(shardingKey))
	}
	if len(keys) > 0 {
		about = append(about, semconv.MessagingRocketMQMessageKeys(keys...))
	}
	return about
}

// end ends an operation's span, and returns the attributes for its metrics.
func end(span trace.Span, common []attribute.KeyValue, err error) []attribute.KeyValue {
	defer span.End()
	if err == nil {
		return common
	}
	kind := semconv.ErrorTypeKey.String(errorType(err))
	span.SetAttributes(kind)
	span.SetStatus(codes.Error, err.Error())
	return append(slices.Clip(common), kind)
}

// errorType is one of a few names, since each makes a time series.
func errorType(err error) string {
	for _, known := range []struct {
		err  error
		name string
	}{
		{consumer.ErrAckDeadline, "ack_deadline"},
		{consumer.ErrRevoked, "revoked"},
		{producer.ErrUnconfirmed, "unconfirmed"},
		{rocketmq.ErrOutcomeUnknown, "outcome_unknown"},
		{rocketmq.ErrAccessDenied, "access_denied"},
		{rocketmq.ErrTopicNotFound, "topic_not_found"},
		{rocketmq.ErrInvalid, "invalid"},
		{rocketmq.ErrClosed, "closed"},
		{context.DeadlineExceeded, "timeout"},
		{context.Canceled, "canceled"},
	} {
		if errors.Is(err, known.err) {
			return known.name
		}
	}
	if refusal, ok := errors.AsType[*rocketmq.BrokerError](err); ok {
		return strconv.Itoa(int(refusal.Code))
	}
	if _, ok := errors.AsType[*rocketmq.PanicError](err); ok {
		return "panic"
	}
	return semconv.ErrorTypeOther.Value.AsString()
}
