package consumer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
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
