package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
)

func TestProducerBatchesAreInvisible(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const n = 1500
		topic, p := c.newTopic(2), c.patientProducer(c.newClient())
		message := func(i int) *rocketmq.Message {
			m := &rocketmq.Message{
				Topic: topic, Tag: "标签" + strconv.Itoa(i%3), Flag: int32(i - 5), Body: fmt.Appendf(nil, "消息 %d", i),
				Properties: map[string]string{"n": strconv.Itoa(i), "城市": "上海 🌆"},
			}
			if i%2 == 0 {
				m.Keys = []string{"k" + strconv.Itoa(i), "订单"}
			}
			if i%5 == 0 {
				m.ShardingKey = "键" + strconv.Itoa(i%7)
			}
			if i%11 == 0 {
				m.Body = append(m.Body, compressibleText(5000)...)
			}
			return m
		}
		results := c.sendAllAsync(p, n, message)

		records := c.awaitStored(topic, resultIDs(results)...)
		require.Len(t, records, n)
		stored := recordsByID(records)
		for i, result := range results {
			sent, r := message(i), stored[result.ID]
			require.Equal(t, sent.Body, r.Body)
			require.Equal(t, sent.Tag, r.Tag)
			require.Equal(t, sent.Flag, r.Flag)
			require.ElementsMatch(t, sent.Keys, r.Keys())
			require.Equal(t, sent.ShardingKey, r.ShardingKey())
			require.Subset(t, r.Properties.Map(), sent.Properties)
			require.Equal(t, producer.Result{ID: r.ID, Queue: r.Queue, Offset: r.Offset, OffsetID: r.OffsetID(), Region: "DefaultRegion"}, result)
		}

		found, err := c.admin.MessageByID(c.ctx, topic, results[n/2].ID)
		require.NoError(t, err, "the time in the id has to suit a search")
		assert.Equal(t, message(n/2).Body, found.Body)
		require.NoError(t, p.Shutdown(c.ctx))
		assert.Empty(t, c.backgroundErrors())
	})
}

func TestProducerKeepsKeysInCallOrder(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(2), c.patientProducer(c.newClient())
		results := c.sendAllAsync(p, 3000, func(i int) *rocketmq.Message {
			m := numberedMessage(topic, i, 20)
			if i%13 == 0 {
				m.Body = append(m.Body, compressibleText(5000)...)
			}
			return m
		})
		c.requireCallOrder(c.awaitStored(topic, resultIDs(results)...))
	})
}

func TestProducerSendBatch(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, other, p := c.newTopic(1), c.newTopic(1), c.patientProducer(c.newClient())
		_, err := p.SendBatch(c.ctx, []*rocketmq.Message{{Topic: topic, Body: []byte("a")}, {Topic: other, Body: []byte("b")}})
		require.ErrorIs(t, err, rocketmq.ErrInvalid)
		require.Zero(t, p.Stats().Requests)

		// Together these are more than a broker takes at once, and the last is the largest it takes.
		var msgs []*rocketmq.Message
		for _, size := range []int{1, 100 << 10, 100 << 10, 100 << 10, 1, 4 << 20} {
			body := make([]byte, size)
			_, _ = rand.Read(body)
			msgs = append(msgs, &rocketmq.Message{Topic: topic, Body: body})
		}
		msgs[4].Properties = map[string]string{"large": string(bytes.Repeat([]byte("x"), 30<<10))}
		results, err := p.SendBatch(c.ctx, msgs)
		require.NoError(t, err)
		stored := recordsByID(c.awaitStored(topic, resultIDs(results)...))
		require.Len(t, stored, len(msgs))
		for i, result := range results {
			assert.True(t, bytes.Equal(msgs[i].Body, stored[result.ID].Body), "message %d", i)
		}
		assert.Empty(t, c.storedRecords(other))
	})
}

