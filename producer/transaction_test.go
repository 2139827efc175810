package producer_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/remoting"
)

// severalChecks is long enough for a broker to ask four times.
const severalChecks = 150 * time.Second

func always(verdict producer.Verdict) producer.Checker {
	return func(context.Context, *rocketmq.Record) (producer.Verdict, error) { return verdict, nil }
}

var neverKnows = always(producer.Undecided)

func succeed(context.Context, producer.Result) error { return nil }

func (w *world) transactional(checker producer.Checker, options ...producer.Option) *producer.Producer {
	return w.producer(append(options, producer.WithGroup("shop"), producer.WithChecker(checker, topic))...)
}

func TestTransactionNeedsACheckerAndNoDelay(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		_, err := w.producer().SendInTransaction(t.Context(), keyless("x"), succeed)
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
		p, delayed := w.transactional(neverKnows), keyless("x")
		delayed.DelayLevel = 1
		_, err = p.SendInTransaction(t.Context(), delayed, succeed)
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
		_, err = p.SendInTransaction(t.Context(), keyless("x"), nil)
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
		assert.Empty(t, w.sends.all())
	})
}

func TestSlowLocalWorkIsNotRolledBackByACheck(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.transactional(always(producer.Rollback))
		ctx, cancel := context.WithCancel(t.Context())
		_, err := p.SendInTransaction(ctx, keyless("x"), func(context.Context, producer.Result) error {
			time.Sleep(severalChecks)
			assert.Empty(t, w.records())
			cancel() // the commit does not depend on the caller's context
			return nil
		})
		require.NoError(t, err)
		w.flush(p)
		assert.Equal(t, []string{"x"}, w.bodies())
	})
}

func TestLostCommitIsMadeUpForByTheChecker(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var decisions journal[producer.Decision]
		outage := errors.New("the database is down")
		p := w.transactional(func(context.Context, *rocketmq.Record) (producer.Verdict, error) {
			switch len(decisions.all()) {
			case 1:
				return producer.Rollback, outage
			case 2:
				panic("boom")
			}
			return producer.Commit, nil
		}, producer.WithDecisionHook(decisions.add))
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqEndTransaction && !r.Fields.Bool("fromTransactionCheck") {
				return &broker.Fault{Cut: true}
			}
			return nil
		})
		result, err := p.SendInTransaction(t.Context(), keyless("x"), succeed)
		require.NoError(t, err)
		time.Sleep(severalChecks)

		assert.Equal(t, []string{"x"}, w.bodies())
		assert.True(t, w.reported(outage))
		assert.True(t, w.reported(remoting.ErrConnLost))
		var verdicts []producer.Verdict
		for i, d := range decisions.all() {
			assert.Equal(t, producer.Decision{Verdict: d.Verdict, FromCheck: i > 0, Group: "shop", Topic: topic, Keys: d.Keys, ID: result.ID, OffsetID: d.OffsetID}, d)
			verdicts = append(verdicts, d.Verdict)
		}
		assert.Equal(t, []producer.Verdict{producer.Commit, producer.Undecided, producer.Undecided, producer.Commit}, verdicts)
	})
}

func TestSlowCommitIsNotOvertakenByItsKey(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqEndTransaction {
				return &broker.Fault{Delay: time.Second}
			}
			return nil
		})
		p := w.transactional(neverKnows)
		_, err := p.SendInTransaction(t.Context(), keyed(keyOnA, "placed"), succeed)
		require.NoError(t, err)
		_, err = p.Send(t.Context(), keyed(keyOnA, "paid"))
		require.NoError(t, err)
		w.flush(p)
		assert.Equal(t, []string{"placed", "paid"}, w.bodies())

		began := time.Now()
		_, err = p.SendInTransaction(t.Context(), keyless("x"), succeed)
		require.NoError(t, err)
		assert.Less(t, time.Since(began), time.Second, "without a key there is no order to wait for")
	})
}

func TestUnconfirmedHalfMessageIsRolledBack(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.failNextSend(broker.Fault{Rewrite: func(answer *remoting.Command) { answer.Code = int32(rocketmq.CodeReplicaTimeout) }})
		_, err := w.transactional(always(producer.Commit)).SendInTransaction(t.Context(), keyless("x"), func(context.Context, producer.Result) error {
			t.Error("the local work ran")
			return nil
		})
		require.ErrorIs(t, err, producer.ErrRolledBack)
		assert.NotErrorIs(t, err, producer.ErrUnconfirmed)
		time.Sleep(severalChecks)
		assert.Empty(t, w.records())
	})
}

func TestShutdownWaitsForATransaction(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, working := w.transactional(neverKnows), make(chan struct{})
		go func() {
			_, err := p.SendInTransaction(t.Context(), keyless("x"), func(context.Context, producer.Result) error {
				close(working)
				time.Sleep(2 * time.Second)
				return nil
			})
			assert.NoError(t, err)
		}()
		<-working
		require.NoError(t, p.Shutdown(t.Context()))
		assert.Equal(t, []string{"x"}, w.bodies())
	})
}

func TestRequestWithoutDeadlineEndsAtTheSendTimeout(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		start := time.Now()
		_, err := w.producer().Request(t.Context(), keyless("x"))
		assert.ErrorIs(t, err, producer.ErrNoReply)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 10*time.Second, time.Since(start))
		assert.Equal(t, "10000", w.records()[0].Property("TTL"))
	})
}

func TestRequestIsNotHeldUpByAFrozenBroker(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Broker("broker-b").StopReading()
		p := w.producer()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() {
			if assert.NoError(t, w.Wait(ctx, func() bool { return len(w.records()) > 0 })) {
				assert.NoError(t, p.Reply(ctx, &w.records()[0], &rocketmq.Message{Body: []byte("pong")}))
			}
		}()
		reply, err := p.Request(ctx, keyed(keyOnA, "ping"))
		require.NoError(t, err)
		assert.Equal(t, "pong", string(reply.Body))
		synctest.Wait()
	})
}
