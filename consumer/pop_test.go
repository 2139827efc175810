package consumer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// pop starts a POP consumer of testTopic that only collects its deliveries.
func (w *world) pop(options ...Option) (*DefaultPushConsumer, *journal[*Delivery]) {
	c, err := NewPop(w.client(), testGroup, append([]Option{WithStart(FromFirst)}, options...)...)
	require.NoError(w.t, err)
	held := new(journal[*Delivery])
	require.NoError(w.t, c.SubscribeManual(testTopic, All(), func(_ context.Context, d *Delivery) { held.add(d) }))
	require.NoError(w.t, c.Start(w.t.Context()))
	return c, held
}

// popWith starts a POP consumer of testTopic with a handler.
func (w *world) popWith(handler Handler, options ...Option) *DefaultPushConsumer {
	c, err := NewPop(w.client(), testGroup, append([]Option{WithStart(FromFirst)}, options...)...)
	require.NoError(w.t, err)
	require.NoError(w.t, c.Subscribe(testTopic, All(), handler))
	require.NoError(w.t, c.Start(w.t.Context()))
	return c
}

func (w *world) countRequests(code int32) *atomic.Int64 {
	count := new(atomic.Int64)
	w.Intercept(func(r broker.Request) *broker.Fault {
		if r.Code == code {
			count.Inc()
		}
		return nil
	})
	return count
}

// requireNothingComesBack shuts a consumer down and checks that the group has nothing left.
func (w *world) requireNothingComesBack(c *DefaultPushConsumer) {
	w.t.Helper()
	require.NoError(w.t, c.Shutdown(w.t.Context()))
	crash(c)
	_, again := w.pop()
	pass(3 * defaultLease)
	require.Empty(w.t, offsetsOf(again.all()))
}

func TestPopRefusesWhatItCannotHonour(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		for _, option := range []Option{
			WithLease(time.Second), WithLease(13 * time.Hour), WithAllocation(Average()), WithBroadcast(),
			WithQueueHooks(QueueHooks{}), WithManualCommit(), WithFlowControl(FlowControl{QueueSpan: 5}),
		} {
			_, err := NewPop(w.client(), testGroup, option)
			require.ErrorIs(t, err, rocketmq.ErrInvalid, option.name)
		}
		_, err := NewPush(w.client(), testGroup, WithLease(time.Minute))
		require.ErrorIs(t, err, rocketmq.ErrInvalid)
	})
}

func TestPopCoalescesAcks(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		batches, singles := w.countRequests(protocol.ReqBatchAck), w.countRequests(protocol.ReqAck)
		w.fill(queue0, 3000)
		handler, seen := recording()
		c := w.popWith(handler)
		w.await(time.Minute, "every message", func() bool { return seen.len() == 3000 })
		w.requireNothingComesBack(c)
		assert.Zero(t, singles.Load())
		assert.Less(t, batches.Load(), int64(1000))
	})
}

func TestPopAcksOneByOneWhereBatchesAreRefused(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqBatchAck {
				return &broker.Fault{Code: rocketmq.CodeUnsupported}
			}
			return nil
		})
		w.fill(queue0, 100)
		handler, seen := recording()
		c := w.popWith(handler)
		w.await(time.Minute, "every message", func() bool { return seen.len() == 100 })
		w.requireNothingComesBack(c)
		assert.Empty(t, w.troubles.all())
	})
}

func TestPopRetriesAcksAndRenewals(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		c, held := w.pop()
		pass(time.Second)
		allow := w.refuse(protocol.ReqBatchAck, protocol.ReqChangeInvisible)
		ackAll(t, held.all()[:5])
		pass(defaultLease * 2 / 3)
		allow()
		pass(2 * defaultLease)
		require.Equal(t, 10, held.len())
		ackAll(t, held.all())
		w.requireNothingComesBack(c)
	})
}

func TestPopAckDuringARenewalUsesTheNewHandle(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		c, held := w.pop()
		var renewing atomic.Bool
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqChangeInvisible {
				renewing.Store(true)
				return &broker.Fault{DelayAnswer: time.Second}
			}
			return nil
		})
		w.await(defaultLease, "a renewal", renewing.Load)
		ackAll(t, held.all())
		w.requireNothingComesBack(c)
	})
}

func TestPopShutdownSaysWhenAcksWereNotStored(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		c, held := w.pop()
		pass(time.Second)
		w.refuse(protocol.ReqBatchAck)
		ackAll(t, held.all())
		require.ErrorContains(t, c.Shutdown(t.Context()), "refused by the test")
	})
}

func TestPopRenewsUntilTheAckDeadline(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		_, held := w.pop()
		pass(14 * time.Minute)
		require.Equal(t, 1, held.len())
		pass(2 * time.Minute)
		require.Equal(t, 2, held.len())
		assert.Equal(t, 1, held.all()[1].Retries)
		require.ErrorIs(t, held.all()[0].Ack(), ErrAckDeadline)
	})
}