func TestProducerSplitsBatchesThatABrokerFindsTooLarge(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		p := c.patientProducer(c.newClient(),
			producer.WithMaxBodySize(12<<20), producer.WithBatchLimit(100, 12<<20), producer.WithCompression(producer.NoCompression))
		var msgs []*rocketmq.Message
		for _, size := range []int{1, 1, 4<<20 + 1, 1, 1} {
			msgs = append(msgs, &rocketmq.Message{Topic: topic, Keys: []string{"k"}, Body: make([]byte, size)})
		}
		results, err := p.SendBatch(c.ctx, msgs)
		var failed *producer.BatchError
		require.ErrorAs(t, err, &failed)
		require.Len(t, failed.Unwrap(), 1)
		var refusal *rocketmq.BrokerError
		require.ErrorAs(t, failed.Errors[2], &refusal)
		assert.NotErrorIs(t, err, rocketmq.ErrOutcomeUnknown)
		assert.Len(t, c.awaitStored(topic, results[0].ID, results[1].ID, results[3].ID, results[4].ID), 4)
	})
}

func TestProducerCreatesTopicsFromManyGoroutines(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topics, p := []string{c.name("new"), c.name("new")}, c.patientProducer(c.newClient())
		var ids [64]string
		var senders sync.WaitGroup
		for i := range ids {
			senders.Go(func() {
				result, err := p.Send(c.ctx, numberedMessage(topics[i%2], i, 64))
				assert.NoError(t, err)
				ids[i] = result.ID
			})
		}
		senders.Wait()
		for _, topic := range topics {
			c.await("both brokers to have the topic", func() bool {
				route, err := c.inst.RefreshRoute(c.ctx, topic)
				return err == nil && len(route.Writable) == 2*protocol.AutoCreatedQueues
			})
		}
		// The keys stay where they were put while the topic was still to be created.
		again := c.sendAllAsync(p, 64, func(i int) *rocketmq.Message { return numberedMessage(topics[0], 64+i, 64) })
		c.requireCallOrder(c.awaitStored(topics[0], append(resultIDs(again), ids[0], ids[62])...))
		c.awaitStored(topics[1], ids[1], ids[63])
	})
}

func TestProducerOnewayAndChosenQueue(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(2), c.patientProducer(c.newClient())
		queues, err := p.Queues(c.ctx, topic)
		require.NoError(t, err)
		require.Equal(t, c.queues(topic), queues)
		for i := range 50 {
			require.NoError(t, p.SendOneway(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte(strconv.Itoa(i))}, producer.ToQueue(queues[2])))
		}
		require.NoError(t, p.Shutdown(c.ctx))
		c.await("the messages", func() bool { return len(c.storedRecords(topic)) == 50 })
		for i, r := range c.storedRecords(topic) {
			assert.Equal(t, queues[2], r.Queue)
			assert.Equal(t, strconv.Itoa(i), string(r.Body))
		}
	})
}

func TestProducerHidesItsNamespace(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		cl, topic := c.newClient(client.WithNamespace("shop")), c.name("topic")
		require.NoError(t, admin.New(cl).CreateTopic(c.ctx, topic, admin.WithQueues(1)))
		result, err := c.patientProducer(cl).Send(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("x")})
		require.NoError(t, err)
		assert.Equal(t, topic, result.Queue.Topic)
		c.awaitStored("shop%"+topic, result.ID)
	})
}

// A broker would deliver these at once if they were entries of a batch.
func TestProducerDelaysAmongBatchedMessages(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(1), c.patientProducer(c.newClient())
		plain := &rocketmq.Message{Topic: topic, Keys: []string{"k"}, Body: []byte("now")}
		results, err := p.SendBatch(c.ctx, []*rocketmq.Message{
			plain,
			{Topic: topic, Keys: []string{"k"}, Body: []byte("in an hour"), DelayLevel: 18},
			{Topic: topic, Keys: []string{"k"}, Body: []byte("in an hour"), Properties: map[string]string{"DELAY": "18"}},
			plain,
			{Topic: topic, Keys: []string{"k"}, Body: []byte("in 2 s"), DelayLevel: 2},
		})
		require.NoError(t, err)
		assert.EqualValues(t, -1, results[1].Offset)
		stored := recordsByID(c.awaitStored(topic, results[0].ID, results[3].ID, results[4].ID))
		assert.Len(t, stored, 3)
		late := stored[results[4].ID]
		assert.GreaterOrEqual(t, late.StoredAt.Sub(late.BornAt), 2*time.Second-time.Millisecond)
		assert.Equal(t, results[4].Queue, late.Queue)
	})
}

