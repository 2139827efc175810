package consumer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStatsFollowOutcomesAndOutliveTheQueues(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 4)
		storedAt := time.Now()
		c, held := w.hold()
		pass(time.Second)
		ds := byOffset(held.all())
		require.Equal(t, testGroup, ds[0].Group())
		require.NoError(t, ds[0].Ack())
		require.NoError(t, ds[2].Nack(RetryAfter(time.Hour, errHandler)))
		require.NoError(t, ds[3].Nack(DeadLetter(errHandler)))
		pass(time.Minute)

		stats := c.Stats()
		q := stats.Queues[len(stats.Queues)-1] // the retry queue sorts first
		require.Equal(t, QueueLag{Queue: queue0, Offset: 1, End: 4}, q.QueueLag)
		require.Equal(t, 1, q.Unfinished)
		require.Positive(t, q.BufferedBytes)
		require.Equal(t, time.Since(storedAt), q.OldestAge)

		require.NoError(t, ds[1].Ack())
		require.Contains(t, c.Stats().Queues, QueueStats{QueueLag: QueueLag{Queue: queue0, Offset: 4, End: 4}})
		require.NoError(t, c.Shutdown(t.Context()))
		require.Equal(t, Stats{Group: testGroup, Delivered: 4, Acked: 2, Retried: 1, DeadLettered: 1, Queues: []QueueStats{}}, c.Stats())
	})
}

func TestStatsUnderPopHaveNoOffsets(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2)
		c, err := NewPop(w.client(), testGroup, WithStart(FromFirst))
		require.NoError(t, err)
		handler, _ := recording()
		require.NoError(t, c.Subscribe(testTopic, All(), handler))
		require.NoError(t, c.Start(t.Context()))
		w.await(time.Minute, "both acks", func() bool { return c.Stats().Acked == 2 })
		require.Contains(t, c.Stats().Queues, QueueStats{QueueLag: QueueLag{Queue: queue0, Offset: -1, End: -1}})
	})
}

func TestStatsCountAPollAsAcknowledgedAtTheCommit(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		c, err := NewPull(w.client(), testGroup, WithStart(FromFirst))
		require.NoError(t, err)
		require.NoError(t, c.Subscribe(testTopic, All()))
		require.NoError(t, c.Start(t.Context()))
		_, err = c.Poll(t.Context(), 2)
		require.NoError(t, err)
		require.Zero(t, c.Stats().Acked)
		require.NoError(t, c.Commit(t.Context()))
		stats := c.Stats()
		require.Equal(t, []int64{2, 2, 1}, []int64{stats.Delivered, stats.Acked, stats.Queues[0].Messages()})
	})
}

func TestOnFinishOfAnEndedDeliveryIsToldAtOnce(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		c, held := w.hold()
		pass(time.Second)
		ds := byOffset(held.all())
		require.NoError(t, ds[0].Ack())
		require.NoError(t, ds[1].Nack(errHandler))
		crash(c)
		for index, want := range []error{nil, errHandler, ErrRevoked} {
			var told journal[error]
			ds[index].OnFinish(told.add)
			require.Equal(t, 1, told.len())
			require.ErrorIs(t, told.all()[0], want)
		}
	})
}
