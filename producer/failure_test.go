package producer_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestKeylessSendsAvoidATroubledBrokerAndReturn(t *testing.T) {
	fault := func(f broker.Fault) func(*world) func() {
		return func(w *world) func() { return w.failSends("broker-a", f) }
	}
	stop := func(how func(*broker.Server)) func(*world) func() {
		return func(w *world) func() {
			how(w.Broker("broker-a").Server)
			return func() { require.NoError(w.t, w.Broker("broker-a").Restart()) }
		}
	}
	for name, trouble := range map[string]func(*world) (heal func()){
		"busy":         fault(broker.Fault{Code: rocketmq.CodeBusy}),
		"disk full":    fault(broker.Fault{Code: rocketmq.CodeNotWritable}),
		"slow":         fault(broker.Fault{Delay: time.Second}),
		"cut":          fault(broker.Fault{Cut: true}),
		"dead":         stop((*broker.Server).Stop),
		"dead, listed": stop((*broker.Server).StopListed),
		"frozen":       stop((*broker.Server).StopReading),
		"going away":   stop(func(s *broker.Server) { s.SetGoingAway(true) }),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				p, heal := w.warmProducer(), trouble(w)
				start := time.Now()
				assert.GreaterOrEqual(t, w.brokersOf(p, 200)["broker-b"], 198)
				assert.Less(t, time.Since(start), 6*time.Second, "only one send waits for the broker")
				assert.Less(t, p.Stats().Retries, int64(10))

				heal()
				w.brokersOf(p, 600)
				assert.InDelta(t, 50, w.brokersOf(p, 100)["broker-a"], 2)
			})
		})
	}
}

func TestKeyedSendStaysWithABusyBroker(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, start := w.producer(), time.Now()
		w.failSends("broker-a", broker.Fault{Code: rocketmq.CodeBusy, Remark: "[OVERLOAD]"})
		_, err := p.Send(t.Context(), keyed(keyOnA, "x"))
		var refusal *rocketmq.BrokerError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, rocketmq.CodeBusy, refusal.Code)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, rocketmq.ErrOutcomeUnknown)
		assert.InDelta(t, 10, time.Since(start).Seconds(), 0.5)
		assert.Less(t, len(w.sends.all()), 40)
		assert.Empty(t, w.records())
	})
}

func TestRetryOnAnotherBrokerKeepsTheID(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.failNextSend(broker.Fault{CutAnswer: true})
		result, err := w.producer().Send(t.Context(), keyless("x"))
		require.NoError(t, err)
		records := w.records()
		require.Len(t, records, 2)
		assert.NotEqual(t, records[0].Queue.Broker, records[1].Queue.Broker)
		assert.Equal(t, []string{result.ID, result.ID}, []string{records[0].ID, records[1].ID})
	})
}

func TestFailuresSayWhetherTheMessageMayBeStored(t *testing.T) {
	for name, c := range map[string]struct {
		fault    broker.Fault
		options  []producer.Option
		attempts int
		unknown  bool
	}{
		"connection lost": {fault: broker.Fault{CutAnswer: true}, attempts: 3, unknown: true},
		"no answer":       {fault: broker.Fault{DropAnswer: true}, attempts: 3, unknown: true},
		"system error":    {fault: broker.Fault{Code: rocketmq.CodeSystemError}, attempts: 3, unknown: true},
		"garbled answer":  {fault: broker.Fault{Rewrite: func(a *remoting.Command) { a.Fields = remoting.Fields{} }}, attempts: 3, unknown: true},
		"no retries":      {fault: broker.Fault{CutAnswer: true}, options: []producer.Option{producer.WithRetries(0)}, attempts: 1, unknown: true},
		"few retries":     {fault: broker.Fault{Code: rocketmq.CodeBusy}, options: []producer.Option{producer.WithRetries(4)}, attempts: 5},
		"illegal":         {fault: broker.Fault{Code: rocketmq.CodeMessageIllegal}, attempts: 1},
		"denied by 5.x":   {fault: broker.Fault{Code: rocketmq.CodeNoPermission}, attempts: 1},
		"denied by 4.9":   {fault: broker.Fault{Code: rocketmq.CodeSystemError, Remark: "AclException: no"}, attempts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.failSends("", c.fault)
				var outcomes journal[outcome]
				p := w.producer(c.options...)
				w.sendAsync(p, &outcomes, keyless("x"))
				w.flush(p)
				time.Sleep(time.Minute)
				require.Len(t, outcomes.all(), 1)
				o := outcomes.all()[0]
				require.Error(t, o.err)
				assert.Equal(t, producer.Result{ID: o.ID}, o.Result)
				assert.NotEmpty(t, o.ID)
				assert.Len(t, w.sends.all(), c.attempts)
				if c.unknown {
					assert.ErrorIs(t, o.err, rocketmq.ErrOutcomeUnknown)
				} else {
					assert.NotErrorIs(t, o.err, rocketmq.ErrOutcomeUnknown)
				}
			})
		})
	}
}

func TestRefusalAfterALostAnswerLeavesTheOutcomeUnknown(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.failNextSend(broker.Fault{CutAnswer: true})
		w.failSends("", broker.Fault{Code: rocketmq.CodeNoPermission})
		_, err := w.producer().Send(t.Context(), keyless("x"))
		assert.ErrorIs(t, err, rocketmq.ErrOutcomeUnknown)
		assert.ErrorIs(t, err, rocketmq.ErrAccessDenied)
	})
}