func TestProducerDeliverAt(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(1), c.patientProducer(c.newClient())
		due := time.Now().Add(3 * time.Second)
		timed := &rocketmq.Message{Topic: topic, Body: []byte("timed"), DeliverAt: due}
		raw := &rocketmq.Message{Topic: topic, Body: []byte("raw"), Properties: map[string]string{"TIMER_DELAY_SEC": "3600"}}
		results, err := p.SendBatch(c.ctx, []*rocketmq.Message{timed, raw})
		if !c.is5() {
			require.ErrorIs(t, err, rocketmq.ErrUnsupported)
			assert.EqualValues(t, 2, p.Stats().Failed)
			marker, err := p.Send(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("marker")})
			require.NoError(t, err)
			assert.Len(t, c.awaitStored(topic, marker.ID), 1)
			return
		}
		require.NoError(t, err)
		records := c.awaitStored(topic, results[0].ID)
		require.Len(t, records, 1)
		assert.False(t, records[0].StoredAt.Before(due.Truncate(time.Millisecond)))

		timed.DeliverAt = time.Now().AddDate(1, 0, 0)
		_, err = p.Send(c.ctx, timed)
		var refusal *rocketmq.BrokerError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, rocketmq.CodeMessageIllegal, refusal.Code)
	})
}

func TestProducerRecall(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) { recallsTimer(t, c, c.newTopic(1)) }, only5)
}

func recallsTimer(t *testing.T, c *cluster, topic string) {
	p, queue := c.patientProducer(c.newClient()), producer.ToQueue(c.queues(topic)[0])
	// The first send may be slow, and only has to warm the way.
	far, err := p.Send(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("far"), DeliverAt: time.Now().Add(time.Hour)}, queue)
	require.NoError(t, err)
	require.NoError(t, c.patientProducer(c.newClient()).Recall(c.ctx, far.RecallHandle))

	due := time.Now().Add(8 * time.Second)
	recalled, err := p.Send(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("recalled"), DeliverAt: due}, queue)
	require.NoError(t, err)
	require.NoError(t, p.Recall(c.ctx, recalled.RecallHandle))
	kept, err := p.Send(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("kept"), DeliverAt: due.Add(time.Second)}, queue)
	require.NoError(t, err)

	assert.Len(t, c.awaitStored(topic, kept.ID), 1)
	assert.ErrorIs(t, p.Recall(c.ctx, recalled.RecallHandle), producer.ErrTooLate)
}

func TestProducerLosesNothingToCompaction(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(1, admin.WithCompaction()), c.patientProducer(c.newClient())
		var msgs []*rocketmq.Message
		for i := range 30 {
			msgs = append(msgs, &rocketmq.Message{Topic: topic, Body: []byte("x")})
			if i%3 > 0 {
				msgs[i].Keys = []string{strconv.Itoa(i)}
			}
		}
		results, err := p.SendBatch(c.ctx, msgs)
		var failed *producer.BatchError
		require.ErrorAs(t, err, &failed)
		var ids []string
		for i, err := range failed.Errors {
			if i%3 == 0 {
				require.ErrorContains(t, err, "key is missing")
			} else {
				require.NoError(t, err)
				ids = append(ids, results[i].ID)
			}
		}
		assert.Len(t, c.awaitStored(topic, ids...), len(ids))
	}, only5)
}

func TestProducerWithWrongSecretIsRefusedOnce(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		results := c.sendAllAsync(c.patientProducer(c.newClient()), 200, func(i int) *rocketmq.Message { return numberedMessage(topic, i, 3) })
		c.requireCallOrder(c.awaitStored(topic, resultIDs(results)...))

		p := c.patientProducer(c.newClient(client.WithCredentials("test-admin", "not-the-secret")))
		_, err := p.Send(c.ctx, numberedMessage(topic, 0, 1))
		require.ErrorIs(t, err, rocketmq.ErrAccessDenied)
		assert.NotErrorIs(t, err, rocketmq.ErrOutcomeUnknown)
		assert.Zero(t, p.Stats().Retries)
	}, secured)
}
