package consumer

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// slowly returns a handler that takes d for each message.
func slowly(d time.Duration) (Handler, *journal[*Delivery]) {
	handler, seen := recording()
	return func(ctx context.Context, delivery *Delivery) error {
		defer time.Sleep(d)
		return handler(ctx, delivery)
	}, seen
}

func TestShutdownWaitsForTheHandlerAndCommits(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5)
		handler, seen := slowly(3 * time.Second)
		c := w.consume(handler, WithConcurrency(1))
		pass(time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		require.NoError(t, c.Shutdown(ctx))
		assert.Equal(t, 1, seen.len(), "no new delivery starts")
		assert.EqualValues(t, 1, w.committed(queue0))

		w.consume(handler)
		w.awaitDrained(10 * time.Second)
		assert.Equal(t, offsetRange(0, 5), sortedOffsets(seen.all()))
	})
}

func TestShutdownPastItsDeadlineSaysSoAndCommitsOnlyWhatIsFinished(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5)
		c, held := w.hold()
		pass(time.Second)
		ds := byOffset(held.all())
		time.AfterFunc(time.Second, func() { ackAll(t, []*Delivery{ds[0], ds[1], ds[3]}) })
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		err := c.Shutdown(ctx)
		require.ErrorIs(t, err, ErrNotDrained)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, ds[2].Ack(), ErrRevoked)
		pass(time.Minute)
		assert.EqualValues(t, 2, w.committed(queue0))
	})
}

func TestShutdownReportsACommitThatFails(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.refuse(protocol.ReqUpdateOffset)
		w.fill(queue0, 5)
		handler, _ := recording()
		c := w.consume(handler)
		pass(time.Second)
		var refusal *rocketmq.BrokerError
		require.ErrorAs(t, c.Shutdown(t.Context()), &refusal)
	})
}

func TestShutdownFromAHandlerEnds(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		c, stopped := w.push(), make(chan error)
		require.NoError(t, c.Subscribe(testTopic, All(), func(context.Context, *Delivery) error {
			stopped <- c.Shutdown(context.Background())
			return nil
		}))
		require.NoError(t, c.Start(t.Context()))
		require.ErrorIs(t, <-stopped, ErrNotDrained)
	})
}

func TestMovedQueueIsCommittedAndItsBufferIsNotDelivered(t *testing.T) {
	simulateBoth(t, 2, func(t *testing.T, w *world) {
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 500)
		}
		firstHandler, first := slowly(2 * time.Second)
		w.consume(firstHandler, WithConcurrency(4))
		pass(3 * time.Second)
		secondHandler, second := recording()
		w.consume(secondHandler)
		pass(2 * time.Second)

		require.Greater(t, second.len(), 490)
		moved := second.all()[0].Queue
		pass(time.Minute)
		kept := slices.DeleteFunc(first.all(), func(d *Delivery) bool { return d.Queue != moved })
		assert.NotEmpty(t, kept)
		assert.Equal(t, offsetRange(0, 500), append(sortedOffsets(kept), sortedOffsets(second.all())...))
		assert.Empty(t, w.troubles.all())
	})
}

func TestCrashedMemberIsNotWaitedFor(t *testing.T) {
	simulate(t, 6, func(t *testing.T, w *world) {
		handler, seen := recording()
		doomed := w.consume(handler)
		w.consume(handler)
		w.consume(handler)
		pass(time.Second)
		crash(doomed)
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 1)
		}
		pass(500 * time.Millisecond)
		assert.Equal(t, 6, seen.len())
	})
}

func TestHandOverGoesOnWhereLocksAreRefused(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		w.refuse(protocol.ReqLock, protocol.ReqUnlock)
		handler, _ := recording()
		w.consume(handler)
		w.consume(handler)
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 1)
		}
		w.awaitDrained(2 * time.Second)
		assert.Empty(t, w.troubles.all())
	})
}

func TestSlowCommitIsNeverOvertaken(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		handler, _ := recording()
		c := w.consume(handler)
		pass(5 * time.Second)
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqUpdateOffset && r.Fields.Get("commitOffset") == "1" {
				return &broker.Fault{Delay: 2 * time.Second}
			}
			return nil
		})
		w.fill(queue0, 1)
		pass(time.Second)
		w.fill(queue0, 1)
		pass(100 * time.Millisecond)
		require.NoError(t, c.Shutdown(t.Context()))
		pass(time.Minute)
		assert.EqualValues(t, 2, w.committed(queue0))
	})
}

func TestRevokingHookCanFlush(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 7)
		var events journal[string]
		var held *journal[*Delivery]
		ready := make(chan struct{})
		c, held := w.hold(WithQueueHooks(QueueHooks{
			Assigned: func(_ context.Context, q rocketmq.Queue) {
				if q == queue0 {
					events.add("assigned")
				}
			},
			Revoking: func(_ context.Context, q rocketmq.Queue) {
				if <-ready; q == queue0 {
					events.add("revoking")
					ackAll(t, held.all())
				}
			},
		}))
		close(ready)
		pass(time.Second)
		require.NoError(t, c.Shutdown(t.Context()))
		assert.Equal(t, []string{"assigned", "revoking"}, events.all())
		assert.EqualValues(t, 7, w.committed(queue0))
	})
}

