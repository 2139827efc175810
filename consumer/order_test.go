package consumer

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestOrderedRetriesInPlaceWithoutLimit(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2)
		var seen journal[string]
		w.consume(func(_ context.Context, d *Delivery) error {
			if seen.add(fmt.Sprint(d.Offset, "/", d.Retries)); d.Offset == 0 && d.Retries < 40 {
				return errHandler
			}
			return nil
		}, WithOrder(ByQueue))
		pass(2500 * time.Millisecond)
		assert.Equal(t, []string{"0/0", "0/1", "0/2"}, seen.all())
		pass(30 * time.Second)
		assert.EqualValues(t, 0, w.committed(queue0))
		w.awaitDrained(15 * time.Second)
		assert.Equal(t, []string{"0/40", "1/0"}, seen.all()[40:])
		assert.Empty(t, w.deadLetters())
	})
}

func TestOrderedDeadLettersOnlyWithMaxRetries(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2)
		var seen journal[*Delivery]
		w.consume(func(_ context.Context, d *Delivery) error {
			if seen.add(d); d.Offset == 0 {
				return errHandler
			}
			assert.Equal(t, []string{"0"}, w.deadLetters(), "the next waits until the dead letter is stored")
			return nil
		}, WithOrder(ByKey), WithMaxRetries(2))
		w.awaitDrained(5 * time.Second)
		assert.Equal(t, []int64{0, 0, 0, 1}, offsetsOf(seen.all()))
	})
}

func TestOrderedFailuresLeaveNothingCounted(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2000)
		c := w.consume(func(_ context.Context, d *Delivery) error {
			if d.Retries == 0 {
				return RetryAfter(time.Millisecond, errHandler)
			}
			return nil
		}, WithOrder(ByQueue))
		w.awaitDrained(10 * time.Second)
		e := c.member.engine
		e.change(func() {
			assert.Zero(t, e.bytes)
			for q := range e.queues {
				assert.Zero(t, q.unfinished+q.open+q.chunks.Len())
			}
		})
	})
}

func TestOrderedBatchRetriesItsRestBeforeAnythingNewer(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 8)
		var batches journal[[]int64]
		w.consumeBatches(func(_ context.Context, ds []*Delivery) error {
			if batches.add(offsetsOf(ds)); ds[0].Offset == 0 {
				return AckThrough(1, errHandler)
			}
			return nil
		}, WithOrder(ByQueue), WithBatch(4, 0))
		w.awaitDrained(5 * time.Second)
		assert.Equal(t, [][]int64{{0, 1, 2, 3}, {2, 3, 4, 5}, {6, 7}}, batches.all())
	})
}

func TestOrderedManualHasOneDeliveryOpenPerKey(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		for _, key := range []string{"a", "a", "b", "", "", "b"} {
			w.fill(queue0, 1, protocol.PropShardingKey, key)
		}
		c, held := w.hold(WithOrder(ByKey))
		pass(time.Hour)
		require.Equal(t, []int64{0, 2, 3}, sortedOffsets(held.all()))
		assert.True(t, w.reported(ErrAckDeadline), "an overdue delivery is reported and waited for")

		require.NoError(t, byOffset(held.all())[1].Ack())
		pass(time.Second)
		require.Equal(t, []int64{0, 2, 3, 5}, sortedOffsets(held.all()))
		for range 2 {
			ackAll(t, held.all())
			pass(time.Second)
		}
		w.awaitDrained(2 * time.Second)
		c.member.engine.change(func() {
			for q := range c.member.engine.queues {
				assert.LessOrEqual(t, len(q.lanes), 1, "a key's lane ends with its last message")
			}
		})
	})
}

func TestByKeyRunsKeysSideBySide(t *testing.T) {
	for order, limit := range map[Order]time.Duration{ByQueue: 5100 * time.Millisecond, ByKey: 500 * time.Millisecond} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			simulate(t, 8, func(t *testing.T, w *world) {
				queues := w.Queues(testTopic)
				for n := range 4000 {
					w.fill(queues[n%8], 1, protocol.PropShardingKey, fmt.Sprint(n%200))
				}
				handler, seen := slowly(10 * time.Millisecond)
				start := time.Now()
				w.consume(handler, WithOrder(order))
				w.await(limit, "all messages", func() bool { return seen.len() == 4000 })
				assert.Greater(t, time.Since(start), limit/2)
				last := map[string]int64{}
				for _, d := range seen.all() {
					require.GreaterOrEqual(t, d.Offset, last[d.ShardingKey()])
					last[d.ShardingKey()] = d.Offset + 1
				}
				pass(time.Second)
			})
		})
	}
}

func TestByKeyFillsItsGapsBeforeHandingOver(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 4, protocol.PropShardingKey, "busy")
		w.fill(queue0, 1, protocol.PropShardingKey, "other")
		w.fill(queue0, 4, protocol.PropShardingKey, "busy")
		handler, seen := slowly(time.Second)
		c := w.consume(handler, WithOrder(ByKey))
		pass(1500 * time.Millisecond)
		require.NoError(t, c.Shutdown(t.Context()))
		assert.Equal(t, offsetRange(0, 5), sortedOffsets(seen.all()))
		assert.EqualValues(t, 5, w.committed(queue0))
	})
}

