package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
)

func (c *cluster) awaitDeadLetters(group string, want ...string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		var bodies []string
		for letter, err := range c.admin.DeadLetters(c.ctx, group) {
			require.NoError(t, err)
			bodies = append(bodies, string(letter.Body))
		}
		assert.ElementsMatch(t, want, bodies)
	})
}

// failingSome logs what it acknowledges. It fails "1" once and dead-letters "2".
func failingSome(log *deliveryLog) consumer.Handler {
	return func(ctx context.Context, d *consumer.Delivery) error {
		switch body := string(d.Body); {
		case body == "1" && d.Retries == 0:
			return consumer.RetryAfter(time.Second, nil)
		case body == "2":
			return consumer.DeadLetter(nil)
		}
		return log.handle(ctx, d)
	}
}

func allButTwo(to int) []string { return append(numberTexts(0, 2), numberTexts(3, to)...) }

func TestProxyPushConsumesEachTypeOfTopic(t *testing.T) {
	for kind, shape := range map[admin.MessageType]func(int, *rocketmq.Message){
		admin.Normal: func(n int, m *rocketmq.Message) { m.Keys = []string{strconv.Itoa(n)} },
		admin.FIFO:   func(n int, m *rocketmq.Message) { m.ShardingKey = strconv.Itoa(n % 5) },
		admin.Delay:  func(_ int, m *rocketmq.Message) { m.DeliverAt = time.Now().Add(2 * time.Second) },
	} {
		t.Run(string(kind), func(t *testing.T) {
			forEachCluster(t, func(t *testing.T, c *cluster) {
				topic, group := c.newTopic(2, admin.WithMessageType(kind)), c.name("group")
				options := []consumer.Option{consumer.WithStart(consumer.FromLast)}
				if kind == admin.FIFO {
					options = append(options, consumer.WithOrder(consumer.ByQueue))
				}
				var log deliveryLog
				pc := c.runHandler(group, topic, consumer.All(), failingSome(&log), options...)
				c.sendNumbers(topic, 0, 50, shape)
				c.awaitBodies(&log, allButTwo(50))
				if kind == admin.FIFO {
					requireKeyOrder(t, &log)
				}
				c.awaitDeadLetters(group, "2")
				c.awaitDrained(group, topic)
				require.NoError(t, pc.Shutdown(c.ctx))
				assert.Empty(t, c.backgroundErrors())
			}, proxied)
		})
	}
}

func TestProxyPushGetsOnlyCommittedTransactions(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.WithMessageType(admin.Transaction)), c.name("group")
		var log deliveryLog
		c.runHandler(group, topic, consumer.All(), failingSome(&log))
		byBody := func(_ context.Context, half *rocketmq.Record) (producer.Verdict, error) {
			if string(half.Body) == "-1" {
				return producer.Rollback, nil
			}
			return producer.Commit, nil
		}
		p := c.patientProducer(c.newDirectClient(), producer.WithGroup(c.name("group")), producer.WithChecker(byBody, topic))
		_, err := p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("-1")}, func(context.Context, producer.Result) error { return errors.New("declined") })
		require.ErrorIs(t, err, producer.ErrRolledBack)
		for _, body := range numberTexts(0, 6) {
			_, err = p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte(body)}, func(context.Context, producer.Result) error { return nil })
			require.NoError(t, err)
		}
		// A broker stores a message twice if its check crosses the commit.
		c.awaitEachAtLeastOnce(&log, allButTwo(6))
		c.awaitDrained(group, topic)
	}, proxied)
}

func TestProxyHandsQueuesOverWithoutRepeats(t *testing.T) {
	for name, order := range map[string]consumer.Order{"concurrent": consumer.Unordered, "ordered": consumer.ByQueue} {
		t.Run(name, func(t *testing.T) {
			forEachCluster(t, func(t *testing.T, c *cluster) {
				const messages = 4000
				topic, group := c.newTopic(2), c.name("group")
				c.sendNumbers(topic, 0, messages, keyedByNumber) // so that every queue has its share
				var log, second deliveryLog
				first := c.runHandler(group, topic, consumer.All(), log.handle, consumer.WithOrder(order), consumer.WithRateLimit(50))
				c.await("some deliveries", func() bool { return log.len() > 10 })
				c.runHandler(group, topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
					_ = second.handle(ctx, d)
					return log.handle(ctx, d)
				}, consumer.WithOrder(order))
				c.await("the second member's share", func() bool { return second.len() > 500 })
				require.NoError(t, first.Shutdown(c.ctx))
				c.awaitDrained(group, topic)
				c.awaitBodies(&log, numberTexts(0, messages))
			}, proxied)
		})
	}
}

// The proxy drops any answer for a connection that is still writing a large one.
func TestProxyLosesNoAnswerInALargeBacklog(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const messages = 20_000
		topic, group := c.newTopic(4), c.name("group")
		body := bytes.Repeat([]byte(rand.Text()), 150)
		c.sendNumbers(topic, 0, messages, func(_ int, m *rocketmq.Message) { m.Body = body })
		var log deliveryLog
		c.runHandler(group, topic, consumer.All(), log.handle)
		c.awaitDrained(group, topic)
		assert.Equal(t, messages, log.len())
		assert.Empty(t, c.backgroundErrors())
	}, proxied)
}

func TestProxyPullPollsSeeksAndCommits(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.OnBrokers("broker-b")), c.name("group")
		before := time.Now()
		c.sendNumbers(topic, 0, 100, nil)
		pc, err := consumer.NewPull(c.newClient(), group, consumer.WithStart(consumer.FromTime(before)))
		require.NoError(t, err)
		require.NoError(t, pc.Subscribe(topic, consumer.All()))
		require.NoError(t, pc.Start(c.ctx))
		readToEnd := func(from int64) {
			for from < 100 {
				polled, err := pc.Poll(c.ctx, 1)
				require.NoError(t, err)
				require.Equal(t, from, polled[0].Offset)
				from++
			}
		}
		readToEnd(0)
		q := c.queues(topic)[0]
		require.NoError(t, pc.Seek(c.ctx, q, consumer.FromOffset(90)))
		readToEnd(90)
		require.NoError(t, pc.Commit(c.ctx))
		offsets, err := pc.Offsets(c.ctx, q)
		require.NoError(t, err)
		assert.Equal(t, consumer.Offsets{Max: 100, Committed: 100}, offsets)
		require.NoError(t, pc.Shutdown(c.ctx))
	}, proxied)
}

func TestProxyCannotServePop(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		c.requireNoPop(topic, "proxy")

		q := c.queues(topic)[0]
		answer, _ := c.inst.CallMaster(c.ctx, q, protocol.AckProbe(group, q))
		require.NotNil(t, answer, "a broker does answer the ack that the proxy drops")
	}, proxied)
}