func TestSendsToABrokerThatIsDownFailOnce(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 1}, func(t *testing.T, w *world) {
		p := w.warmProducer()
		w.Broker("broker-a").Stop()
		synctest.Wait()
		var outcomes journal[outcome]
		w.sendAsync(p, &outcomes, keyless("async"))
		require.NoError(t, p.SendOneway(t.Context(), keyless("one-way")))
		w.flush(p)
		err := errorsByBody(&outcomes)["async"]
		assert.ErrorIs(t, err, remoting.ErrNotSent)
		assert.NotErrorIs(t, err, rocketmq.ErrOutcomeUnknown)
		assert.True(t, w.reported(context.DeadlineExceeded))
	})
}

func TestUnconfirmedSendsGiveResultAndError(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.producer()
		for i, code := range []rocketmq.Code{rocketmq.CodeFlushTimeout, rocketmq.CodeReplicaUnavailable, rocketmq.CodeReplicaTimeout} {
			w.failNextSend(broker.Fault{Rewrite: func(answer *remoting.Command) { answer.Code = int32(code) }})
			results, err := p.SendBatch(t.Context(), []*rocketmq.Message{keyed(keyOnA, "x")})
			require.ErrorIs(t, err, producer.ErrUnconfirmed)
			var refusal *rocketmq.BrokerError
			require.ErrorAs(t, err, &refusal)
			assert.Equal(t, code, refusal.Code)
			require.Len(t, w.records(), i+1)
			assert.Equal(t, w.records()[i].OffsetID(), results[0].OffsetID)
			assert.EqualValues(t, i, results[0].Offset)
		}
	})
}

func TestGoAwayReconnectsAndSparesOpenCalls(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 1}, func(t *testing.T, w *world) {
		p := w.warmProducer()
		var outcomes journal[outcome]
		w.failNextSend(broker.Fault{DelayAnswer: time.Second})
		w.sendAsync(p, &outcomes, keyed(keyOnA, "under way"))
		synctest.Wait()
		old := w.sends.all()[0].Client
		w.onSend(func(r broker.Request) *broker.Fault {
			if r.Client == old {
				return &broker.Fault{Code: rocketmq.CodeGoAway}
			}
			return nil
		})
		w.sendAsync(p, &outcomes, keyless("turned away"))
		w.flush(p)
		assert.Equal(t, map[string]error{"under way": nil, "turned away": nil}, errorsByBody(&outcomes))
		assert.Len(t, w.records(), 2)
		time.Sleep(time.Second)
		assert.Equal(t, 1, w.Broker("broker-a").Connections())
	})
}

func TestSingleBrokerRestartsWithoutAFailedSend(t *testing.T) {
	simulateOn(t, broker.Config{Brokers: 1}, func(t *testing.T, w *world) {
		p, b := w.warmProducer(), w.Broker("broker-a")
		b.SetGoingAway(true)
		time.AfterFunc(2*time.Second, b.Stop)
		time.AfterFunc(5*time.Second, func() { assert.NoError(t, b.Start()) })
		_, err := p.SendBatch(t.Context(), []*rocketmq.Message{keyless("x"), keyed(keyOnA, "y")})
		require.NoError(t, err)
		assert.Len(t, w.records(), 2)
	})
}

func TestContextEndsASend(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, release := w.warmProducer(), w.holdSends()
		send := func(body string) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := p.Send(ctx, keyed(keyOnA, body))
			require.ErrorIs(t, err, context.DeadlineExceeded)
			return err
		}
		assert.ErrorIs(t, send("in flight"), rocketmq.ErrOutcomeUnknown)
		assert.NotErrorIs(t, send("withdrawn"), rocketmq.ErrOutcomeUnknown)
		require.NoError(t, p.SendOneway(t.Context(), keyed(keyOnA, "next")))

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		msgs, _ := numbered(keyOnA, 3)
		_, err := p.SendBatch(ctx, msgs)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, rocketmq.ErrOutcomeUnknown)

		release()
		w.flush(p)
		assert.Equal(t, []string{"in flight", "next"}, w.bodies())
		assert.Zero(t, p.Stats().BufferedBytes)
	})
}

func TestLongLineAtAHealthyBrokerDoesNotTimeOut(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.failSends("", broker.Fault{Delay: 400 * time.Millisecond})
		msgs, bodies := numbered(keyOnA, 100)
		_, err := w.producer(producer.WithBatchLimit(1, 1)).SendBatch(t.Context(), msgs)
		require.NoError(t, err)
		assert.Equal(t, bodies, w.bodies())
	})
}

func TestLateMessageDoesNotInheritAnEarlierOnesTimeout(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.warmProducer()
		heal := w.failSends("broker-a", broker.Fault{Code: rocketmq.CodeBusy})
		var outcomes journal[outcome]
		w.sendAsync(p, &outcomes, keyed(keyOnA, "first"), keyed(keyOnA, "second"))
		time.Sleep(9 * time.Second)
		w.sendAsync(p, &outcomes, keyed(otherKeyOnA, "late"))
		time.Sleep(3 * time.Second)
		heal()
		w.flush(p)
		assert.Equal(t, []string{"late"}, w.bodies())
	})
}
