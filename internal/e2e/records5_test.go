package e2e

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func (c *cluster) requireNoPop(topic, reason string) {
	c.t.Helper()
	pc, err := consumer.NewPop(c.newClient(), c.name("group"))
	require.NoError(c.t, err)
	require.NoError(c.t, pc.Subscribe(topic, consumer.All(), new(deliveryLog).handle))
	err = pc.Start(c.ctx)
	require.ErrorIs(c.t, err, rocketmq.ErrUnsupported)
	require.ErrorContains(c.t, err, reason)
}

// Only a retry topic can be long enough for a V2 record.
func TestV2RecordsOfALongRetryTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.name(strings.Repeat("t", 100)), c.name(strings.Repeat("g", 100))
		require.NoError(t, c.admin.CreateTopic(c.ctx, topic, admin.WithQueues(1), onRestlessBroker))
		var log deliveryLog
		c.runPop(group, topic, consumer.All(), failingSome(&log))
		c.sendNumbers(topic, 0, 4, nil)
		c.awaitBodies(&log, allButTwo(4))

		// A pop shows the retry under its original topic. A pull shows it as it is stored.
		retries := rocketmq.Queue{Topic: protocol.RetryTopic(group) + "_" + topic, Broker: "broker-b"}
		all := &protocol.Subscription{Expression: "*", Type: protocol.ExpressionTag}
		answer, err := c.inst.CallMaster(c.ctx, retries, protocol.Pull{Group: group, Queue: retries, Count: 1, Subscription: all}.Command())
		require.NoError(t, err)
		require.EqualValues(t, uint32(protocol.MagicV2), binary.BigEndian.Uint32(answer.Body[4:]))
		records, err := protocol.DecodeRecords(answer.Body, retries.Broker, "")
		require.NoError(t, err)
		assert.Equal(t, retries, records[0].Queue)
		assert.Equal(t, "1", string(records[0].Body))
	}, only5)
}

// sendInnerBatch sends numbers as Java's batch send does, with an id in the header.
func (c *cluster) sendInnerBatch(q rocketmq.Queue, from, to int) {
	c.t.Helper()
	send := protocol.Send{Group: "sender", Queue: q, BornAt: time.Now(), Batch: true}
	send.Properties = protocol.AppendProperty(nil, protocol.PropUniqueKey, c.name("batch"))
	for _, body := range numberTexts(from, to) {
		properties := protocol.AppendProperty(nil, protocol.PropUniqueKey, "id-"+body)
		properties = protocol.AppendProperty(properties, protocol.PropTags, "tag")
		for _, n := range []int{22 + len(body) + len(properties), 0, 0, 0, len(body)} {
			send.Body = binary.BigEndian.AppendUint32(send.Body, uint32(n))
		}
		send.Body = append(binary.BigEndian.AppendUint16(append(send.Body, body...), uint16(len(properties))), properties...)
	}
	answer, err := c.inst.CallMaster(c.ctx, q, send.Command())
	require.NoError(c.t, err)
	require.NotEmpty(c.t, answer.Fields.Get("batchUniqId"), "the broker kept it as one record")
}

func TestInnerBatchesOfABatchQueueTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1, admin.OnBrokers("broker-a"), admin.WithAttribute("queue.type", "BatchCQ"))
		q, group := c.queues(topic)[0], c.name("group")
		for from := 0; from < 1000; from += 50 {
			c.sendInnerBatch(q, from, from+50)
		}
		c.await("the index", func() bool { return c.maxOffsets(topic)[q] == 1000 })
		c.sendNumbers(topic, 1000, 1200, nil)

		var log deliveryLog
		c.runHandler(group, topic, consumer.All(), failingSome(&log))
		c.awaitBodies(&log, allButTwo(1200))
		c.awaitDeadLetters(group, "2")
		c.awaitDrained(group, topic)
		for _, d := range log.all() {
			if d.Retries == 0 && d.Offset < 1000 {
				require.Equal(t, "id-"+strconv.FormatInt(d.Offset, 10), d.ID)
			}
		}

		var resumed deliveryLog
		other := c.name("group")
		require.NoError(t, c.admin.CreateGroup(c.ctx, other))
		_, err := c.inst.CallMaster(c.ctx, q, protocol.UpdateOffsetRequest(other, q, 975))
		require.NoError(t, err)
		c.runHandler(other, topic, consumer.All(), resumed.handle)
		c.awaitBodies(&resumed, numberTexts(975, 1200))

		var tagged deliveryLog
		c.runHandler(c.name("group"), topic, consumer.Tags("tag"), tagged.handle)
		c.awaitBodies(&tagged, numberTexts(0, 1000))

		selective := c.newPushOn(c.newClient(), c.name("group"))
		require.NoError(t, selective.Subscribe(topic, consumer.SQL("TAGS = 'tag'"), tagged.handle))
		require.ErrorIs(t, selective.Start(c.ctx), rocketmq.ErrUnsupported)
		c.requireNoPop(topic, "batch-queue")
	}, only5, onlyReal)
}

func TestCompactionTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, onRestlessBroker, admin.WithCompaction()), c.name("group")
		keyed := func(n int, m *rocketmq.Message) { m.Keys = []string{strconv.Itoa(n)} }
		var pushed, popped deliveryLog
		c.sendNumbers(topic, 0, 300, keyed)
		c.runHandler(group, topic, consumer.All(), failingSome(&pushed))
		c.runPop(c.name("group"), topic, consumer.All(), failingSome(&popped))
		c.awaitBodies(&pushed, allButTwo(300))
		c.awaitDrained(group, topic)
		c.sendNumbers(topic, 300, 400, keyed)
		c.awaitBodies(&pushed, allButTwo(400))
		c.awaitBodies(&popped, allButTwo(400))
		c.awaitDrained(group, topic)
		assert.Empty(t, c.backgroundErrors())
	}, only5)
}

// The first record of a compaction log claims the log offset of the broker's very first message.
func TestCompactionTopicRetriesTheMessageThatFailed(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.WithCompaction()), c.name("group")
		c.sendNumbers(topic, 1, 4, func(n int, m *rocketmq.Message) { m.Keys, m.ShardingKey = []string{strconv.Itoa(n)}, "in order" })
		var log deliveryLog
		c.runHandler(group, topic, consumer.All(), failingSome(&log))
		c.awaitBodies(&log, []string{"1", "3"})
		c.awaitDeadLetters(group, "2")

		filtered := c.newPushOn(c.newClient(), c.name("group"))
		require.NoError(t, filtered.Subscribe(topic, consumer.SQL("n > 1"), log.handle))
		require.ErrorIs(t, filtered.Start(c.ctx), rocketmq.ErrUnsupported)
	}, only5)
}

func TestCompactedQueueIsReadAcrossItsGaps(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const messages, padding = 2000, 2000
		topic := c.newTopic(1, admin.WithCompaction())
		// Every fifth message has a key of its own. Of the others, only the last must survive.
		kept := []string{strconv.Itoa(messages - 1)}
		c.sendNumbers(topic, 0, messages, func(n int, m *rocketmq.Message) {
			if m.Keys, m.Properties = []string{"shared"}, map[string]string{"padding": strings.Repeat("x", padding)}; n%5 == 0 {
				m.Keys, kept = []string{strconv.Itoa(n)}, append(kept, strconv.Itoa(n))
			}
			m.ShardingKey = "in order"
		})
		c.await("a reader to meet gaps", func() bool {
			var log deliveryLog
			group := c.name("group")
			pc := c.runHandler(group, topic, consumer.All(), log.handle)
			c.awaitDrained(group, topic)
			require.NoError(t, pc.Shutdown(c.ctx))
			require.Subset(t, log.bodies(), kept)
			seen := make(map[int64]bool)
			for _, d := range log.all() {
				require.False(t, seen[d.Offset], "offset %d came twice", d.Offset)
				seen[d.Offset] = true
			}
			return log.len() < messages
		})
	}, only5, onlyReal, privateWith(func(config *realcluster.Config) {
		config.Brokers = 1
		config.Settings = map[string]string{"compactionMappedFileSize": "920000", "compactionCqMappedFileSize": "92000", "compactionScheduleInternal": "2000"}
	}))
}

func TestConsumersRideOutAGracefulBrokerStop(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const messages = 2000
		topic, group := c.newTopic(2), c.name("group")
		c.sendNumbers(topic, 0, messages, nil)
		var pushed, ordered, popped deliveryLog
		pace := consumer.WithRateLimit(200)
		c.runHandler(group, topic, consumer.All(), pushed.handle, pace)
		c.runHandler(c.name("group"), topic, consumer.All(), ordered.handle, pace, consumer.WithOrder(consumer.ByQueue))
		c.runPop(c.name("group"), topic, consumer.All(), popped.handle, pace, consumer.WithLease(time.Minute))
		c.await("some deliveries", func() bool { return min(pushed.len(), ordered.len(), popped.len()) > 50 })
		stopped := time.Now()
		c.restart(c.broker(0))
		brief := time.Since(stopped) < 30*time.Second
		c.sendNumbers(topic, messages, messages+100, nil)
		for _, log := range []*deliveryLog{&pushed, &ordered, &popped} {
			c.awaitEachAtLeastOnce(log, numberTexts(0, messages+100))
		}
		c.awaitDrained(group, topic)
		// A lock or a lease can lapse while the broker is away, so the other two may see repeats.
		if brief {
			assert.Equal(t, messages+100, pushed.len())
		}
	}, only5, privateWith(func(config *realcluster.Config) {
		// For that long a stopping broker answers GO_AWAY.
		config.Settings = map[string]string{"enableShutdownGracefully": "true", "shutdownWaitTimeSeconds": "3"}
	}))
}
