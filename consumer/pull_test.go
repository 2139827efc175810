package consumer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// puller returns a pull consumer of testGroup that starts from the first message.
func (w *world) puller(options ...Option) *DefaultPullConsumer {
	c, err := NewPull(w.client(), testGroup, append([]Option{WithStart(FromFirst)}, options...)...)
	require.NoError(w.t, err)
	return c
}

func (w *world) startPuller(options ...Option) *DefaultPullConsumer {
	c := w.puller(options...)
	require.NoError(w.t, c.Subscribe(testTopic, All()))
	require.NoError(w.t, c.Start(w.t.Context()))
	return c
}

// poll lets fetching come to rest, and returns nothing if a second brings nothing.
func (w *world) poll(c *DefaultPullConsumer, limit int) []*Delivery {
	pass(0)
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
	defer cancel()
	ds, err := c.Poll(ctx, limit)
	if err != nil {
		require.ErrorIs(w.t, err, context.DeadlineExceeded)
	}
	return ds
}

func TestPollCommitsOnlyWhatWasMovedPast(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		c := w.startPuller()
		assert.Equal(t, offsetRange(0, 4), offsetsOf(w.poll(c, 4)))
		pass(time.Minute)
		assert.EqualValues(t, 0, w.committed(queue0))
		assert.Equal(t, offsetRange(4, 8), offsetsOf(w.poll(c, 4)))
		require.NoError(t, c.Shutdown(t.Context()))
		assert.EqualValues(t, 4, w.committed(queue0))
	})
}

func TestManualCommitStoresOnlyInCommit(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		c := w.startPuller(WithManualCommit())
		w.poll(c, 3)
		w.poll(c, 3)
		pass(time.Minute)
		assert.EqualValues(t, -1, w.committed(queue0))

		allow := w.refuse(protocol.ReqUpdateOffset)
		require.Error(t, c.Commit(t.Context()))
		allow()
		require.NoError(t, c.Commit(t.Context()))
		assert.EqualValues(t, 6, w.committed(queue0))
		w.poll(c, 3)
		w.poll(c, 3)
		require.NoError(t, c.Shutdown(t.Context()))
		assert.EqualValues(t, 6, w.committed(queue0))
	})
}

func TestCommitDuringAHandOverIsStored(t *testing.T) {
	simulate(t, 80, func(t *testing.T, w *world) {
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 1)
		}
		first := w.startPuller(WithManualCommit())
		require.Len(t, w.poll(first, 100), 80)
		second := w.startPuller(WithManualCommit())
		pass(time.Second)
		require.NoError(t, first.Commit(t.Context()))
		assert.Empty(t, w.poll(second, 100))
		assert.Len(t, second.Assignment(), 40)
		w.awaitDrained(time.Second)
	})
}

func TestNackedPollComesAgainAndHoldsTheCommit(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		c := w.startPuller()
		require.NoError(t, w.poll(c, 3)[1].Nack(RetryAfter(time.Minute, nil)))
		require.NoError(t, c.Commit(t.Context()))
		assert.EqualValues(t, 1, w.committed(queue0))
		pass(time.Minute)
		assert.Equal(t, []int64{1}, offsetsOf(w.poll(c, 3)))
		require.NoError(t, c.Commit(t.Context()))
		assert.EqualValues(t, 3, w.committed(queue0))
	})
}

func TestUnpolledBufferIsBoundedAndDrains(t *testing.T) {
	simulate(t, 3, func(t *testing.T, w *world) {
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 1500)
		}
		c := w.startPuller()
		pass(time.Minute)
		for _, about := range c.member.runningInfo(t.Context(), false).Queues {
			assert.InDelta(t, 1000, about.Messages, 32)
		}
		polled := 0
		for ds := w.poll(c, 100); len(ds) > 0; ds = w.poll(c, 100) {
			polled += len(ds)
		}
		assert.Equal(t, 4500, polled)
		w.awaitDrained(2 * time.Second)
	})
}