func TestPopLeasesLittleAheadOfSlowHandlers(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 500)
		blocked := func(ctx context.Context, _ *Delivery) error { <-ctx.Done(); return ctx.Err() }
		w.popWith(blocked, WithConcurrency(2))
		pass(time.Second)
		handler, seen := recording()
		w.popWith(handler)
		pass(10 * time.Second)
		assert.Greater(t, seen.len(), 490)
	})
}

func TestPopPausesAtTheFlowLimit(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 500)
		_, held := w.pop(WithFlowControl(FlowControl{QueueMessages: 100}))
		pass(10 * time.Second)
		require.Equal(t, 100, held.len())
		ackAll(t, held.all())
		pass(10 * time.Second)
		require.Equal(t, 200, held.len())
	})
}

func TestPopGivesBackWhatIsBufferedOnShutdownAndPause(t *testing.T) {
	for name, stop := range map[string]func(*testing.T, *DefaultPushConsumer){
		"shutdown": func(t *testing.T, c *DefaultPushConsumer) { require.NoError(t, c.Shutdown(t.Context())) },
		"pause":    func(_ *testing.T, c *DefaultPushConsumer) { c.Pause(); pass(defaultLease) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				w.fill(queue0, 100)
				handler, first := recording()
				c := w.popWith(handler, WithRateLimit(0.01))
				pass(time.Second)
				stop(t, c)
				handler, second := recording()
				w.popWith(handler)
				pass(10 * time.Second)
				assert.Equal(t, 100, first.len()+second.len())
			})
		})
	}
}

func TestPopRepeatsAnAckAfterGoAway(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		var turnedAway atomic.Int64
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqBatchAck && turnedAway.Inc() == 1 {
				return &broker.Fault{Code: rocketmq.CodeGoAway}
			}
			return nil
		})
		handler, seen := recording()
		c := w.popWith(handler)
		pass(500 * time.Millisecond)
		assert.Equal(t, 10, seen.len())
		assert.Empty(t, w.troubles.all(), "the ack was repeated without ado")
		w.requireNothingComesBack(c)
	})
}

func TestPopNeverDropsADeadLetter(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.Store(queue0, broker.Raw{SysFlag: protocol.SysFlag(protocol.Zlib), Body: []byte("not zlib")})
		w.fill(queue0, 1)
		allow := w.refuse(protocol.ReqSendBack, protocol.ReqSend)
		var calls atomic.Int64
		c := w.popWith(func(context.Context, *Delivery) error { calls.Inc(); return errHandler }, WithMaxRetries(1))
		pass(5 * defaultLease)
		allow()
		pass(5 * time.Second)
		_, letters := w.Range(rocketmq.Queue{Topic: protocol.DeadLetterTopic(testGroup), Broker: queue0.Broker})
		assert.EqualValues(t, 2, letters)
		assert.EqualValues(t, 2, calls.Load())
		assert.True(t, w.reported(ErrUndecodable))
		w.requireNothingComesBack(c)
	})
}

func TestOrderedPopStopsWhenItsLeaseLapses(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		_, held := w.pop(WithOrder(ByQueue))
		pass(time.Second)
		allow := w.refuse(protocol.ReqChangeInvisible, protocol.ReqPop)
		pass(defaultLease)
		require.ErrorIs(t, held.all()[0].Ack(), ErrRevoked)
		allow()
		for want := 2; want <= 4; want++ {
			w.await(time.Minute, "the next delivery", func() bool { return held.len() == want })
			ackAll(t, held.all()[want-1:want])
		}
		assert.Equal(t, []int64{0, 0, 1, 2}, offsetsOf(held.all()))
		assert.True(t, w.reported(ErrRevoked))
	})
}

func TestPopAcknowledgesWhatOnlyTheTagHashMatched(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2, protocol.PropTags, "BB") // the hash of "Aa"
		w.fill(queue0, 1, protocol.PropTags, "Aa")
		w.fill(queue0, 1, protocol.PropTags, "BB")
		c, err := NewPop(w.client(), testGroup, WithStart(FromFirst))
		require.NoError(t, err)
		handler, seen := recording()
		require.NoError(t, c.Subscribe(testTopic, Tags("Aa"), handler))
		require.NoError(t, c.Start(t.Context()))
		pass(time.Second)
		assert.Equal(t, []int64{2}, offsetsOf(seen.all()))
		w.requireNothingComesBack(c)
	})
}

func TestPopDoesNotDeliverABufferedMessageWhoseLeaseHasLapsed(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3)
		handler, seen := slowly(2 * defaultLease)
		w.popWith(handler, WithConcurrency(1))
		pass(time.Second)
		w.refuse(protocol.ReqChangeInvisible, protocol.ReqPop)
		pass(7 * defaultLease)
		assert.Equal(t, 1, seen.len())
	})
}
