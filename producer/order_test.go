package producer_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
)

// routeRefresh is longer than the client takes to see any change of route.
const routeRefresh = time.Minute

func (w *world) requireQueues(p *producer.Producer, topic string, want []rocketmq.Queue) {
	w.t.Helper()
	time.Sleep(routeRefresh)
	queues, err := p.Queues(w.t.Context(), topic)
	require.NoError(w.t, err)
	require.Equal(w.t, want, queues)
}

func TestKeysStayWhileTheirBrokerIsDown(t *testing.T) {
	for name, config := range map[string]broker.Config{"alone": {}, "with a replica": {Replicas: []string{"broker-a"}}} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, config, func(t *testing.T, w *world) {
				p, queues := w.warmProducer(), w.Queues(topic)
				w.Broker("broker-a").Stop()
				time.Sleep(time.Hour)
				w.requireQueues(p, topic, queues)

				_, err := p.Send(t.Context(), keyed(keyOnA, "fails"))
				require.ErrorIs(t, err, context.DeadlineExceeded)
				result, err := p.Send(t.Context(), keyed(keyOnB, "stays"))
				require.NoError(t, err)
				assert.Equal(t, queues[2], result.Queue)

				require.NoError(t, w.Broker("broker-a").Start())
				result, err = p.Send(t.Context(), keyed(keyOnA, "back"))
				require.NoError(t, err)
				assert.Equal(t, queues[0], result.Queue)
				assert.Equal(t, []string{"back", "stays"}, w.bodies())
			})
		})
	}
}

func TestKeysFollowRealChanges(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.warmProducer()
		w.CreateTopic(topic, 3)
		queues := w.Queues(topic)
		w.requireQueues(p, topic, queues)

		w.Broker("broker-b").SetPerm(topic, protocol.PermRead)
		w.requireQueues(p, topic, queues[:3])
		assert.Equal(t, map[string]int{"broker-a": 6}, w.brokersOf(p, 6))

		w.Broker("broker-a").SetPerm(topic, protocol.PermRead)
		time.Sleep(routeRefresh)
		_, err := p.Send(t.Context(), keyed(keyOnA, "x"))
		assert.ErrorIs(t, err, rocketmq.ErrNoBroker)
	})
}

func TestQueueThatIsTakenAwayFailsItsMessages(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.warmProducer()
		w.Broker("broker-b").SetQueues(topic, 1, 1)
		_, err := p.Send(t.Context(), keyed("c", "for the fourth queue"))
		require.ErrorIs(t, err, rocketmq.ErrNoBroker)
		assert.NotErrorIs(t, err, rocketmq.ErrOutcomeUnknown)
		_, err = p.Send(t.Context(), keyed("c", "for its new queue"))
		assert.NoError(t, err)
	})
}

func TestKeysStayWhileATopicIsBeingCreated(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.producer()
		before, err := p.Queues(t.Context(), "new")
		require.NoError(t, err)
		require.Len(t, before, 8)
		for _, q := range []rocketmq.Queue{before[0], before[7]} {
			_, err = p.Send(t.Context(), &rocketmq.Message{Topic: "new", Body: []byte("x")}, producer.ToQueue(q))
			require.NoError(t, err)
			w.requireQueues(p, "new", before)
		}
		assert.Equal(t, before, w.Queues("new"))
	})
}

func TestFinalFailureFailsOnlyThatKeysSuccessors(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.warmProducer(producer.WithRetries(0))
		w.failNextSend(broker.Fault{Delay: time.Second, Cut: true})
		var outcomes journal[outcome]
		w.sendAsync(p, &outcomes, keyed(keyOnA, "first"), keyed(otherKeyOnA, "other 1"), keyed(keyOnA, "second"), keyed(otherKeyOnA, "other 2"))
		w.flush(p)
		errs := errorsByBody(&outcomes)
		assert.ErrorIs(t, errs["first"], rocketmq.ErrOutcomeUnknown)
		assert.ErrorIs(t, errs["second"], producer.ErrPredecessorFailed)
		assert.NotErrorIs(t, errs["second"], rocketmq.ErrOutcomeUnknown)

		w.sendAsync(p, &outcomes, keyed(keyOnA, "afresh"))
		w.flush(p)
		assert.Equal(t, []string{"other 1", "other 2", "afresh"}, w.bodies())
	})
}

func TestFailureStopsItsKeyInTheRestOfASendBatch(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.warmProducer(producer.WithBuffer(2, 1<<20))
		w.failNextSend(broker.Fault{Code: rocketmq.CodeNoPermission})
		msgs, _ := numbered(keyOnA, 10)
		_, err := p.SendBatch(t.Context(), msgs)
		var failed *producer.BatchError
		require.ErrorAs(t, err, &failed)
		assert.ErrorIs(t, failed.Errors[9], producer.ErrPredecessorFailed)
		assert.Empty(t, w.records())
	})
}

func TestOrderAndOutcomesHoldUnderRandomFaults(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) { sendThroughFaults(t, w, seed) })
		})
	}
}

func sendThroughFaults(t *testing.T, w *world, seed uint64) {
	faults := []*broker.Fault{
		{Code: rocketmq.CodeBusy}, {Code: rocketmq.CodeGoAway}, {Code: rocketmq.CodeMessageIllegal}, {Cut: true}, {CutAnswer: true},
		{DropAnswer: true}, {Delay: 4 * time.Second}, {Delay: 100 * time.Millisecond},
	}
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(seed, 0))
	roll := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return dice.IntN(n)
	}
	w.onSend(func(broker.Request) *broker.Fault {
		if i := roll(5 * len(faults)); i < len(faults) {
			return faults[i]
		}
		return &broker.Fault{Delay: time.Duration(roll(3)) * time.Millisecond}
	})

	const total = 1000
	p := w.producer(producer.WithBuffer(100, 1<<20), producer.WithCompressionThreshold(500))
	var outcomes journal[outcome]
	for i := range total {
		key := []string{"", "a", "b", "c", "d", "e", "f", "g"}[roll(8)]
		w.sendAsync(p, &outcomes, keyed(key, strconv.Itoa(i)+strings.Repeat(" ", 600*(roll(10)/9))))
	}
	require.NoError(t, p.Shutdown(t.Context()))
	time.Sleep(time.Minute)

	errs, stored, last := errorsByBody(&outcomes), make(map[string]bool), make(map[string]int)
	require.Len(t, errs, total)
	for _, r := range w.records() {
		body, key := string(r.Body), r.ShardingKey()
		if err := errs[body]; err != nil {
			require.ErrorIs(t, err, rocketmq.ErrOutcomeUnknown, "it was stored")
		} else if n, _ := strconv.Atoi(strings.TrimSpace(body)); key != "" && !stored[body] {
			require.GreaterOrEqual(t, n, last[key])
			last[key] = n
		}
		stored[body] = true
	}
	for body, err := range errs {
		require.True(t, err != nil || stored[body], "%s is lost", body)
	}
	stats := p.Stats()
	assert.EqualValues(t, total, stats.Stored+stats.Failed)
	assert.Greater(t, stats.Stored, int64(total/2))
	assert.Zero(t, stats.Buffered+stats.BufferedBytes+stats.InFlight)
}
