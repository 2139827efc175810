package consumer

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestGroupThatStoppedAtZeroIsNotNew(t *testing.T) {
	simulateBoth(t, 2, func(t *testing.T, w *world) {
		handler, seen := recording()
		require.NoError(t, w.consume(handler, WithStart(FromLast)).Shutdown(t.Context()))
		w.fill(queue0, 3)
		w.consume(handler, WithStart(FromLast))
		pass(time.Second)
		assert.Equal(t, offsetRange(0, 3), sortedOffsets(seen.all()))
	})
}

func TestQueueAddedLaterIsReadFromItsStart(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.Brokers()[0].SetOnDisk(true) // so that 4.9 does not answer 0 by itself
		w.fill(queue0, 5)
		handler, seen := recording()
		first := w.consume(handler, WithStart(FromLast))
		w.CreateTopic(testTopic, 2)
		w.fill(w.Queues(testTopic)[1], 3)
		w.awaitDrained(35 * time.Second)
		assert.Equal(t, 3, seen.len(), "while the group runs")

		require.NoError(t, first.Shutdown(t.Context()))
		w.CreateTopic(testTopic, 3)
		w.fill(w.Queues(testTopic)[2], 4)
		w.consume(handler, WithStart(FromLast))
		w.awaitDrained(2 * time.Second)
		assert.Equal(t, 7, seen.len(), "while it is stopped")
	})
}

func TestTopicThatDoesNotExistYet(t *testing.T) {
	simulateBoth(t, 0, func(t *testing.T, w *world) {
		handler, seen := recording()
		w.consume(handler, WithStart(FromLast))
		pass(time.Minute)
		assert.True(t, w.reported(rocketmq.ErrTopicNotFound))
		w.CreateTopic(testTopic, 1)
		w.fill(queue0, 3)
		w.awaitDrained(3 * time.Second)
		assert.Equal(t, 3, seen.len())
	})
}

func TestFailedOffsetQueryIsNotTakenForNoOffset(t *testing.T) {
	for name, fault := range map[string]*broker.Fault{"timeout": {Drop: true}, "error": {Code: rocketmq.CodeSystemError}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				w.fill(queue0, 1010)
				w.Commit(testGroup, queue0, 1000)
				failUntil := time.Now().Add(20 * time.Second)
				w.Intercept(func(r broker.Request) *broker.Fault {
					if r.Code == protocol.ReqUpdateOffset && r.Topic() == testTopic {
						assert.Equal(t, "1010", r.Fields.Get("commitOffset"))
					}
					if r.Code == protocol.ReqQueryOffset && time.Now().Before(failUntil) {
						return fault
					}
					return nil
				})
				handler, seen := recording()
				w.consume(handler, WithStart(FromLast))
				w.awaitDrained(time.Minute)
				assert.Equal(t, offsetRange(1000, 1010), sortedOffsets(seen.all()))
			})
		})
	}
}

func TestLifeCycleErrors(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		shared, ctx := w.client(), t.Context()
		handler, _ := recording()
		newConsumer := func() *DefaultPushConsumer {
			c, err := NewPush(shared, testGroup)
			require.NoError(t, err)
			require.NoError(t, c.Subscribe(testTopic, All(), handler))
			return c
		}
		first, second := newConsumer(), newConsumer()
		_, err := first.Lag(ctx)
		require.ErrorIs(t, err, ErrNotStarted)
		require.NoError(t, first.Start(ctx))
		require.ErrorIs(t, first.Start(ctx), ErrAlreadyStarted)
		require.ErrorIs(t, second.Start(ctx), ErrGroupInUse)
		require.NoError(t, first.Shutdown(ctx))
		require.NoError(t, first.Shutdown(ctx))
		assert.Empty(t, w.Brokers()[0].Members(testGroup))
		require.ErrorIs(t, first.Start(ctx), rocketmq.ErrClosed)

		ran := make(chan error)
		go func() { ran <- second.Run(ctx) }()
		pass(time.Second)
		shared.Close()
		require.ErrorIs(t, <-ran, rocketmq.ErrClosed)
		_, err = NewPush(shared, testGroup)
		require.ErrorIs(t, err, rocketmq.ErrClosed)
	})
}

