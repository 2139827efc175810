package consumer

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestCommitStopsAtTheOldestUnacknowledgedMessage(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		_, held := w.hold()
		pass(11 * time.Second)
		ds := byOffset(held.all())
		require.Len(t, ds, 10)
		assert.EqualValues(t, 0, w.committed(queue0), "returning acknowledges nothing")

		for _, d := range slices.Backward(ds) {
			if d.Offset != 3 {
				require.NoError(t, d.Ack())
			}
		}
		pass(10 * time.Second)
		assert.EqualValues(t, 3, w.committed(queue0))

		require.NoError(t, ds[3].Ack())
		require.NoError(t, ds[3].Ack())
		require.NoError(t, ds[3].Nack(errHandler), "only the first decision counts")
		pass(time.Second)
		assert.EqualValues(t, 10, w.committed(queue0), "a queue that runs dry is committed soon")
		pass(time.Minute)
		assert.Equal(t, 10, held.len())
		assert.Empty(t, w.troubles.all())
	})
}

func TestAckAndNackDoNotWaitForTheNetwork(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2)
		_, held := w.hold()
		pass(time.Second)
		w.Brokers()[0].StopReading()
		before := time.Now()
		require.NoError(t, held.all()[0].Ack())
		require.NoError(t, held.all()[1].Nack(nil))
		assert.Equal(t, before, time.Now())
	})
}

func TestChangingADeliveryDoesNotMoveTheCommit(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		_, held := w.hold()
		pass(time.Second)
		held.all()[0].Offset = 99
		pass(10 * time.Second)
		assert.EqualValues(t, 0, w.committed(queue0))
	})
}

func TestAckDeadlineCancelsAndRetries(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		start, late := time.Now(), make(chan error, 1)
		var waited time.Duration
		var retried journal[*Delivery]
		w.consume(func(ctx context.Context, d *Delivery) error {
			if d.Retries > 0 {
				retried.add(d)
				return nil
			}
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			<-derived.Done()
			waited = time.Since(start)
			assert.ErrorIs(t, context.Cause(derived), ErrAckDeadline)
			late <- d.Ack()
			return nil
		})
		require.ErrorIs(t, <-late, ErrAckDeadline)
		assert.InDelta(t, 15*time.Minute+5*time.Second, waited, float64(5*time.Second))
		pass(time.Minute)
		assert.Equal(t, 1, retried.len())
		assert.EqualValues(t, 1, w.committed(queue0))
		assert.True(t, w.reported(ErrAckDeadline))
	})
}

func TestAckDeadlineCountsFromDeliveryAndFromExtend(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 20)
		var seen journal[*Delivery]
		w.consume(func(ctx context.Context, d *Delivery) error {
			seen.add(d)
			for range 3 {
				time.Sleep(800 * time.Millisecond)
				assert.NoError(t, d.Extend())
			}
			return ctx.Err()
		}, WithAckDeadline(time.Second), WithConcurrency(1))
		w.awaitDrained(time.Minute)
		pass(time.Minute)
		assert.Equal(t, offsetRange(0, 20), offsetsOf(seen.all()))
	})
}

func TestManualContextLivesUntilTheAck(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2)
		type open struct {
			ctx context.Context
			d   *Delivery
		}
		c, opened := w.push(), make(chan open, 2)
		require.NoError(t, c.SubscribeManual(testTopic, All(), func(ctx context.Context, d *Delivery) { opened <- open{ctx, d} }))
		require.NoError(t, c.Start(t.Context()))
		first, second := <-opened, <-opened
		pass(time.Second)
		require.NoError(t, first.ctx.Err())
		done := first.ctx.Done()
		require.NoError(t, first.d.Ack())
		<-done

		require.NoError(t, second.ctx.Err())
		crash(c)
		require.ErrorIs(t, context.Cause(second.ctx), rocketmq.ErrClosed)
		err := second.d.Ack()
		require.ErrorIs(t, err, ErrRevoked)
		require.ErrorIs(t, err, rocketmq.ErrClosed)
	})
}

