package producer_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/producer"
)

func TestBadMessagesAreRefusedBeforeSending(t *testing.T) {
	type message = rocketmq.Message
	property := func(name, value string) func(*message) {
		return func(m *message) { m.Properties = map[string]string{name: value} }
	}
	cases := []struct {
		what  string
		spoil func(*message)
	}{
		{"topic", func(m *message) { m.Topic = "" }},
		{"topic", func(m *message) { m.Topic = "two words" }},
		{"body", func(m *message) { m.Body = nil }},
		{"body", func(m *message) { m.Body = make([]byte, 4<<20+1) }},
		{"tag", func(m *message) { m.Tag = "a\x02b" }},
		{"key", func(m *message) { m.Keys = []string{"two words"} }},
		{"key", func(m *message) { m.Keys = []string{"a\x01"} }},
		{"sharding key", func(m *message) { m.ShardingKey = "\xff" }},
		{"property", property("", "v")},
		{"property", property("UNIQ_KEY", "v")},
		{"property", property("TAGS", "v")},
		{"property", property("a\x01", "v")},
		{"property", property("a", "v\x02DELAY\x011")},
		{"property", property("a", "\xc3")},
		{"properties", property("a", strings.Repeat("x", 32<<10))},
		{"DelayLevel", func(m *message) { m.DelayLevel = -1 }},
		{"DelayLevel", func(m *message) { m.DelayLevel = int(time.Second) }},
		{"message", func(m *message) { m.DelayLevel, m.DeliverAt = 1, time.Now() }},
		{"message", func(m *message) { m.DeliverAt, m.Properties = time.Now(), map[string]string{"DELAY": "1"} }},
	}
	simulate(t, func(t *testing.T, w *world) {
		p, ctx := w.producer(), t.Context()
		never := func(producer.Result, error) { t.Error("a refused message was called back") }
		for i, c := range cases {
			msg := keyless("x")
			c.spoil(msg)
			_, sendErr := p.Send(ctx, msg)
			_, batchErr := p.SendBatch(ctx, []*message{msg, msg})
			for _, err := range []error{sendErr, batchErr, p.SendAsync(ctx, msg, never), p.SendOneway(ctx, msg)} {
				var invalid *rocketmq.InvalidError
				require.ErrorAs(t, err, &invalid, "case %d", i)
				assert.Equal(t, c.what, invalid.What, "case %d", i)
			}
		}
		_, err := p.Send(ctx, nil)
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
		_, err = p.SendBatch(ctx, []*message{keyless("fine"), nil})
		assert.ErrorContains(t, err, "message 1: rocketmq: invalid message")
		assert.ErrorIs(t, p.SendAsync(ctx, keyless("x"), nil), rocketmq.ErrInvalid)
		_, err = p.Send(ctx, keyless("x"), producer.ToQueue(rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: 2}))
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
		assert.ErrorIs(t, p.Recall(ctx, "no handle"), rocketmq.ErrInvalid)
		assert.ErrorIs(t, p.Reply(ctx, new(rocketmq.Record), &message{Body: []byte("x")}), rocketmq.ErrInvalid)
		w.flush(p)
		assert.Empty(t, w.sends.all())
	})
}

func TestBlankKeysAndEmptyPropertiesAreLeftOut(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		msg := keyless("x")
		msg.Keys, msg.Properties = []string{"", "a", " ", "b"}, map[string]string{"DELAY": ""}
		result, err := w.producer().Send(t.Context(), msg)
		require.NoError(t, err)
		assert.Zero(t, result.Offset)
		assert.Equal(t, "a b", w.records()[0].Property("KEYS"))
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	checker := func(context.Context, *rocketmq.Record) (producer.Verdict, error) { return producer.Commit, nil }
	group := producer.WithGroup("g")
	simulate(t, func(t *testing.T, w *world) {
		for i, options := range [][]producer.Option{
			{nil}, {producer.WithGroup("a b")}, {producer.WithCompression(9)}, {producer.WithCompressionThreshold(0)},
			{producer.WithMaxBodySize(17 << 20)}, {producer.WithBatchLimit(1<<15, 1)}, {producer.WithBatchLimit(1, 0)},
			{producer.WithBuffer(0, 1)}, {producer.WithBuffer(1, -1)}, {producer.WithSendTimeout(3)}, {producer.WithAttemptTimeout(0)},
			{producer.WithRetries(-1)}, {producer.WithSelector(nil)}, {producer.WithMiddleware(nil)}, {producer.WithDecisionHook(nil)},
			{producer.WithChecker(checker, topic)}, {group, producer.WithChecker(checker)},
			{group, producer.WithChecker(nil, topic)}, {group, producer.WithChecker(checker, "a b")},
		} {
			_, err := producer.New(w.client, options...)
			assert.ErrorIs(t, err, rocketmq.ErrInvalid, "case %d", i)
		}
		_, err := producer.New(nil)
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
	})
}

func TestMissingTopicWithoutAutoCreation(t *testing.T) {
	simulateOn(t, broker.Config{NoAutoCreate: true}, func(t *testing.T, w *world) {
		p, msg := w.producer(), &rocketmq.Message{Topic: "later", Body: []byte("x")}
		_, err := p.Send(t.Context(), msg)
		require.ErrorIs(t, err, rocketmq.ErrTopicNotFound)
		assert.ErrorContains(t, err, "later")

		w.CreateTopic("later", 1)
		_, err = p.Send(t.Context(), msg)
		assert.NoError(t, err)
	})
}
