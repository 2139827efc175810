package producer_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
)

// A firewall that forgets its connections leaves all of them half-open at once.
func TestHalfOpenConnectionCostsOneAttempt(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 1}, func(t *testing.T, w *world) {
		p := w.warmProducer()
		var first sync.Once
		var halfOpen string
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Server != "broker-a" {
				return nil
			}
			if first.Do(func() { halfOpen = r.Client }); r.Client == halfOpen {
				return &broker.Fault{Drop: true}
			}
			return nil
		})
		_, err := p.Send(t.Context(), &rocketmq.Message{Topic: topic, Body: []byte("paid")})
		require.NoError(t, err)
		require.Len(t, w.sends.all(), 2, "one on the dead connection, and one on a new one")
	})
}
