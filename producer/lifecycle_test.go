package producer_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/producer"
)

func TestFullBufferBlocks(t *testing.T) {
	for name, limit := range map[string]producer.Option{"messages": producer.WithBuffer(3, 1<<20), "bytes": producer.WithBuffer(100, 3000)} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				p, release, msg := w.producer(limit), w.holdSends(), keyless(strings.Repeat("x", 1000))
				for range 3 {
					require.NoError(t, p.SendOneway(t.Context(), msg))
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				require.ErrorIs(t, p.SendOneway(ctx, msg), context.DeadlineExceeded)
				assert.Equal(t, 3, p.Stats().Buffered)

				time.AfterFunc(time.Second, release)
				require.NoError(t, p.SendOneway(t.Context(), msg))
				w.flush(p)
				assert.Len(t, w.records(), 4)
			})
		})
	}
}

func TestStuckCallbacksBlockSendAsyncButNotSend(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, stuck := w.producer(producer.WithBuffer(5, 1<<20)), make(chan struct{})
		defer close(stuck)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		accepted := 0
		for accepted < 100 && p.SendAsync(ctx, keyless("x"), func(producer.Result, error) { <-stuck }) == nil {
			accepted++
		}
		assert.LessOrEqual(t, accepted, 10)
		_, err := p.Send(t.Context(), keyless("x"))
		assert.NoError(t, err)
	})
}

func TestCallbacksMaySendWhileEverythingIsFull(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.producer(producer.WithBuffer(2, 1<<20))
		for range 50 {
			require.NoError(t, p.SendAsync(t.Context(), keyless("first"), func(producer.Result, error) {
				_, err := p.Send(t.Context(), keyless("second"))
				assert.NoError(t, errors.Join(err, p.SendOneway(t.Context(), keyless("third")), p.SendOneway(t.Context(), keyless("fourth"))))
			}))
		}
		w.flush(p)
		w.flush(p)
		assert.Len(t, w.records(), 200)
	})
}

func TestCallbackPanicIsReportedAndSparesTheOthers(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, release := w.warmProducer(), w.holdSends()
		var called []int
		for i := range 5 {
			require.NoError(t, p.SendAsync(t.Context(), keyed(keyOnA, "x"), func(producer.Result, error) {
				if called = append(called, i); i == 2 {
					panic("boom")
				}
			}))
		}
		release()
		w.flush(p)
		synctest.Wait()
		assert.Equal(t, []int{0, 1, 2, 3, 4}, called)
		require.Len(t, w.troubles.all(), 1)
		assert.ErrorAs(t, w.troubles.all()[0], new(*rocketmq.PanicError))
	})
}

func TestCallbackThatEndsItsGoroutineSparesTheOthers(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, release := w.warmProducer(), w.holdSends()
		var called []int
		for i := range 5 {
			require.NoError(t, p.SendAsync(t.Context(), keyed(keyOnA, "x"), func(producer.Result, error) {
				if called = append(called, i); i%2 == 0 {
					runtime.Goexit()
				}
			}))
		}
		release()
		require.NoError(t, p.Shutdown(t.Context()))
		assert.Equal(t, []int{0, 1, 2, 3, 4}, called)
	})
}

func TestFlushDoesNotWaitForLaterSends(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, start := w.warmProducer(), time.Now()
		w.failSends("broker-a", broker.Fault{Delay: time.Second})
		w.failSends("broker-b", broker.Fault{Delay: 2 * time.Second})
		require.NoError(t, p.SendOneway(t.Context(), keyed(keyOnA, "before")))
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, p.SendOneway(t.Context(), keyed(keyOnB, "after"))) })
		w.flush(p)
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestShutdownFlushesAndLeavesOthersAlone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, other := w.producer(), w.producer()
		w.failSends("", broker.Fault{Delay: time.Second})
		msgs, bodies := numbered(keyOnA, 20)
		var outcomes journal[outcome]
		w.sendAsync(p, &outcomes, msgs...)
		require.NoError(t, p.Shutdown(t.Context()))
		assert.Len(t, outcomes.all(), 20)
		assert.Equal(t, bodies, w.bodies())

		_, err := p.Send(t.Context(), keyless("late"))
		assert.ErrorIs(t, err, rocketmq.ErrClosed)
		assert.NoError(t, p.Shutdown(t.Context()))
		_, err = other.Send(t.Context(), keyless("x"))
		assert.NoError(t, err)
	})
}

