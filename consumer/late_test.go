package consumer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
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

// That is a release which adds a topic, rolled out while a broker is busy.
func TestRefusedMemberListStartsNoStormOfHeartbeats(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 2}, 1, func(t *testing.T, w *world) {
		w.CreateTopic("refunds", 1)
		handler, _ := recording()
		w.consume(handler)
		require.NoError(t, w.consume(handler).Subscribe("refunds", All(), handler))
		var heartbeats atomic.Int64
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqHeartbeat {
				heartbeats.Inc()
			}
			if r.Code == protocol.ReqMembers && r.Server == "broker-a" {
				return &broker.Fault{Code: rocketmq.CodeBusy, Delay: 10 * time.Millisecond}
			}
			return nil
		})
		pass(time.Minute)
		require.Less(t, heartbeats.Load(), int64(2*2*time.Minute/reminderPause))
	})
}
