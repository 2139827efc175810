package e2e

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/producer"
)

// steadySender sends a bounded number of messages until it is stopped.
type steadySender struct {
	stop func()

	mu       sync.Mutex
	results  []producer.Result
	failures []error
}

func (c *cluster) sendSteadily(p *producer.Producer, message func(i int) *rocketmq.Message) *steadySender {
	ctx, cancel := context.WithCancel(c.ctx)
	var sending sync.WaitGroup
	s := &steadySender{stop: func() {
		cancel()
		sending.Wait()
	}}
	c.t.Cleanup(s.stop)
	sending.Go(func() {
		for i := 0; i < 100_000 && (i%5 > 0 || instance.Sleep(ctx, 20*time.Millisecond)); i++ {
			assert.NoError(c.t, p.SendAsync(c.ctx, message(i), func(result producer.Result, err error) {
				s.mu.Lock()
				defer s.mu.Unlock()
				if err == nil {
					s.results = append(s.results, result)
				} else {
					s.failures = append(s.failures, err)
				}
			}))
		}
	})
	return s
}

// awaitStoredOn waits until the broker has stored a few more of the sender's messages.
func (c *cluster) awaitStoredOn(s *steadySender, broker string) {
	c.t.Helper()
	count := func() (n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, result := range s.results {
			if result.Queue.Broker == broker {
				n++
			}
		}
		return n
	}
	enough := count() + 30
	c.await("messages on "+broker, func() bool { return count() >= enough })
}

func TestProducerRidesOutBrokerOutages(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const keys = 16
		keylessTopic, keyedTopic, cl := c.newTopic(2), c.newTopic(2), c.newClient()
		p, err := producer.New(cl, producer.WithAttemptTimeout(requestTimeout), producer.WithSendTimeout(scenarioLimit))
		require.NoError(t, err)
		hasty, err := producer.New(cl, producer.WithSendTimeout(time.Second))
		require.NoError(t, err)
		queues, err := p.Queues(c.ctx, keyedTopic)
		require.NoError(t, err)
		_, err = hasty.Queues(c.ctx, keyedTopic) // from the client's cache, and before the outage
		require.NoError(t, err)
		onB := &rocketmq.Message{Topic: keyedTopic, ShardingKey: "b", Body: []byte("b 0 ")}
		require.Equal(t, "broker-b", queues[producer.JavaHash(*onB, queues)].Broker)

		keyless := c.sendSteadily(p, func(int) *rocketmq.Message { return &rocketmq.Message{Topic: keylessTopic, Body: []byte("x")} })
		keyed := c.sendSteadily(p, func(i int) *rocketmq.Message { return numberedMessage(keyedTopic, i, keys) })
		c.awaitStoredOn(keyless, "broker-b")
		c.awaitStoredOn(keyed, "broker-b")

		c.broker(1).Kill()
		own, _ := instance.Of((*instance.Handle)(cl))
		c.await("the route to lose the broker", func() bool { return len(own.CachedRoute(keyedTopic).Writable) == 2 })
		c.awaitStoredOn(keyless, "broker-a")
		c.awaitStoredOn(keyed, "broker-a")
		_, err = hasty.Send(c.ctx, onB)
		require.ErrorIs(t, err, context.DeadlineExceeded, "a keyed send fails rather than moves")

		c.restart(c.broker(1))
		c.awaitStoredOn(keyless, "broker-b")
		c.awaitStoredOn(keyed, "broker-b")

		// This time a broker shuts down in good order.
		c.restart(c.broker(0))
		c.awaitStoredOn(keyless, "broker-a")
		c.awaitStoredOn(keyed, "broker-a")

		keyless.stop()
		keyed.stop()
		require.NoError(t, p.Shutdown(c.ctx))
		assert.Empty(t, keyless.failures)
		assert.Empty(t, keyed.failures)
		c.awaitStored(keylessTopic, resultIDs(keyless.results)...)
		c.requireCallOrder(c.awaitStored(keyedTopic, resultIDs(keyed.results)...))
	}, private)
}

func TestProducerLetsGoOfABrokerThatGaveUpTheTopic(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, cl := c.newTopic(2), c.newClient()
		p := c.patientProducer(cl)
		_, err := p.Send(c.ctx, numberedMessage(topic, 0, 1))
		require.NoError(t, err)

		own, _ := instance.Of((*instance.Handle)(cl))
		c.await("the producer to drop broker-b", func() bool {
			// A registration that was under way can bring broker-b's route back, so this may be needed twice.
			if len(c.queues(topic)) > 2 {
				require.NoError(t, c.admin.DeleteTopic(c.ctx, topic))
				require.NoError(t, c.admin.CreateTopic(c.ctx, topic, admin.WithQueues(2), admin.OnBrokers("broker-a")))
				_, err = own.RefreshRoute(c.ctx, topic)
				require.NoError(t, err)
			}
			queues, err := p.Queues(c.ctx, topic)
			return err == nil && len(queues) == 2
		})
		for _, result := range c.sendAllAsync(p, 8, func(i int) *rocketmq.Message { return numberedMessage(topic, i, 8) }) {
			assert.Equal(t, "broker-a", result.Queue.Broker)
		}
	})
}
