package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/producer"
)

func TestProxySendsToNormalTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(2, admin.WithMessageType(admin.Normal)), c.patientProducer(c.newClient())
		keyed := c.sendAllAsync(p, 500, func(i int) *rocketmq.Message { return numberedMessage(topic, i, 10) })
		records := c.awaitStored(topic, resultIDs(keyed)...)
		require.Len(t, records, len(keyed))
		c.requireCallOrder(records)
		for _, r := range records {
			require.Empty(t, r.ShardingKey(), "alone or batched, the key only chooses the queue")
		}
		direct, err := c.patientProducer(c.newDirectClient()).Send(c.ctx, numberedMessage(topic, 500, 10))
		require.NoError(t, err)
		assert.Equal(t, direct.Queue, keyed[0].Queue)

		keyless := c.sendAllAsync(p, 500, func(int) *rocketmq.Message { return &rocketmq.Message{Topic: topic, Body: []byte("x")} })
		c.awaitStored(topic, resultIDs(keyless)...)

		_, err = p.Send(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("x"), DelayLevel: 1})
		assert.ErrorIs(t, err, producer.ErrMessageType)
		_, err = p.Request(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("x")})
		assert.ErrorIs(t, err, rocketmq.ErrUnsupported)
		request := &rocketmq.Record{Queue: direct.Queue, Properties: "CORRELATION_ID\x011\x02REPLY_TO_CLIENT\x01c\x02CLUSTER\x01DefaultCluster"}
		assert.ErrorIs(t, p.Reply(c.ctx, request, &rocketmq.Message{Body: []byte("x")}), rocketmq.ErrUnsupported)
		_, err = p.Send(c.ctx, &rocketmq.Message{Topic: c.name("missing"), Body: []byte("x")})
		assert.ErrorIs(t, err, rocketmq.ErrTopicNotFound)
	}, proxied)
}

func TestProxySendsToFIFOTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(1, admin.WithMessageType(admin.FIFO)), c.patientProducer(c.newClient())
		var msgs []*rocketmq.Message
		for i := range 200 {
			msgs = append(msgs, numberedMessage(topic, i, 5))
		}
		results, err := p.SendBatch(c.ctx, msgs)
		require.NoError(t, err)
		before := p.Stats().Requests
		for i := range msgs {
			msgs[i] = numberedMessage(topic, 200+i, 5)
		}
		more, err := p.SendBatch(c.ctx, msgs)
		require.NoError(t, err)
		assert.EqualValues(t, 5, p.Stats().Requests-before, "one batch for each key")

		records := c.awaitStored(topic, resultIDs(append(results, more...))...)
		require.Len(t, records, 400)
		c.requireCallOrder(records)
		for _, r := range records {
			require.Equal(t, string(r.Body[:5]), r.ShardingKey())
		}
		_, err = p.Send(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("no key")})
		assert.ErrorIs(t, err, producer.ErrMessageType)
	}, proxied)
}

func TestProxySendsToDelayTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1, admin.WithMessageType(admin.Delay))
		recallsTimer(t, c, topic)
		result, err := c.patientProducer(c.newClient()).Send(c.ctx, &rocketmq.Message{Topic: topic, ShardingKey: "k", Body: []byte("x"), DelayLevel: 1})
		require.NoError(t, err)
		c.awaitStored(topic, result.ID)
	}, proxied)
}

func TestProxySendsToTransactionTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		group, topic := c.name("group"), c.newTopic(1, admin.WithMessageType(admin.Transaction))
		p, checker := c.checkingProducer(group, topic)

		// The proxy calls on the brokers every 20 s, and a test cluster uses up a
		// message's checks in 15 s. So producers die until one's check comes through.
		var orphans []string
		var last time.Time
		c.await("a check to reach the producer, which has sent nothing", func() bool {
			if time.Since(last) > 5*time.Second {
				orphans, last = append(orphans, c.dieInTransaction(group, topic, "rollback")), time.Now()
			}
			return slices.ContainsFunc(orphans, checker.wasAsked)
		})
		require.Zero(t, p.Stats().Requests)
		settlesTransactions(t, c, p, checker, topic)
	}, proxied)
}
