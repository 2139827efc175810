package consumer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
)

func TestCommitIsRestoredAfterAnOlderOneLandsOnIt(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		handler, _ := recording()
		w.consume(handler)
		w.awaitDrained(time.Minute)
		pass(time.Minute)

		w.Commit(testGroup, queue0, 3)
		pass(reassertAfter + 10*time.Second)
		require.EqualValues(t, 10, w.committed(queue0))
	})
}

func TestOrderedQueueWaitsForARevokedHandler(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		var calls atomic.Int64
		release := make(chan struct{})
		c := w.consume(func(context.Context, *Delivery) error {
			if calls.Inc() == 1 {
				<-release
			}
			return nil
		}, WithOrder(ByQueue), WithAckDeadline(time.Minute))
		pass(time.Second)

		require.NoError(t, c.member.ownersOf(testTopic)[0].moveTo(t.Context(), 1, true))
		pass(2 * time.Minute)
		callsMeanwhile := calls.Load()
		close(release)
		require.EqualValues(t, 1, callsMeanwhile)
		require.True(t, w.reported(ErrAckDeadline))
		w.awaitDrained(time.Minute)
		require.EqualValues(t, 3, calls.Load())
	})
}
