package consumer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestRecordThatMayBeCompactedIsNotSentBack(t *testing.T) {
	for name, description := range map[string]*broker.Fault{
		"compacted":   {Rewrite: func(answer *remoting.Command) { answer.Body = []byte(`{"attributes":{"cleanup.policy":"COMPACTION"}}`) }},
		"undisclosed": {Code: rocketmq.CodeNoPermission},
	} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, broker.Config{Brokers: 1, Version: broker.V5}, 1, func(t *testing.T, w *world) {
				w.Intercept(func(r broker.Request) *broker.Fault {
					assert.NotEqualValues(t, protocol.ReqSendBack, r.Code, "the broker would copy another message")
					if r.Code == protocol.ReqTopicConfig {
						return description
					}
					return nil
				})
				w.fill(queue0, 1, protocol.PropKeys, "key")
				w.consume(func(context.Context, *Delivery) error { return DeadLetter(errHandler) })
				w.awaitDrained(time.Minute)
				assert.Equal(t, []string{"0"}, w.deadLetters())
			})
		})
	}
}

func TestUnconfirmedCopyIsStoredOnce(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.refuse(protocol.ReqSendBack)
		w.Intercept(func(r broker.Request) *broker.Fault {
			if !r.IsSend() {
				return nil
			}
			return &broker.Fault{Rewrite: func(answer *remoting.Command) { answer.Code = int32(rocketmq.CodeReplicaUnavailable) }}
		})
		w.fill(queue0, 1)
		w.consume(func(context.Context, *Delivery) error { return DeadLetter(errHandler) })
		w.awaitDrained(time.Minute)
		assert.Equal(t, []string{"0"}, w.deadLetters())
	})
}

func TestFilterOfALateTopicIsCheckedBeforeAnyPull(t *testing.T) {
	simulateBoth(t, 0, func(t *testing.T, w *world) {
		w.Intercept(func(r broker.Request) *broker.Fault {
			assert.False(t, r.Code == protocol.ReqPull && r.Topic() == testTopic, "a real broker would answer with every message")
			return nil
		})
		handler, _ := recording()
		c := w.push()
		require.NoError(t, c.Subscribe(testTopic, SQL("n >"), handler))
		require.NoError(t, c.Start(t.Context()))
		w.CreateTopic(testTopic, 1)
		w.await(2*time.Minute, "the refusal", func() bool { return w.reported(rocketmq.ErrInvalid) })
	})
}
