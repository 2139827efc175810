package e2e

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
	"golang.org/x/time/rate"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

// replicated asks for one master and its replica. The master takes every backlog for too old to be in memory.
var replicated = privateWith(func(config *realcluster.Config) {
	config.Brokers, config.Replica = 1, true
	config.Settings = map[string]string{"accessMessageInMemoryMaxRatio": "0"}
})

// replicatedTopic returns the only queue of a topic whose n messages have reached the replica, and the replica's address.
func (c *cluster) replicatedTopic(n int) (q rocketmq.Queue, replica string) {
	if c.embedded != nil {
		c.embedded.Brokers()[0].SetOnDisk(true)
	}
	q = c.queues(c.newTopic(1))[0]
	c.sendNumbers(q.Topic, 0, n, nil)
	all := &protocol.Subscription{Topic: q.Topic, Expression: "*", Type: protocol.ExpressionTag}
	last := protocol.Pull{Group: c.name("probe"), Queue: q, Offset: int64(n - 1), Count: 1, Subscription: all}
	prompt := rate.Sometimes{Interval: 2 * time.Second}
	c.eventually(func(t *assert.CollectT) {
		_, err := c.inst.RefreshRoute(c.ctx, q.Topic)
		require.NoError(t, err)
		replica = c.inst.Broker(q.Broker).Addrs[1]
		require.NotEmpty(t, replica)
		_, err = c.inst.Call(c.ctx, replica, last.Command())
		if c.real != nil && errors.Is(err, rocketmq.ErrTopicNotFound) {
			prompt.Do(func() { require.NoError(t, c.teachReplica(replica, q.Topic)) })
		}
		require.NoError(t, err, "the replica serves the last message")
	})
	return q, replica
}

// teachReplica spares the minute that a real replica takes to copy its master's topics. 4.9 lets nobody
// else give it one, and 5.x has none at all while it copies.
func (c *cluster) teachReplica(addr, topic string) error {
	if !c.is5() {
		return c.real.Replica().Prompt()
	}
	_, err := c.inst.Call(c.ctx, addr, protocol.NewTopicConfig(topic, 1).Command())
	return err
}

// meteredConn counts the bytes that it reads.
type meteredConn struct {
	net.Conn
	read *atomic.Int64
}

func (c meteredConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.read.Add(int64(n))
	return n, err
}

func TestReplicaServesABacklogAndStandsInForItsMaster(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const messages = 600
		q, replica := c.replicatedTopic(messages)
		var fromReplica atomic.Int64
		var suggested deliveryLog
		pc := c.newPushOn(c.newClient(client.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err == nil && addr == replica {
				conn = meteredConn{conn, &fromReplica}
			}
			return conn, err
		})), c.name("group"))
		require.NoError(t, pc.Subscribe(q.Topic, consumer.All(), suggested.handle))
		require.NoError(t, pc.Start(c.ctx))
		c.await("the backlog", func() bool { return suggested.len() >= messages })
		require.NoError(t, pc.Shutdown(c.ctx))
		assert.ElementsMatch(t, numberTexts(0, messages), suggested.bodies())
		assert.Greater(t, fromReplica.Load(), int64(messages*91/2), "at least half of the records' headers")

		group := c.name("group")
		start := func() *consumer.DefaultPullConsumer {
			pc := c.newPuller(group, consumer.WithFlowControl(consumer.FlowControl{QueueMessages: 32}))
			require.NoError(t, pc.Subscribe(q.Topic, consumer.All()))
			require.NoError(t, pc.Start(c.ctx))
			return pc
		}
		first := start()
		bodies := c.pollBodies(first, 100)
		c.broker(0).Kill()
		bodies = append(bodies, c.pollBodies(first, 200)...)
		c.await("a commit to the replica", func() bool { return first.Commit(c.ctx) == nil })
		require.NoError(t, first.Shutdown(c.ctx))
		second := start()
		bodies = append(bodies, c.pollBodies(second, 300)...)

		c.restart(c.broker(0))
		c.sendNumbers(q.Topic, messages, messages+1, nil)
		bodies = append(bodies, c.pollBodies(second, 1)...)
		assert.ElementsMatch(t, numberTexts(0, messages+1), bodies)
	}, replicated)
}

func TestReplicaThatFailsIsNotReturnedToAtEverySuggestion(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		q, _ := c.replicatedTopic(2000)
		var refused atomic.Int64
		c.embedded.Intercept(func(r broker.Request) *broker.Fault {
			if !r.Replica || r.Code != protocol.ReqPull || r.Topic() != q.Topic {
				return nil
			}
			refused.Inc()
			return &broker.Fault{Code: rocketmq.CodeBusy}
		})
		var log deliveryLog
		group := c.name("group")
		c.runHandler(group, q.Topic, consumer.All(), log.handle)
		c.awaitDrained(group, q.Topic)
		assert.Equal(t, 2000, log.len())
		assert.Positive(t, refused.Load())
		assert.LessOrEqual(t, refused.Load(), int64(64), "one round of ranges, of the 250 that the backlog takes")
	}, replicated, onlyEmbedded)
}
