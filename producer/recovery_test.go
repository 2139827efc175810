package producer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/broker"
)

func TestKeylessSendsReturnToABrokerWithinASecond(t *testing.T) {
	for name, outage := range map[string]func(w *world, s *broker.Server, length time.Duration){
		"dead": func(w *world, s *broker.Server, length time.Duration) {
			s.StopListed()
			time.AfterFunc(length, func() { assert.NoError(w.t, s.Start()) })
		},
		"frozen": func(_ *world, s *broker.Server, length time.Duration) {
			s.StopReading()
			time.AfterFunc(length, s.ResumeReading)
		},
	} {
		for _, length := range []time.Duration{700 * time.Millisecond, 2 * time.Second, 4 * time.Second, 7500 * time.Millisecond} {
			t.Run(name+" for "+length.String(), func(t *testing.T) {
				simulate(t, func(t *testing.T, w *world) {
					p, ready := w.warmProducer(), time.Now().Add(length)
					outage(w, w.Broker("broker-a").Server, length)
					for !time.Now().After(ready) {
						w.brokersOf(p, 1)
					}
					for w.brokersOf(p, 1)["broker-a"] == 0 {
						require.Less(t, time.Since(ready), time.Second)
					}
				})
			})
		}
	}
}