func TestAbortCallsBackEveryMessageOnce(t *testing.T) {
	for name, abort := range map[string]func(*world, *producer.Producer){
		"Client.Close": func(w *world, _ *producer.Producer) { w.client.Close() },
		"Shutdown out of time": func(w *world, p *producer.Producer) {
			ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
			defer cancel()
			require.ErrorIs(w.t, p.Shutdown(ctx), context.DeadlineExceeded)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				p := w.warmProducer(producer.WithBuffer(10, 1<<20))
				w.holdSends()
				msgs, _ := numbered(keyOnA, 10)
				var outcomes journal[outcome]
				w.sendAsync(p, &outcomes, msgs...)
				blocked := make(chan error)
				go func() { blocked <- p.SendOneway(t.Context(), keyless("blocked")) }()
				synctest.Wait()

				abort(w, p)
				assert.ErrorIs(t, <-blocked, rocketmq.ErrClosed)
				time.Sleep(time.Minute)
				errs := errorsByBody(&outcomes)
				require.Len(t, errs, 10)
				for body, err := range errs {
					assert.ErrorIs(t, err, rocketmq.ErrClosed)
					assert.Equal(t, body == "0", errors.Is(err, rocketmq.ErrOutcomeUnknown), body)
				}
			})
		})
	}
}

func TestStats(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.producer()
		w.failNextSend(broker.Fault{Code: rocketmq.CodeBusy})
		_, err := p.Send(t.Context(), keyless("x"))
		require.NoError(t, err)
		w.failNextSend(broker.Fault{Code: rocketmq.CodeMessageIllegal})
		_, err = p.Send(t.Context(), keyless("x"))
		require.Error(t, err)
		w.holdSends()
		require.NoError(t, p.SendOneway(t.Context(), keyless("x")))

		stats := p.Stats()
		size := stats.BufferedBytes
		assert.Positive(t, size)
		assert.Equal(t, producer.Stats{
			Stored: 1, Failed: 1, Requests: 4, Retries: 1, BytesSent: int64(4 * size), Buffered: 1, BufferedBytes: size, InFlight: 1,
		}, stats)
	})
}

func TestMiddlewareCoversEveryKindOfSend(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var outcomes journal[outcome]
		stamp := producer.WithMiddleware(func(_ context.Context, out *producer.Outgoing) error {
			out.Message.Properties["kind"] = string(out.Kind)
			out.Message.Keys[0] = out.Group
			out.OnDone(func(result producer.Result, err error) { outcomes.add(outcome{result, string(out.Kind), err}) })
			return nil
		})
		p, ctx := w.producer(stamp, producer.WithGroup("shop"), producer.WithChecker(neverKnows, topic)), t.Context()
		msg := &rocketmq.Message{Topic: topic, Keys: []string{"k"}, Properties: map[string]string{"own": "1"}, Body: []byte("x")}
		go func() {
			isRequest := func(r rocketmq.Record) bool { return r.Property("kind") == "request" }
			assert.NoError(t, w.Wait(ctx, func() bool { return slices.ContainsFunc(w.records(), isRequest) }))
			records := w.records()
			assert.NoError(t, p.Reply(ctx, &records[slices.IndexFunc(records, isRequest)], &rocketmq.Message{Keys: msg.Keys, Body: msg.Body}))
		}()
		_, sendErr := p.Send(ctx, msg)
		_, batchErr := p.SendBatch(ctx, []*rocketmq.Message{msg})
		_, transactionErr := p.SendInTransaction(ctx, msg, func(context.Context, producer.Result) error { return nil })
		reply, requestErr := p.Request(ctx, msg)
		require.NoError(t, errors.Join(sendErr, batchErr, transactionErr, requestErr,
			p.SendAsync(ctx, msg, func(producer.Result, error) {}), p.SendOneway(ctx, msg), p.Shutdown(ctx)))

		assert.Equal(t, &rocketmq.Message{Topic: topic, Keys: []string{"k"}, Properties: map[string]string{"own": "1"}, Body: []byte("x")}, msg)
		stored, done := map[string]string{reply.Property("kind"): reply.ID}, make(map[string]string)
		for _, r := range w.records() {
			assert.Equal(t, "shop1", r.Property("KEYS")+r.Property("own"))
			stored[r.Property("kind")] = r.ID
		}
		for _, o := range outcomes.all() {
			assert.NoError(t, o.err)
			done[o.body] = o.ID
		}
		assert.Len(t, outcomes.all(), 7)
		assert.Equal(t, stored, done)
	})
}

func TestMiddlewareLearnsOfRefusals(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		forbidden := errors.New("forbidden")
		var seen []error
		p := w.producer(producer.WithMiddleware(
			func(_ context.Context, out *producer.Outgoing) error {
				out.OnDone(func(_ producer.Result, err error) { seen = append(seen, err) })
				out.OnDone(func(producer.Result, error) { panic("in OnDone") })
				return nil
			},
			func(_ context.Context, out *producer.Outgoing) error {
				if string(out.Message.Body) == "secret" {
					return forbidden
				}
				return nil
			}))
		_, err := p.SendBatch(t.Context(), []*rocketmq.Message{keyless("fine"), keyless("secret")})
		require.ErrorIs(t, err, forbidden)
		require.ErrorIs(t, p.SendOneway(t.Context(), keyless("")), rocketmq.ErrInvalid)
		require.Len(t, seen, 3)
		assert.ErrorIs(t, seen[1], forbidden)
		assert.ErrorIs(t, seen[2], rocketmq.ErrInvalid)
		assert.Empty(t, w.sends.all())
	})
}
