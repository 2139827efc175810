package consumer

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
)

func TestRateLimitPacesAllQueuesTogether(t *testing.T) {
	simulate(t, 4, func(t *testing.T, w *world) {
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 500)
		}
		handler, seen := recording()
		w.consume(handler, WithRateLimit(200))
		for second := 1; second <= 5; second++ {
			pass(time.Second)
			assert.InDelta(t, 200*second, seen.len(), 3)
		}
	})
}

func TestRateLimitDoesNotDelayShutdown(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		handler, _ := recording()
		c := w.consume(handler, WithRateLimit(0.01))
		pass(time.Second)
		require.NoError(t, c.Shutdown(t.Context()))
		assert.EqualValues(t, 1, w.committed(queue0))
	})
}

func TestPauseHoldsBufferedAndNewMessages(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		other := w.Queues(testTopic)[1]
		handler, seen := recording()
		c := w.consume(handler)
		pass(time.Second)
		c.Pause()
		w.fill(queue0, 3)
		w.fill(other, 4)
		pass(time.Minute)
		assert.Zero(t, seen.len())
		c.Resume(other)
		pass(time.Second)
		assert.Equal(t, 4, seen.len())
		c.Resume()
		w.awaitDrained(2 * time.Second)
		assert.Equal(t, 7, seen.len())

		c.Pause(queue0)
		w.fill(queue0, 1)
		pass(time.Second)
		require.NoError(t, c.Shutdown(t.Context()))
		assert.EqualValues(t, 3, w.committed(queue0))
	})
}

func TestMiddlewareWrapsInOrderAndSeesManualOutcomes(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		var events journal[string]
		named := func(name string) Middleware {
			return func(next BatchHandler) BatchHandler {
				return func(ctx context.Context, ds []*Delivery) error {
					events.add(name + " in")
					ds[0].OnFinish(func(err error) { events.add(fmt.Sprint(name, " saw ", err)) })
					defer events.add(name + " out")
					return next(ctx, ds)
				}
			}
		}
		w.fill(queue0, 1)
		_, held := w.hold(WithMiddleware(named("a")), WithMiddleware(named("b")))
		pass(time.Second)
		require.NoError(t, held.all()[0].Nack(errHandler))
		assert.Equal(t, []string{"a in", "b in", "b out", "a out", "a saw the handler failed", "b saw the handler failed"}, events.all())
	})
}

func TestSubscribeWithARefusedFilterLeavesTheRestRunning(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 1, NoSQL: true}, 1, func(t *testing.T, w *world) {
		handler, seen := recording()
		refused := w.push()
		require.NoError(t, refused.Subscribe(testTopic, SQL("n > 1"), handler))
		err := refused.Start(t.Context())
		require.ErrorIs(t, err, rocketmq.ErrUnsupported)
		assert.ErrorContains(t, err, "enablePropertyFilter")

		w.CreateTopic("refunds", 1)
		c := w.consume(handler)
		require.ErrorIs(t, c.Subscribe("refunds", SQL("n > 1"), handler), rocketmq.ErrUnsupported)
		require.ErrorIs(t, c.Subscribe(testTopic, All(), handler), rocketmq.ErrInvalid)
		require.ErrorIs(t, c.Unsubscribe(t.Context(), "refunds"), rocketmq.ErrInvalid)
		require.NoError(t, c.Subscribe("refunds", All(), handler))
		w.fill(queue0, 1)
		w.fill(w.Queues("refunds")[0], 1)
		pass(time.Second)
		assert.Equal(t, 2, seen.len())
	})
}

func TestRetryGoesToItsOwnTopicsHandler(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.CreateTopic("refunds", 1)
		var calls journal[string]
		c := w.push()
		for _, topic := range []string{testTopic, "refunds"} {
			w.fill(w.Queues(topic)[0], 1)
			require.NoError(t, c.Subscribe(topic, All(), func(_ context.Context, d *Delivery) error {
				if calls.add(topic + " got " + d.Topic); d.Retries == 0 {
					return errHandler
				}
				return nil
			}))
		}
		require.NoError(t, c.Start(t.Context()))
		pass(time.Minute)
		assert.ElementsMatch(t, []string{"orders got orders", "orders got orders", "refunds got refunds", "refunds got refunds"}, calls.all())
	})
}
