package consumer

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestMessageThatCannotBeStoredForRetryHoldsTheCommit(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		w.refuse(protocol.ReqSendBack, protocol.ReqSend)
		first := w.consume(func(_ context.Context, d *Delivery) error {
			if d.Offset == 5 {
				return errHandler
			}
			return nil
		})
		pass(5 * time.Minute) // long enough to run out of retries, too
		assert.EqualValues(t, 5, w.committed(queue0))
		assert.NotEmpty(t, w.troubles.all())

		crash(first)
		handler, seen := recording()
		w.consume(handler)
		pass(time.Second)
		assert.Equal(t, offsetRange(5, 10), sortedOffsets(seen.all()))
	})
}

func TestRetriesEndInTheDeadLetterTopic(t *testing.T) {
	for name, refused := range map[string][]int32{"send back": nil, "fallback": {protocol.ReqSendBack}} {
		t.Run(name, func(t *testing.T) {
			simulateBoth(t, 1, func(t *testing.T, w *world) {
				body := bytes.Repeat([]byte("订单"), 2000)
				w.Store(queue0, broker.Raw{Body: body, Flag: 7, Properties: "UNIQ_KEY\x01id\x02TAGS\x01paid\x02own\x01值"})
				w.refuse(refused...)
				var seen journal[*Delivery]
				var times journal[time.Duration]
				start := time.Now()
				w.consume(func(_ context.Context, d *Delivery) error {
					seen.add(d)
					times.add(time.Since(start).Truncate(time.Second))
					return errHandler
				}, WithMaxRetries(2))
				pass(time.Hour)

				require.Equal(t, []time.Duration{0, 10 * time.Second, 40 * time.Second}, times.all())
				for retries, d := range seen.all() {
					assert.Equal(t, []any{retries, testTopic, "id", "paid", "值", int32(7)}, []any{d.Retries, d.Topic, d.ID, d.Tag, d.Property("own"), d.Flag})
					assert.Equal(t, body, d.Body)
				}
				assert.Equal(t, []string{string(body)}, w.deadLetters())
				assert.EqualValues(t, 1, w.committed(queue0))
			})
		})
	}
}

func TestRetryAfterNeverComesEarly(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		start, retried := time.Now(), make(chan time.Duration)
		w.consume(func(_ context.Context, d *Delivery) error {
			if d.Retries == 0 {
				return RetryAfter(45*time.Second, errHandler)
			}
			retried <- time.Since(start)
			return nil
		})
		assert.Equal(t, time.Minute, (<-retried).Truncate(time.Second))
	})
}

func TestGroupWithoutRetryQueuesLosesNothing(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.Brokers()[0].SetQueues(protocol.RetryTopic(testGroup), 0, 0)
		w.Intercept(func(r broker.Request) *broker.Fault {
			assert.NotEqualValues(t, protocol.ReqSendBack, r.Code, "such a broker reports success and stores nothing")
			return nil
		})
		_, held := w.hold()
		w.fill(queue0, 1)
		pass(time.Second)
		require.NoError(t, held.all()[0].Nack(nil))
		pass(30 * time.Second)
		assert.EqualValues(t, 0, w.committed(queue0))
		assert.Equal(t, 2, held.len(), "it is retried locally")
	})
}

func TestPanicFailsOneMessageAndIsReportedWithItsStack(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 100)
		var done journal[string]
		w.consume(func(_ context.Context, d *Delivery) error {
			if d.Retries == 0 && d.Offset == 42 {
				panic("boom")
			}
			if d.Retries == 0 && d.Offset == 43 {
				runtime.Goexit()
			}
			done.add(string(d.Body))
			return nil
		}, WithConcurrency(1))
		pass(time.Second)
		assert.Equal(t, 98, done.len())
		pass(15 * time.Second)
		assert.ElementsMatch(t, []string{"42", "43"}, done.all()[98:])

		require.Equal(t, 1, w.troubles.len())
		panicked, ok := errors.AsType[*rocketmq.PanicError](w.troubles.all()[0])
		require.True(t, ok)
		assert.Equal(t, "boom", panicked.Value)
		assert.Contains(t, string(panicked.Stack), "retry_test.go")
	})
}

func TestUndecodableRecordIsReportedAndDeadLettered(t *testing.T) {
	for name, refused := range map[string][]int32{"send back": nil, "fallback": {protocol.ReqSendBack}} {
		t.Run(name, func(t *testing.T) {
			simulateBoth(t, 1, func(t *testing.T, w *world) {
				w.fill(queue0, 1)
				for _, codec := range []protocol.Codec{protocol.Zlib, protocol.LZ4, protocol.Zstd} {
					w.Store(queue0, broker.Raw{SysFlag: protocol.SysFlag(codec), Body: []byte("not compressed at all")})
				}
				w.fill(queue0, 1)
				w.refuse(refused...)
				handler, seen := recording()
				w.consume(handler)
				w.awaitDrained(5 * time.Second)
				assert.Equal(t, []int64{0, 4}, sortedOffsets(seen.all()))
				assert.Equal(t, slices.Repeat([]string{"not compressed at all"}, 3), w.deadLetters())
				assert.True(t, w.reported(ErrUndecodable))
			})
		})
	}
}

func TestFailedDeadLetterReturnsToItsOwnHandler(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1, protocol.PropRetryTopic, "where-it-first-failed")
		var seen journal[*Delivery]
		w.consume(func(_ context.Context, d *Delivery) error { seen.add(d); return errHandler }, WithMaxRetries(2))
		pass(time.Hour)
		require.Equal(t, 3, seen.len())
		for _, d := range seen.all() {
			assert.Equal(t, testTopic, d.Topic)
		}
	})
}
