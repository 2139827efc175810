package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func TestPushDrainsABacklogExactlyOnce(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const messages = 100_000
		topic, group := c.newTopic(4), c.name("group")
		c.sendNumbers(topic, 0, messages, nil)
		ends := c.maxOffsets(topic)
		var delivered atomic.Int64
		pc := c.runHandler(group, topic, consumer.All(), func(context.Context, *consumer.Delivery) error {
			delivered.Inc()
			return nil
		})
		c.awaitDrained(group, topic)
		lags, err := pc.Lag(c.ctx)
		require.NoError(t, err)
		for _, lag := range lags {
			assert.Zero(t, lag.Messages())
		}
		require.NoError(t, pc.Shutdown(c.ctx))
		var stored int64 // more than were sent, if a busy broker made the producer repeat some
		for _, end := range ends {
			stored += end
		}
		assert.Equal(t, stored, delivered.Load())
	})
}

func TestPushManualAcksHoldTheCommit(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		c.sendNumbers(topic, 0, 10, func(_ int, m *rocketmq.Message) { m.ShardingKey = "one queue" })
		var held deliveryLog
		pc := c.newPushOn(c.newClient(client.WithPersistInterval(50*time.Millisecond)), group)
		require.NoError(t, pc.SubscribeManual(topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) { _ = held.handle(ctx, d) }))
		require.NoError(t, pc.Start(c.ctx))
		c.await("ten deliveries", func() bool { return held.len() == 10 })

		ds := held.all()
		slices.SortFunc(ds, func(a, b *consumer.Delivery) int { return int(a.Offset - b.Offset) })
		for _, d := range slices.Backward(ds) {
			if d.Offset != 3 {
				require.NoError(t, d.Ack())
			}
		}
		c.await("offset 3", func() bool { return c.committed(group, topic)[ds[0].Queue] == 3 })
		require.NoError(t, ds[3].Ack())
		c.awaitDrained(group, topic)
	})
}

func TestPushBatchRetriesWhatFollowsTheAckIndex(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		c.sendNumbers(topic, 0, 6, func(_ int, m *rocketmq.Message) { m.ShardingKey = "one queue" })
		var retried deliveryLog
		pc := c.newPushOn(c.newClient(), group, consumer.WithBatch(6, time.Second))
		require.NoError(t, pc.SubscribeBatch(topic, consumer.All(), func(ctx context.Context, ds []*consumer.Delivery) error {
			if ds[0].Retries == 0 {
				return consumer.AckThrough(3, errors.New("full"))
			}
			for _, d := range ds {
				_ = retried.handle(ctx, d)
			}
			return nil
		}))
		require.NoError(t, pc.Start(c.ctx))
		c.await("two retries", func() bool { return retried.len() >= 2 })
		c.awaitDrained(group, protocol.RetryTopic(group))
		assert.ElementsMatch(t, []string{"4", "5"}, retried.bodies())
	})
}

func TestPushRetriesAndThenDeadLetters(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		for _, order := range []consumer.Order{consumer.Unordered, consumer.ByQueue} {
			topic, group := c.newTopic(1), c.name("group")
			var seen deliveryLog
			c.runHandler(group, topic, consumer.Tags("paid"), func(ctx context.Context, d *consumer.Delivery) error {
				_ = seen.handle(ctx, d)
				return errors.New("always")
			}, consumer.WithMaxRetries(2), consumer.WithOrder(order))
			c.sendNumbers(topic, 0, 1, func(_ int, m *rocketmq.Message) { m.Tag, m.Properties = "paid", map[string]string{"own": "值"} })

			var dead []rocketmq.Record
			c.await("the dead letter", func() bool {
				if seen.len() >= 3 {
					dead = c.deadLetterRecords(group)
				}
				return len(dead) > 0
			})
			c.awaitDrained(group, topic)
			require.Equal(t, 3, seen.len())
			for retries, d := range seen.all() {
				assert.Equal(t, []any{retries, topic, dead[0].ID, "paid", "值"}, []any{d.Retries, d.Topic, d.ID, d.Tag, d.Property("own")})
			}
		}
	})
}

func (c *cluster) deadLetterRecords(group string) (records []rocketmq.Record) {
	c.t.Helper()
	for record, err := range c.admin.DeadLetters(c.ctx, group) {
		require.NoError(c.t, err)
		records = append(records, record)
	}
	return records
}

