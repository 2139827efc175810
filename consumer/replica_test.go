package consumer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestGroupThatOnlyAReplicaCallsNewSkipsNothing(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 1, Replicas: []string{"broker-a"}}, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		w.Brokers()[0].Stop()
		handler, seen := recording()
		w.consume(handler, WithStart(FromLast))
		w.awaitDrained(5 * time.Second)
		assert.Equal(t, offsetRange(0, 3), sortedOffsets(seen.all()))
		assert.True(t, w.reported(rocketmq.ErrNoBroker))
	})
}

func TestReaderOfAReplicaReturnsToItsMasterWithinASecond(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 1, Replicas: []string{"broker-a"}}, 1, func(t *testing.T, w *world) {
		atMaster := new(journal[broker.Request])
		handler, _ := recording()
		w.consume(handler)
		pass(time.Second)
		w.Brokers()[0].Stop()
		pass(3 * time.Second)
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqPull && !r.Replica && r.Queue() == queue0 {
				atMaster.add(r)
			}
			return nil
		})
		require.NoError(t, w.Brokers()[0].Start())
		pass(time.Second)
		assert.Equal(t, 1, atMaster.len(), "a real replica would not yet hear of new messages")
	})
}
