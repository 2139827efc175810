package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
)

// newPuller returns a pull consumer on a client of its own, which starts from the first message.
func (c *cluster) newPuller(group string, options ...consumer.Option) *consumer.DefaultPullConsumer {
	c.t.Helper()
	pc, err := consumer.NewPull(c.newClient(), group, append([]consumer.Option{consumer.WithStart(consumer.FromFirst)}, options...)...)
	require.NoError(c.t, err)
	return pc
}

// pollBodies polls until it has n messages.
func (c *cluster) pollBodies(pc *consumer.DefaultPullConsumer, n int) (bodies []string) {
	c.t.Helper()
	for len(bodies) < n {
		ds, err := pc.Poll(c.ctx, min(n-len(bodies), 50))
		require.NoError(c.t, err)
		for _, d := range ds {
			bodies = append(bodies, string(d.Body))
		}
	}
	return bodies
}

func keyedByNumber(n int, m *rocketmq.Message) { m.ShardingKey = strconv.Itoa(n) }

func TestPullDrainsThroughAFullBufferAndItsSuccessorRepeatsNothing(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(2), c.name("group")
		c.sendNumbers(topic, 0, 1000, keyedByNumber)
		var bodies []string
		for range 2 {
			pc := c.newPuller(group, consumer.WithFlowControl(consumer.FlowControl{QueueMessages: 40}))
			require.NoError(t, pc.Subscribe(topic, consumer.All()))
			require.NoError(t, pc.Start(c.ctx))
			bodies = append(bodies, c.pollBodies(pc, 500)...)
			require.NoError(t, pc.Commit(c.ctx))
			require.NoError(t, pc.Shutdown(c.ctx))
		}
		assert.ElementsMatch(t, numberTexts(0, 1000), bodies)
		assert.Equal(t, c.maxOffsets(topic), c.committed(group, topic))
		assert.Empty(t, c.backgroundErrors())
	})
}

func TestPullIteratesOverOneBusyQueueAmongIdleOnes(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(4), c.name("group")
		c.sendNumbers(topic, 0, 300, func(_ int, m *rocketmq.Message) { m.ShardingKey = "one" })
		pc := c.newPuller(group)
		require.NoError(t, pc.Subscribe(topic, consumer.All()))
		require.NoError(t, pc.Start(c.ctx))
		var bodies []string
		var busy rocketmq.Queue
		for d, err := range pc.Messages(c.ctx) {
			require.NoError(t, err)
			if bodies, busy = append(bodies, string(d.Body)), d.Queue; len(bodies) == 300 {
				break
			}
		}
		assert.Equal(t, numberTexts(0, 300), bodies)
		require.NoError(t, pc.Shutdown(c.ctx))
		assert.EqualValues(t, 299, c.committed(group, topic)[busy], "the loop never moved past the last")
	})
}

func TestPullSeeksInAnAssignedQueue(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1, admin.OnBrokers("broker-a"))
		c.sendNumbers(topic, 0, 10, nil)
		pc := c.newPuller(c.name("group"), consumer.WithManualCommit())
		queues, err := pc.Queues(c.ctx, topic)
		require.NoError(t, err)
		require.NoError(t, pc.Assign(consumer.All(), queues...))
		require.NoError(t, pc.Start(c.ctx))
		q := queues[0]
		firstAfter := func(to consumer.Position) int64 {
			require.NoError(t, pc.Seek(c.ctx, q, to))
			ds, err := pc.Poll(c.ctx, 1)
			require.NoError(t, err)
			return ds[0].Offset
		}
		assert.EqualValues(t, 7, firstAfter(consumer.FromOffset(7)))
		assert.EqualValues(t, 0, firstAfter(consumer.FromFirst))

		boundary := time.Now().Add(2 * time.Millisecond)
		c.await("a later millisecond", func() bool { return time.Now().After(boundary) })
		c.sendNumbers(topic, 10, 15, nil)
		assert.EqualValues(t, 10, firstAfter(consumer.FromTime(boundary)))
		require.NoError(t, pc.Commit(c.ctx))
		offsets, err := pc.Offsets(c.ctx, q)
		require.NoError(t, err)
		assert.Equal(t, consumer.Offsets{Min: 0, Max: 15, Committed: 11}, offsets)

		require.NoError(t, pc.Seek(c.ctx, q, consumer.FromLast))
		c.sendNumbers(topic, 15, 16, nil)
		assert.Equal(t, []string{"15"}, c.pollBodies(pc, 1))
		assert.Empty(t, c.backgroundErrors())
	})
}

func TestPullPausesOneQueueAndSharesWithAnotherMember(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		c.sendNumbers(topic, 0, 20, keyedByNumber)
		queues, ends := c.queues(topic), c.maxOffsets(topic)
		first, second := c.newPuller(group), c.newPuller(group)
		first.Pause(queues[0])
		require.NoError(t, first.Subscribe(topic, consumer.All()))
		require.NoError(t, first.Start(c.ctx))
		bodies := c.pollBodies(first, int(ends[queues[1]]))
		require.NoError(t, first.Commit(c.ctx))
		assert.Equal(t, map[rocketmq.Queue]int64{queues[0]: 0, queues[1]: ends[queues[1]]}, c.committed(group, topic))
		first.Resume(queues[0])
		assert.ElementsMatch(t, numberTexts(0, 20), append(bodies, c.pollBodies(first, int(ends[queues[0]]))...))

		// The last poll is still open when the second member joins.
		require.NoError(t, second.Subscribe(topic, consumer.All()))
		require.NoError(t, second.Start(c.ctx))
		c.await("one queue each", func() bool { return len(first.Assignment()) == 1 && len(second.Assignment()) == 1 })
		require.NoError(t, first.Commit(c.ctx))
		c.sendNumbers(topic, 20, 40, keyedByNumber)
		assert.ElementsMatch(t, numberTexts(20, 40), append(c.pollBodies(first, 10), c.pollBodies(second, 10)...))
	})
}