func TestPushStartsWhereANewGroupIsTold(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(2)
		spread := func(n int, m *rocketmq.Message) { m.ShardingKey = fmt.Sprint(n) }
		nextMillisecond := func() time.Time {
			next := time.Now().Add(time.Millisecond).Truncate(time.Millisecond)
			c.await("the clock", func() bool { return time.Now().After(next) })
			return next
		}
		c.sendNumbers(topic, 0, 200, spread)
		between := nextMillisecond()
		c.sendNumbers(topic, 200, 400, spread)

		type start struct {
			from  consumer.Position
			first int
			group string
			seen  deliveryLog
		}
		starts := []*start{
			{from: consumer.FromFirst}, {from: consumer.FromTime(between), first: 200},
			{from: consumer.FromLast, first: 400}, {from: consumer.FromTime(nextMillisecond()), first: 400},
		}
		for _, s := range starts {
			s.group = c.name("group")
			c.runHandler(s.group, topic, consumer.All(), s.seen.handle, consumer.WithStart(s.from))
		}
		c.sendNumbers(topic, 400, 410, spread)
		for _, s := range starts {
			c.awaitDrained(s.group, topic)
			assert.ElementsMatch(t, numberTexts(s.first, 410), s.seen.bodies(), "from %v", s.from)
		}
	})
}

func TestPushGroupThatStoppedOnAnEmptyTopicMissesNothing(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(2), c.name("group")
		var seen deliveryLog
		fromLast := consumer.WithStart(consumer.FromLast)
		require.NoError(t, c.runHandler(group, topic, consumer.All(), seen.handle, fromLast).Shutdown(c.ctx))
		c.sendNumbers(topic, 0, 10, nil)
		c.runHandler(group, topic, consumer.All(), seen.handle, fromLast)
		c.awaitDrained(group, topic)
		assert.ElementsMatch(t, numberTexts(0, 10), seen.bodies())
	})
}

func TestPushWaitsForItsTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.name("topic"), c.name("group")
		var seen deliveryLog
		c.runHandler(group, topic, consumer.All(), seen.handle, consumer.WithStart(consumer.FromLast))
		c.await("the report", func() bool {
			return slices.ContainsFunc(c.backgroundErrors(), func(err error) bool { return errors.Is(err, rocketmq.ErrTopicNotFound) })
		})
		require.NoError(t, c.admin.CreateTopic(c.ctx, topic))
		c.sendNumbers(topic, 0, 10, nil)
		c.await("all ten", func() bool { return seen.len() >= 10 })
		assert.ElementsMatch(t, numberTexts(0, 10), seen.bodies())
	})
}

func TestPushFiltersTagsAndCommitsPastTheRest(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		tags := []string{"订单", "🚀", "Aa", "BB"} // the last two have one hash
		c.sendNumbers(topic, 0, 3000, func(n int, m *rocketmq.Message) {
			if m.Tag = "other"; n < len(tags) {
				m.Tag = tags[n]
			}
		})
		var seen deliveryLog
		c.runHandler(group, topic, consumer.Tags("订单 || 🚀", "Aa"), seen.handle)
		c.awaitDrained(group, topic)
		assert.ElementsMatch(t, numberTexts(0, 3), seen.bodies())
	})
}

func TestPushReadsWhatJavaSent(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		var seen deliveryLog
		c.runHandler(c.name("group"), topic, consumer.Tags("订单"), seen.handle)
		body := bytes.Repeat([]byte(`{"商品":"茶","n":1},`), 5000)
		var ids []string
		for _, codec := range []realcluster.Codec{realcluster.Zlib, realcluster.LZ4, realcluster.Zstd} {
			sent, err := c.peer().Send(c.ctx, realcluster.Message{
				Topic: topic, Tag: "订单", Keys: []string{"键", "k2"}, Properties: map[string]string{"名": "值 🚀"}, Flag: 7, Body: body, Codec: codec,
			})
			require.NoError(t, err)
			ids = append(ids, sent[0].ID)
		}
		c.await("three messages", func() bool { return seen.len() == 3 })
		for _, d := range seen.all() {
			assert.Contains(t, ids, d.ID)
			assert.True(t, bytes.Equal(body, d.Body))
			assert.Equal(t, []any{"订单", []string{"键", "k2"}, "值 🚀", int32(7)}, []any{d.Tag, d.Keys(), d.Property("名"), d.Flag})
			assert.WithinDuration(t, time.Now(), d.StoredAt, scenarioLimit)
			assert.True(t, d.StoreHost.Addr().IsLoopback())
		}
	}, onlyReal)
}

func TestPushResumesAfterItsBrokerIsKilled(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(2)
		spread := func(n int, m *rocketmq.Message) { m.ShardingKey = fmt.Sprint(n) }
		logs := map[consumer.Order]*deliveryLog{consumer.Unordered: {}, consumer.ByQueue: {}}
		groups := map[consumer.Order]string{}
		for order, seen := range logs {
			groups[order] = c.name("group")
			c.runHandler(groups[order], topic, consumer.All(), seen.handle, consumer.WithOrder(order))
		}
		c.sendNumbers(topic, 0, 100, spread)
		for _, group := range groups {
			c.awaitDrained(group, topic)
		}
		c.broker(0).Kill()
		c.restart(c.broker(0))
		c.await("the route", func() bool { return len(c.queues(topic)) == 4 })
		c.sendNumbers(topic, 100, 200, spread)
		for order, seen := range logs {
			c.awaitDrained(groups[order], topic)
			assert.Subset(t, seen.bodies(), numberTexts(0, 200))
		}
	}, private)
}