func TestEmptyQueuesDelayNoPoll(t *testing.T) {
	simulate(t, 8, func(t *testing.T, w *world) {
		w.fill(w.Queues(testTopic)[5], 3000)
		c, began, next := w.startPuller(), time.Now(), int64(0)
		for d, err := range c.Messages(t.Context()) {
			require.NoError(t, err)
			require.Equal(t, next, d.Offset)
			if next++; next == 3000 {
				break
			}
		}
		assert.Zero(t, time.Since(began), "fake time passes only while everything waits")
	})
}

func TestSeekRevokesWhatWasPolled(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5)
		c := w.startPuller()
		stale := w.poll(c, 2)
		require.NoError(t, c.Seek(t.Context(), queue0, FromOffset(4)))
		require.ErrorIs(t, stale[0].Ack(), ErrRevoked)
		require.NoError(t, c.Commit(t.Context()), "the application's own seek is no surprise")
		assert.EqualValues(t, 4, w.committed(queue0))

		require.ErrorIs(t, c.Seek(t.Context(), queue0, FromOffset(6)), rocketmq.ErrInvalid)
		require.ErrorIs(t, c.Seek(t.Context(), queue0, FromOffset(-1)), rocketmq.ErrInvalid)
		require.ErrorIs(t, c.Seek(t.Context(), rocketmq.Queue{Topic: testTopic, Broker: "broker-a", ID: 1}, FromFirst), ErrNotOwned)
		require.NoError(t, c.Seek(t.Context(), queue0, FromFirst))
		require.NoError(t, c.Shutdown(t.Context()))
		assert.EqualValues(t, 0, w.committed(queue0))
	})
}

func TestSeekInTheAssignedHook(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5)
		var c *DefaultPullConsumer
		c = w.puller(WithQueueHooks(QueueHooks{Assigned: func(ctx context.Context, q rocketmq.Queue) {
			assert.NoError(t, c.Seek(ctx, q, FromOffset(3)))
		}}))
		require.NoError(t, c.Subscribe(testTopic, All()))
		require.NoError(t, c.Start(t.Context()))
		assert.Equal(t, offsetRange(3, 5), offsetsOf(w.poll(c, 10)))
	})
}

func TestPollRespectsTheRateLimit(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 100)
		c, began := w.startPuller(WithRateLimit(10)), time.Now()
		for range 10 {
			assert.Len(t, w.poll(c, 1000), 10)
			pass(time.Millisecond)
		}
		assert.InDelta(t, 9, time.Since(began).Seconds(), 0.2)
	})
}

func TestPullLifeCycle(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		c := w.puller()
		_, err := c.Poll(t.Context(), 1)
		require.ErrorIs(t, err, ErrNotStarted)
		require.ErrorIs(t, c.Commit(t.Context()), ErrNotStarted)
		require.ErrorIs(t, c.Assign(All()), rocketmq.ErrInvalid)
		require.ErrorIs(t, c.Assign(All(), queue0, rocketmq.Queue{Topic: "other", Broker: "broker-a"}), rocketmq.ErrInvalid)
		require.NoError(t, c.Assign(All(), queue0))
		require.NoError(t, c.Start(t.Context()))
		_, err = c.Poll(t.Context(), 0)
		require.ErrorIs(t, err, rocketmq.ErrInvalid)

		var ended journal[error]
		go func() {
			for _, err := range c.Messages(t.Context()) {
				ended.add(err)
			}
		}()
		pass(time.Second)
		_, err = c.Poll(t.Context(), 1)
		require.ErrorIs(t, err, errConcurrentPoll)
		for _, err = range c.Messages(t.Context()) {
			require.ErrorIs(t, err, errConcurrentPoll)
		}
		require.NoError(t, c.Shutdown(t.Context()))
		pass(0)
		assert.Equal(t, []error{rocketmq.ErrClosed}, ended.all())
		require.ErrorIs(t, c.Commit(t.Context()), rocketmq.ErrClosed)
	})
}
