package e2e

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/remoting"
)

// awaitHost waits until the route of a static topic has exactly these queues, all on one broker.
func (c *cluster) awaitHost(logical []rocketmq.Queue, host string) {
	c.t.Helper()
	const updateBrokerConfig = 25
	c.await("the queues to be on "+host, func() bool {
		route, err := c.inst.RefreshRoute(c.ctx, logical[0].Topic)
		if err == nil && slices.Equal(route.Readable, logical) &&
			!slices.ContainsFunc(logical, func(q rocketmq.Queue) bool { return route.Host(q) != host }) {
			return true
		}
		// The name server misses a mapping that coincides with another scenario's new topic.
		// Setting the permission, even to what it is, has the broker register everything anew.
		_, err = c.inst.Call(c.ctx, c.inst.Broker(host).Addrs[protocol.MasterID],
			&remoting.Command{Code: updateBrokerConfig, Body: []byte("brokerPermission=6")})
		require.NoError(c.t, err)
		return false
	})
}

// requireLogicalAdmin checks that the admin API sees a drained static topic as its consumers do.
func (c *cluster) requireLogicalAdmin(group, topic string, delivered []*consumer.Delivery) {
	ends := c.maxOffsets(topic)
	for _, topics := range [][]string{nil, {topic}} {
		lags, err := c.admin.Lag(c.ctx, group, topics...)
		require.NoError(c.t, err)
		lags = slices.DeleteFunc(lags, func(lag admin.QueueLag) bool { return lag.Queue.Topic != topic })
		require.Len(c.t, lags, len(ends))
		for _, lag := range lags {
			require.Contains(c.t, ends, lag.Queue)
			assert.Equal(c.t, []int64{ends[lag.Queue], ends[lag.Queue], 0}, []int64{lag.End, lag.Committed, lag.Lag})
		}
	}
	for _, d := range []*consumer.Delivery{delivered[0], delivered[len(delivered)-1]} {
		record, err := c.admin.MessageAt(c.ctx, d.Queue, d.Offset)
		require.NoError(c.t, err)
		assert.Equal(c.t, d.ID, record.ID)
		assert.Equal(c.t, d.Queue, record.Queue)
	}
	_, err := c.admin.ResetOffsets(c.ctx, group, topic, admin.ToFirst())
	require.ErrorIs(c.t, err, rocketmq.ErrUnsupported)
}

func TestStaticTopicKeepsItsQueuesWhenRemapped(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.name("topic"), c.name("group")
		c.mqadmin("updateStaticTopic", "-t", topic, "-qn", "3", "-b", "broker-a")
		var logical []rocketmq.Queue
		for id := range 3 {
			logical = append(logical, rocketmq.Queue{Topic: topic, Broker: "__syslo__global__", ID: id})
		}
		c.awaitHost(logical, "broker-a")
		keyed := func(n int, m *rocketmq.Message) { m.ShardingKey = strconv.Itoa(n % 7) }
		var live, ordered, late deliveryLog
		c.runHandler(group, topic, consumer.All(), failingSome(&live), consumer.WithStart(consumer.FromLast))
		c.runHandler(c.name("group"), topic, consumer.All(), ordered.handle, consumer.WithOrder(consumer.ByQueue))
		c.sendNumbers(topic, 0, 300, keyed)
		c.awaitBodies(&live, allButTwo(300))
		c.awaitDeadLetters(group, "2")

		c.mqadmin("remappingStaticTopic", "-t", topic, "-b", "broker-b")
		c.awaitHost(logical, "broker-b")
		c.sendNumbers(topic, 300, 600, keyed)
		c.awaitBodies(&live, allButTwo(600))
		c.awaitBodies(&ordered, numberTexts(0, 600))
		requireKeyOrder(t, &ordered)
		c.awaitDrained(group, topic)

		// A new group reads across the move, and retries what is on the old broker.
		c.runHandler(c.name("group"), topic, consumer.All(), failingSome(&late))
		c.awaitBodies(&late, allButTwo(600))

		java, err := c.peer().Consume(c.ctx, realcluster.ConsumerConfig{Group: c.name("group"), Topic: topic, FromFirst: true})
		require.NoError(t, err)
		defer func() { require.NoError(t, java.Stop(c.ctx)) }()
		received, err := java.Wait(c.ctx, 600)
		require.NoError(t, err)
		offsets := make(map[string]int64)
		for _, d := range ordered.all() {
			require.Contains(t, logical, d.Queue)
			offsets[string(d.Body)] = d.Offset
		}
		for _, r := range received {
			require.Equal(t, offsets[string(r.Body)], r.Offset, "Java sees the same logical offsets")
		}
		c.requireNoPop(topic, "static topic")

		// A new group skips what is there.
		var fresh deliveryLog
		c.runHandler(c.name("group"), topic, consumer.All(), fresh.handle, consumer.WithStart(consumer.FromLast))
		c.sendNumbers(topic, 600, 621, keyed)
		c.awaitBodies(&fresh, numberTexts(600, 621))
		c.awaitDrained(group, topic)
		c.requireLogicalAdmin(group, topic, ordered.all())

		c.runResponder(topic)
		c.requireReplies(topic)
	}, only5, onlyReal)
}