func TestOrderedShutdownCommitsThenUnlocks(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 100)
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqUpdateOffset && r.Topic() == testTopic {
				assert.NotEmpty(t, w.Brokers()[0].Locks(testGroup)[queue0], "no commit follows the unlock")
			}
			return nil
		})
		handler, seen := slowly(100 * time.Millisecond)
		first := w.consume(handler, WithOrder(ByQueue))
		pass(1050 * time.Millisecond)
		require.NoError(t, first.Shutdown(t.Context()))
		w.consume(handler, WithOrder(ByQueue))
		w.awaitDrained(10 * time.Second)
		assert.Equal(t, offsetRange(0, 100), offsetsOf(seen.all()))
	})
}

func TestOrderedQueueTakenAwayDuringRetriesGoesQuiet(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2)
		var seen journal[*Delivery]
		c := w.consume(func(_ context.Context, d *Delivery) error { seen.add(d); return errHandler }, WithOrder(ByQueue))
		pass(1500 * time.Millisecond)
		w.Brokers()[0].SetPerm(testTopic, protocol.PermWrite)
		w.await(40*time.Second, "the queue to be let go", func() bool { return w.Brokers()[0].Locks(testGroup)[queue0] == "" })
		pass(time.Second)
		attempts, troubles := seen.len(), w.troubles.len()
		pass(time.Hour)
		assert.Equal(t, attempts, seen.len())
		assert.Equal(t, troubles, w.troubles.len())
		require.NoError(t, c.Shutdown(t.Context()))
	})
}

func TestOrderedStopsWithoutAFreshLock(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 500)
		var lost journal[rocketmq.Queue]
		handler, seen := slowly(time.Second)
		w.consume(handler, WithOrder(ByQueue), WithQueueHooks(QueueHooks{Lost: func(_ context.Context, q rocketmq.Queue) { lost.add(q) }}))
		pass(time.Millisecond)
		allow := w.refuse(protocol.ReqLock)
		pass(2 * time.Minute)
		assert.InDelta(t, 30, seen.len(), 1)
		assert.Contains(t, lost.all(), queue0)
		assert.True(t, w.reported(ErrRevoked))
		allow()
		w.awaitDrained(10 * time.Minute)
	})
}

func TestOrderedSuccessorWaitsOutTheLockOfAHandlerThatStillRuns(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		first, _ := w.hold(WithOrder(ByQueue))
		pass(time.Second)
		require.ErrorIs(t, first.Shutdown(t.Context()), ErrNotDrained)
		_, held := w.hold(WithOrder(ByQueue))
		pass(30 * time.Second)
		assert.Zero(t, held.len())
		pass(31 * time.Second)
		assert.Equal(t, 1, held.len())
	})
}

func TestOrderedResetWaitsForTheRunningHandler(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2)
		handler, seen := slowly(5 * time.Second)
		c := w.consume(handler, WithOrder(ByQueue))
		pass(time.Second)
		require.NoError(t, c.member.ownersOf(testTopic)[0].moveTo(t.Context(), 1, true))
		pass(3 * time.Second)
		assert.Equal(t, 1, seen.len())
		w.awaitDrained(10 * time.Second)
		assert.Equal(t, []int64{0, 1}, offsetsOf(seen.all()))
	})
}

func TestByKeyWithMoreGapsThanTimeStillUnlocks(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 900, protocol.PropShardingKey, "busy")
		w.fill(queue0, 1, protocol.PropShardingKey, "other")
		handler, seen := slowly(30 * time.Millisecond)
		c := w.consume(handler, WithOrder(ByKey))
		pass(time.Second)
		require.NoError(t, c.Shutdown(t.Context()))
		assert.Empty(t, w.Brokers()[0].Locks(testGroup)[queue0])
		assert.EqualValues(t, seen.len()-1, w.committed(queue0), "all that the busy key has finished")
	})
}

func TestOrderedHandOverWaitsForARevokedHandler(t *testing.T) {
	for handling, want := range map[time.Duration]error{5 * time.Second: nil, 30 * time.Second: ErrNotDrained} {
		t.Run(handling.String(), func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				w.fill(queue0, 2)
				var returned atomic.Bool
				c := w.consume(func(context.Context, *Delivery) error {
					time.Sleep(handling)
					returned.Store(true)
					return nil
				}, WithOrder(ByQueue))
				pass(time.Second)
				require.NoError(t, c.member.ownersOf(testTopic)[0].moveTo(t.Context(), 1, true))
				w.Intercept(func(r broker.Request) *broker.Fault {
					if r.Code == protocol.ReqUnlock && bytes.Contains(r.Body, []byte(testTopic)) {
						assert.True(t, returned.Load(), "the queue is unlocked while its handler runs")
					}
					return nil
				})
				require.ErrorIs(t, c.Shutdown(t.Context()), want)
				assert.Equal(t, want != nil, w.Brokers()[0].Locks(testGroup)[queue0] != "")
				pass(handling)
			})
		})
	}
}

func TestOrderedQueueWithALostLockIsNotUnlockedUnderItsHandler(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		handler, _ := slowly(time.Minute)
		c := w.consume(handler, WithOrder(ByQueue))
		pass(time.Second)
		w.refuse(protocol.ReqLock)
		pass(lockTrust + time.Second)
		require.ErrorIs(t, c.Shutdown(t.Context()), ErrNotDrained)
		assert.NotEmpty(t, w.Brokers()[0].Locks(testGroup)[queue0])
		pass(time.Minute)
	})
}