func TestBrokerRestartRepeatsNothingAndResumesWithinASecond(t *testing.T) {
	for name, order := range map[string]Order{"unordered": Unordered, "ordered": ByQueue} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, broker.Config{}, 2, func(t *testing.T, w *world) {
				handler, seen := recording()
				c := w.consume(handler, WithOrder(order))
				pass(time.Second)
				w.fill(queue0, 10)
				pass(time.Millisecond)
				restarted := w.Broker(queue0.Broker)
				restarted.Stop()
				pass(15 * time.Second)
				require.NoError(t, restarted.Start())
				w.fill(queue0, 10)
				pass(time.Second)
				assert.Equal(t, offsetRange(0, 20), sortedOffsets(seen.all()))
				assert.Len(t, restarted.Members(testGroup), 1)
				assert.Equal(t, c.member.instance.ID, restarted.Locks(c.member.lockName())[queue0])
				w.awaitDrained(2 * time.Second)
			})
		})
	}
}

func TestRollingRestartPausesNoQueueForASecond(t *testing.T) {
	for name, order := range map[string]Order{"unordered": Unordered, "ByQueue": ByQueue, "ByKey": ByKey} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, broker.Config{}, 4, func(t *testing.T, w *world) {
				const perQueue = 1500
				w.Intercept(func(broker.Request) *broker.Fault { return &broker.Fault{Delay: 5 * time.Millisecond} })
				last := map[rocketmq.Queue]*atomic.Time{}
				for _, q := range w.Queues(testTopic) {
					for n := range perQueue {
						w.fill(q, 1, protocol.PropShardingKey, fmt.Sprint(n%25))
					}
					last[q] = atomic.NewTime(time.Now())
				}
				var delivered atomic.Int64
				join := func() *DefaultPushConsumer {
					defer pass(time.Second)
					return w.consume(func(_ context.Context, d *Delivery) error {
						assert.Less(t, time.Since(last[d.Queue].Load()), time.Second)
						last[d.Queue].Store(time.Now())
						delivered.Inc()
						time.Sleep(10 * time.Millisecond)
						return nil
					}, WithOrder(order), WithConcurrency(4))
				}
				for _, member := range []*DefaultPushConsumer{join(), join(), join()} {
					require.NoError(t, member.Shutdown(t.Context()))
					join()
				}
				w.awaitDrained(30 * time.Second)
				assert.EqualValues(t, 8*perQueue, delivered.Load())
			})
		})
	}
}

func TestClosingLeavesNoGoroutineOrConnection(t *testing.T) {
	simulateOn(t, broker.Config{}, 2, func(t *testing.T, w *world) {
		w.fill(queue0, 100)
		handler, _ := recording()
		for round := range 100 {
			c, allow := w.push(), func() {}
			require.NoError(t, c.Subscribe(testTopic, All(), handler))
			if round%2 == 1 {
				allow = w.refuse(protocol.ReqHeartbeat)
			}
			assert.Equal(t, round%2 == 1, c.Start(t.Context()) != nil)
			allow()
			if round%4 < 2 {
				require.NoError(t, c.Shutdown(t.Context()))
			}
			before := time.Now()
			crash(c)
			require.Equal(t, before, time.Now(), "Close had no goroutine to give up on")
		}
		pass(0)
		for _, server := range w.Servers() {
			assert.Zero(t, server.Connections())
		}
	})
}

func TestLockIsTakenWhenItsHolderLeavesDuringTheRequest(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 1)
		}
		first, held := w.hold()
		pass(time.Second)
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqLock {
				return &broker.Fault{DelayAnswer: time.Second}
			}
			return nil
		})
		second, _ := w.hold()
		pass(100 * time.Millisecond)
		ackAll(t, held.all())
		require.NoError(t, first.Shutdown(t.Context()))
		pass(5 * time.Second)
		w.requireLockedBy(second)
	})
}

func TestSurvivorTakesTheLocksOfACrashedMember(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		doomed, _ := w.hold()
		survivor, _ := w.hold()
		pass(time.Second)
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqUnlock {
				return &broker.Fault{Delay: 50 * time.Millisecond}
			}
			return nil
		})
		crash(doomed)
		pass(100 * time.Millisecond)
		w.requireLockedBy(survivor)
	})
}

func TestRestartedMemberTakesItsOldLocksWhenTheyLapse(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		doomed, _ := w.hold()
		pass(time.Second)
		crash(doomed)
		pass(10 * time.Second)
		restarted, _ := w.hold()
		pass(lockLife - 8*time.Second)
		w.requireLockedBy(restarted)
	})
}

func (w *world) requireLockedBy(c *DefaultPushConsumer) {
	w.t.Helper()
	for _, q := range w.Queues(testTopic) {
		require.Equal(w.t, c.member.instance.ID, w.Brokers()[0].Locks(c.member.lockName())[q], "%v", q)
	}
}