func TestOnFinishIsToldEachOutcomeOnce(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		c, held := w.hold()
		pass(time.Second)
		var outcomes journal[error]
		ds := byOffset(held.all())
		for _, d := range ds {
			d.OnFinish(outcomes.add)
		}
		require.NoError(t, ds[0].Ack())
		require.NoError(t, ds[0].Ack())
		require.NoError(t, ds[1].Nack(errHandler))
		crash(c)
		got := outcomes.all()
		require.Len(t, got, 3)
		require.NoError(t, got[0])
		require.ErrorIs(t, got[1], errHandler)
		require.ErrorIs(t, got[2], ErrRevoked)
	})
}

func (w *world) consumeBatches(handler BatchHandler, options ...Option) *DefaultPushConsumer {
	c := w.push(options...)
	require.NoError(w.t, c.SubscribeBatch(testTopic, All(), handler))
	require.NoError(w.t, c.Start(w.t.Context()))
	return c
}

func TestAckThroughRetriesTheRest(t *testing.T) {
	for name, test := range map[string]struct {
		result        error
		retried, dead []string
	}{
		"nil":         {nil, nil, nil},
		"error":       {errHandler, []string{"0", "1", "2", "3"}, nil},
		"index 1":     {AckThrough(1, errHandler), []string{"2", "3"}, nil},
		"no cause":    {AckThrough(2, nil), []string{"3"}, nil},
		"index -1":    {AckThrough(-1, errHandler), []string{"0", "1", "2", "3"}, nil},
		"past end":    {AckThrough(99, errHandler), nil, nil},
		"one poison":  {AckThrough(0, DeadLetter(errHandler)), []string{"2", "3"}, []string{"1"}},
		"all is dead": {DeadLetter(errHandler), nil, []string{"0", "1", "2", "3"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				w.fill(queue0, 4)
				var retried journal[string]
				w.consumeBatches(func(_ context.Context, ds []*Delivery) error {
					if ds[0].Retries == 0 {
						assert.Equal(t, offsetRange(0, 4), offsetsOf(ds))
						return test.result
					}
					for _, d := range ds {
						retried.add(string(d.Body))
					}
					return nil
				})
				pass(time.Minute)
				assert.ElementsMatch(t, test.retried, retried.all())
				assert.ElementsMatch(t, test.dead, w.deadLetters())
				assert.EqualValues(t, 4, w.committed(queue0))
			})
		})
	}
}

func (w *world) deadLetters() (bodies []string) {
	for _, r := range w.Records(protocol.DeadLetterTopic(testGroup)) {
		bodies = append(bodies, string(r.Body))
	}
	return bodies
}

func TestBatchLeavesWhenFullOrAfterItsWait(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		for _, q := range w.Queues(testTopic) {
			w.fill(q, 260)
		}
		var batches journal[[]*Delivery]
		w.consumeBatches(func(_ context.Context, ds []*Delivery) error { batches.add(ds); return nil }, WithBatch(500, 5*time.Second))
		pass(4 * time.Second)
		require.Equal(t, 1, batches.len())
		pass(2 * time.Second)
		require.Equal(t, 2, batches.len())
		assert.Len(t, batches.all()[0], 500)
		assert.Len(t, batches.all()[1], 20)

		next := map[rocketmq.Queue]int64{}
		for _, d := range slices.Concat(batches.all()...) {
			require.Equal(t, next[d.Queue], d.Offset, "each queue is in order, and a kept batch stays valid")
			next[d.Queue]++
		}
	})
}

func TestBatchLeavesEarlyWhenFlowControlPauses(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3000)
		w.consumeBatches(func(_ context.Context, ds []*Delivery) error {
			assert.Len(t, ds, 1000)
			return nil
		}, WithBatch(5000, time.Hour))
		w.awaitDrained(5 * time.Second)
	})
}

func TestSlowHandlerHoldsUpNoOtherMessage(t *testing.T) {
	simulateOn(t, broker.Config{}, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 100)
		var quick journal[*Delivery]
		w.consume(func(ctx context.Context, d *Delivery) error {
			if d.Offset < 3 {
				<-ctx.Done()
			} else {
				quick.add(d)
			}
			return nil
		}, WithConcurrency(4))
		pass(time.Second)
		assert.Equal(t, offsetRange(3, 100), sortedOffsets(quick.all()))
	})
}
