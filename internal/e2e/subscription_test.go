package e2e

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func TestSQLFilterSelectsAndCommitsPastTheRest(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		shape := func(n int, m *rocketmq.Message) {
			m.Tag, m.Properties = "paid", map[string]string{"n": strconv.Itoa(n), "city": "it's 北京"}
		}
		c.sendNumbers(topic, 0, 200, shape)
		var log deliveryLog
		c.runHandler(group, topic, consumer.SQL("(n BETWEEN 10 AND 19 OR n >= 200)\r\n\tAND TAGS = 'paid' AND city = 'it''s 北京'"), log.handle)
		c.awaitDrained(group, topic)
		c.sendNumbers(topic, 200, 205, shape)
		c.awaitDrained(group, topic)
		assert.ElementsMatch(t, append(numberTexts(10, 20), numberTexts(200, 205)...), log.bodies())
		assert.Empty(t, c.backgroundErrors())
	})
}

func (c *cluster) startWithSQL(expression string) error {
	pc := c.newPushOn(c.newClient(), c.name("group"))
	require.NoError(c.t, pc.Subscribe(c.newTopic(1), consumer.SQL(expression), new(deliveryLog).handle))
	return pc.Start(c.ctx)
}

func TestSQLThatDoesNotParseIsRefusedAtStart(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		for _, expression := range []string{"n >", "city = 'open"} {
			err := c.startWithSQL(expression)
			require.ErrorIs(t, err, rocketmq.ErrInvalid)
			assert.ErrorContains(t, err, expression)
		}
	})
}

func TestSQLOnAStockBrokerIsRefusedAtStart(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		err := c.startWithSQL("n > 1")
		require.ErrorIs(t, err, rocketmq.ErrUnsupported)
		assert.ErrorContains(t, err, "enablePropertyFilter")
	}, onlyReal, privateWith(func(config *realcluster.Config) {
		config.Brokers, config.Settings = 1, map[string]string{"enablePropertyFilter": "false"}
	}))
}

func TestSubscriptionsChangeWhileRunning(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		orders, refunds, group := c.newTopic(1), c.newTopic(1), c.name("group")
		tagged := func(n int, m *rocketmq.Message) { m.Tag = []string{"even", "odd"}[n%2] }
		var ordersLog, refundsLog, evenLog deliveryLog
		pc := c.runHandler(group, orders, consumer.All(), ordersLog.handle, consumer.WithStart(consumer.FromLast))
		c.sendNumbers(refunds, 0, 4, tagged)
		require.NoError(t, pc.Subscribe(refunds, consumer.All(), refundsLog.handle))
		c.sendNumbers(refunds, 4, 8, tagged)
		c.awaitDrained(group, refunds)

		require.NoError(t, pc.Unsubscribe(c.ctx, refunds))
		c.sendNumbers(refunds, 8, 12, tagged)
		c.sendNumbers(orders, 0, 4, nil)
		c.awaitDrained(group, orders)
		require.NoError(t, pc.Subscribe(refunds, consumer.Tags("even"), evenLog.handle))
		c.awaitDrained(group, refunds)
		assert.ElementsMatch(t, numberTexts(0, 4), ordersLog.bodies())
		assert.ElementsMatch(t, numberTexts(4, 8), refundsLog.bodies())
		assert.ElementsMatch(t, []string{"8", "10"}, evenLog.bodies())
	})
}

func TestLagStaysTrueWhileAHandlerIsStuckAndWhilePaused(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.OnBrokers("broker-a")), c.name("group")
		q, unstuck := c.queues(topic)[0], make(chan struct{})
		var log deliveryLog
		pc := c.runHandler(group, topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
			if d.Offset == 3 {
				select {
				case <-unstuck:
				case <-ctx.Done():
				}
			}
			return log.handle(ctx, d)
		})
		awaitLag := func(offset, end int64) {
			c.eventually(func(t *assert.CollectT) {
				lags, err := pc.Lag(c.ctx)
				require.NoError(t, err)
				assert.Contains(t, lags, consumer.QueueLag{Queue: q, Offset: offset, End: end})
			})
		}
		c.sendNumbers(topic, 0, 10, nil)
		c.await("all but the stuck message", func() bool { return log.len() == 9 })
		awaitLag(3, 10)
		pc.Pause()
		c.sendNumbers(topic, 10, 30, nil)
		awaitLag(3, 30)
		close(unstuck)
		awaitLag(10, 30)
		assert.Equal(t, 10, log.len())
		pc.Resume()
		awaitLag(30, 30)
	})
}
