package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/trace"
)

// awaitTrace looks a message up in a trace topic until it has n records, and returns their fields by kind.
func (c *cluster) awaitTrace(traceTopic, key, id string, n int) (byKind map[string][][]string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		messages, err := c.admin.MessagesByKey(c.ctx, traceTopic, key)
		require.NoError(t, err)
		found, count := make(map[string][][]string), 0
		for _, m := range messages {
			for record := range strings.SplitSeq(string(m.Body), "\x02") {
				if fields := strings.Split(record, "\x01"); slices.Contains(fields, id) && !isCheckTrace(fields) {
					found[fields[0]] = append(found[fields[0]], fields)
					count++
				}
			}
		}
		require.Equal(t, n, count, found)
		byKind = found
	})
	return byKind
}

// isCheckTrace is true for the record of a transaction check, which a slow broker makes before it has seen the commit.
func isCheckTrace(fields []string) bool { return fields[0] == "EndTransaction" && fields[12] == "true" }

func TestTraceFollowsATransactionThroughARetry(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, senders, readers, on := c.newTopic(1), c.name("senders"), c.name("readers"), c.newClient()
		tracer, err := trace.New(on)
		require.NoError(t, err)
		undecided := func(context.Context, *rocketmq.Record) (producer.Verdict, error) { return producer.Undecided, nil }
		p := c.patientProducer(on, tracer.Producer(), producer.WithGroup(senders), producer.WithChecker(undecided, topic))
		// It has no keys, which is what Java's reader is touchy about.
		sent, err := p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, Tag: "commit", Body: []byte("order")},
			func(context.Context, producer.Result) error { return nil })
		require.NoError(t, err)

		pc, err := consumer.NewPush(on, readers, consumer.WithStart(consumer.FromFirst), tracer.Consumer())
		require.NoError(t, err)
		var log deliveryLog
		require.NoError(t, pc.SubscribeManual(topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) { _ = log.handle(ctx, d) }))
		require.NoError(t, pc.Start(c.ctx))
		c.await("the delivery", func() bool { return log.len() == 1 })
		require.Empty(t, c.awaitTrace(protocol.TraceTopic, sent.ID, sent.ID, 3)["SubAfter"], "the handler has returned, but has not decided")
		require.NoError(t, log.all()[0].Nack(consumer.RetryAfter(time.Second, errors.New("no stock"))))
		c.await("the retry", func() bool { return log.len() == 2 })
		require.NoError(t, log.all()[1].Ack())
		require.NoError(t, errors.Join(pc.Shutdown(c.ctx), tracer.Shutdown(c.ctx)))
		require.Zero(t, tracer.Stats().Failed)

		records := c.awaitTrace(protocol.TraceTopic, sent.ID, sent.ID, 6)
		pub, host := records["Pub"][0], log.all()[0].StoreHost.String()
		assert.Equal(t, []string{"DefaultRegion", senders, topic, sent.ID, "commit", "", host, "5"}, pub[2:10])
		assert.Equal(t, []string{"1", sent.OffsetID, "true"}, pub[11:])
		assert.Equal(t, []string{host, "2", sent.ID, "COMMIT_MESSAGE", "false"}, records["EndTransaction"][0][8:])
		retriesByRequest, successByRetries := make(map[string]string), make(map[string]string)
		for _, before := range records["SubBefore"] {
			retriesByRequest[before[4]] = before[6]
		}
		for _, after := range records["SubAfter"] {
			successByRetries[retriesByRequest[after[1]]] = after[4]
		}
		assert.Equal(t, map[string]string{"0": "false", "1": "true"}, successByRetries)

		if c.real != nil {
			shown := c.mqadmin("queryMsgTraceById", "-i", sent.ID)
			t.Log(shown)
			assert.Regexp(t, `Pub +`+senders+` .*ms +success`, shown)
			assert.Regexp(t, `Sub +`+readers+` .*ms +failed`, shown)
			assert.Regexp(t, `Sub +`+readers+` .*ms +success`, shown)
		}
	})
}

func TestTraceOfAPullConsumerInACustomTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, traceTopic, readers, on := c.newTopic(1), c.newTopic(1), c.name("readers"), c.newClient()
		tracer, err := trace.New(on, trace.WithTopic(traceTopic))
		require.NoError(t, err)
		sent, err := c.patientProducer(on, tracer.Producer()).Send(c.ctx, &rocketmq.Message{Topic: topic, Keys: []string{"a", "订单-7"}, Body: []byte("order")})
		require.NoError(t, err)

		pc, err := consumer.NewPull(on, readers, consumer.WithStart(consumer.FromFirst))
		require.NoError(t, err)
		require.NoError(t, pc.Subscribe(topic, consumer.All()))
		require.NoError(t, pc.Start(c.ctx))
		polled, err := pc.Poll(c.ctx, 1)
		require.NoError(t, err)
		tracer.Follow(polled...)
		require.NoError(t, errors.Join(pc.Commit(c.ctx), pc.Shutdown(c.ctx), tracer.Shutdown(c.ctx)))

		after := c.awaitTrace(traceTopic, "订单-7", sent.ID, 3)["SubAfter"][0]
		assert.Equal(t, []string{"true", "a 订单-7", "0", readers}, slices.Concat(after[4:7], after[8:]))
		if c.real != nil {
			assert.Regexp(t, `(?s)Pub .*success.*Sub +`+readers+` .*success`, c.mqadmin("queryMsgTraceById", "-t", traceTopic, "-i", sent.ID))
		}
	})
}