func TestStartContextBoundsOnlyTheStart(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		handler, seen := recording()
		c := w.push()
		require.NoError(t, c.Subscribe(testTopic, All(), handler))

		w.NameServer(0).StopReading()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, c.Start(ctx), context.DeadlineExceeded)

		w.NameServer(0).ResumeReading()
		ctx, cancel = context.WithCancel(t.Context())
		require.NoError(t, c.Start(ctx))
		cancel()
		w.fill(queue0, 1)
		pass(time.Second)
		assert.Equal(t, 1, seen.len())
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		shared := w.client()
		handler, _ := recording()
		refused := func(what string, err error) {
			t.Helper()
			var invalid *rocketmq.InvalidError
			if assert.ErrorAs(t, err, &invalid, what) {
				assert.Equal(t, what, invalid.What)
			}
		}
		for _, option := range []Option{
			WithConcurrency(0), WithMaxRetries(-1), WithAckDeadline(0), WithDrainTimeout(-1), WithBatch(0, 0), WithBatch(1, -1),
			WithFlowControl(FlowControl{QueueSpan: -1}), WithOrder(ByQueue | ByKey), WithStart(nil), WithStart(FromOffset(1)),
			WithRateLimit(0), WithMiddleware(nil), WithAllocation(nil), WithOffsetStore(nil), WithManualCommit(),
		} {
			_, err := NewPush(shared, testGroup, option)
			refused(option.name, err)
		}
		for _, group := range []string{"", "two words", "订单"} {
			_, err := NewPush(shared, group)
			refused("group", err)
		}
		_, err := NewPush(nil, testGroup)
		refused("client", err)

		c := w.push()
		refused("handler", c.Subscribe(testTopic, All(), nil))
		refused("handler", c.SubscribeBatch(testTopic, All(), nil))
		refused("handler", c.SubscribeManual(testTopic, All(), nil))
		refused("topic", c.Subscribe("a.b", All(), handler))
		refused("filter", c.Subscribe(testTopic, Tags(" "), handler))
		refused("filter", c.Subscribe(testTopic, SQL(""), handler))
		require.NoError(t, c.Subscribe(testTopic, All(), handler))
		refused("topic", c.Subscribe(testTopic, All(), handler))
	})
}

// A real broker confirms both of two first commits that race, and keeps one.
func TestFirstCommitAtABrokerGoesAlone(t *testing.T) {
	simulate(t, 8, func(t *testing.T, w *world) {
		var arrivals journal[time.Time]
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code != protocol.ReqUpdateOffset || r.Topic() != testTopic {
				return nil
			}
			arrivals.add(time.Now())
			return &broker.Fault{Delay: time.Second}
		})
		handler, _ := recording()
		w.consume(handler, WithStart(FromLast))
		at := arrivals.all()
		require.GreaterOrEqual(t, len(at), 8)
		assert.Equal(t, time.Second, at[1].Sub(at[0]))
		assert.Equal(t, at[1], at[7], "the others go together")
	})
}

func TestSlowSecondMemberDoesNotPlaceTheGroupAgain(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		handler, _ := recording()
		var first sync.Once
		w.Intercept(func(r broker.Request) (fault *broker.Fault) {
			if r.Code == protocol.ReqMaxOffset {
				first.Do(func() { fault = &broker.Fault{Delay: time.Second} })
			}
			return fault
		})
		slow := w.push(WithStart(FromLast))
		require.NoError(t, slow.Subscribe(testTopic, All(), handler))
		slow.Pause()
		started := make(chan error, 1)
		go func() { started <- slow.Start(t.Context()) }()
		pass(100 * time.Millisecond)
		require.NoError(t, w.consume(handler, WithStart(FromLast)).Shutdown(t.Context()))
		w.fill(queue0, 5)
		require.NoError(t, <-started)
		assert.Zero(t, w.committed(queue0))
	})
}

func TestErrorWhilePlacingAGroupFailsTheStart(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5)
		located := w.countRequests(protocol.ReqMaxOffset)
		heal := w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqQueryOffset && located.Load() > 0 {
				return &broker.Fault{Code: rocketmq.CodeBusy}
			}
			return nil
		})
		handler, seen := recording()
		c := w.push(WithStart(FromLast))
		require.NoError(t, c.Subscribe(testTopic, All(), handler))
		require.Error(t, c.Start(t.Context()))
		heal()
		require.NoError(t, c.Start(t.Context()))
		pass(time.Second)
		assert.Zero(t, seen.len())
	})
}
