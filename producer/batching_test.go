package producer_test

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
)

func TestLoneSendsDoNotLingerAndTakeTurns(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, start, counts := w.producer(), time.Now(), make(map[rocketmq.Queue]int)
		for range 12 {
			result, err := p.Send(t.Context(), keyless("x"))
			require.NoError(t, err)
			counts[result.Queue]++
		}
		assert.Zero(t, time.Since(start))
		for _, q := range w.Queues(topic) {
			assert.Equal(t, 3, counts[q])
		}
	})
}

func TestConcurrentSendsShareRequestsAndSpreadEvenly(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const senders, each = 64, 50
		p := w.warmProducer()
		w.failSends("", broker.Fault{Delay: time.Millisecond})
		var sending sync.WaitGroup
		for range senders {
			sending.Go(func() {
				for range each {
					_, err := p.Send(t.Context(), keyless("x"))
					assert.NoError(t, err)
				}
			})
		}
		sending.Wait()
		assert.Less(t, len(w.sends.all()), senders*each/6)
		for _, q := range w.Queues(topic) {
			_, count := w.Range(q)
			assert.InDelta(t, senders*each/4, count, senders*each/8, q)
		}
	})
}

func TestBatchesKeepToTheirLimits(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		msgs, bodies := numbered(keyOnA, 25)
		p := w.warmProducer(producer.WithBatchLimit(10, 1<<20))
		_, err := p.SendBatch(t.Context(), msgs)
		require.NoError(t, err)
		assert.Len(t, w.sends.all(), 3)
		assert.Equal(t, bodies, w.bodies())

		_, err = w.warmProducer(producer.WithBatchLimit(100, 500)).SendBatch(t.Context(), msgs)
		require.NoError(t, err)
		for _, request := range w.sends.all() {
			assert.LessOrEqual(t, len(request.Body), 500)
		}

		_, err = w.warmProducer(producer.WithBatchLimit(1, 1<<20)).SendBatch(t.Context(), msgs)
		require.NoError(t, err)
		assert.Len(t, w.sends.all(), 25)
	})
}

func TestSendBatchLargerThanTheBuffer(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		msgs, bodies := numbered(keyOnA, 100)
		_, err := w.producer(producer.WithBuffer(7, 1<<20)).SendBatch(t.Context(), msgs)
		require.NoError(t, err)
		assert.Equal(t, bodies, w.bodies())
	})
}

func TestMarkedMessagesGoAlone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, retryTopic := w.warmProducer(), protocol.RetryTopic("billing")
		w.CreateGroup("billing")
		w.CreateTopic(retryTopic, 1)
		msgs := []*rocketmq.Message{{Topic: retryTopic, Keys: []string{"k"}, Body: []byte("x")}}
		for name, value := range map[string]string{
			"DELAY": "3", "TIMER_DELAY_SEC": "60", "TIMER_DELAY_MS": "60000", "TIMER_DELIVER_MS": strconv.FormatInt(time.Now().UnixMilli()+60000, 10),
			"TRAN_MSG": "true", "CORRELATION_ID": "1", "WAIT": "false",
		} {
			msgs = append(msgs, &rocketmq.Message{Topic: topic, Properties: map[string]string{name: value}, Body: []byte(name)})
		}
		for _, msg := range msgs {
			_, err := p.SendBatch(t.Context(), []*rocketmq.Message{msg, msg})
			require.NoError(t, err)
		}
		assert.Len(t, w.sends.all(), 2*len(msgs))
		assert.ElementsMatch(t, []string{"CORRELATION_ID", "CORRELATION_ID", "WAIT", "WAIT"}, w.bodies())
	})
}

func TestMixedCodecsStillBatch(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		large := strings.Repeat("large ", 1000)
		var msgs []*rocketmq.Message
		for range 50 {
			msgs = append(msgs, keyless("small"), keyless(large))
		}
		_, err := w.warmProducer().SendBatch(t.Context(), msgs)
		require.NoError(t, err)
		assert.Len(t, w.sends.all(), 2)
		assert.Equal(t, 50*len(large)+50*len("small"), len(strings.Join(w.bodies(), "")))
	})
}

func TestCompressionStartsAtTheThreshold(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for threshold, p := range map[int]*producer.Producer{4096: w.producer(), 1000: w.producer(producer.WithCompressionThreshold(1000))} {
			w.sends.clear()
			for _, size := range []int{threshold - 1, threshold} {
				_, err := p.Send(t.Context(), keyless(strings.Repeat("x", size)))
				require.NoError(t, err)
			}
			assert.Len(t, w.sends.all()[0].Body, threshold-1)
			assert.Less(t, len(w.sends.all()[1].Body), 200)
		}
	})
}

func TestOneBadMessageFailsAloneWithItsSuccessors(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.warmProducer()
		w.onSend(func(r broker.Request) *broker.Fault {
			if bytes.Contains(r.Body, []byte("poison")) {
				return &broker.Fault{Code: rocketmq.CodeMessageIllegal}
			}
			return nil
		})
		_, err := p.SendBatch(t.Context(), []*rocketmq.Message{
			keyed(keyOnA, "before"), keyed(otherKeyOnA, "other 1"), keyed(keyOnA, "poison"), keyed(otherKeyOnA, "other 2"), keyed(keyOnA, "after"),
		})
		var failed *producer.BatchError
		require.ErrorAs(t, err, &failed)
		assert.Len(t, failed.Unwrap(), 2)
		assert.ErrorAs(t, failed.Errors[2], new(*rocketmq.BrokerError))
		assert.ErrorIs(t, failed.Errors[4], producer.ErrPredecessorFailed)
		assert.Equal(t, []string{"before", "other 1", "other 2"}, w.bodies())
	})
}

func TestSendAsyncIsDoneWithTheMessageOnReturn(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, release := w.producer(), w.holdSends()
		msg := &rocketmq.Message{Topic: topic, ShardingKey: keyOnA, Keys: []string{""}, Properties: map[string]string{}, Body: []byte{0}}
		for _, text := range []string{"1", "2", "3"} {
			msg.Body[0], msg.Keys[0], msg.Properties["n"] = text[0], text, text
			require.NoError(t, p.SendOneway(t.Context(), msg))
		}
		synctest.Wait()
		release()
		w.flush(p)
		require.Equal(t, []string{"1", "2", "3"}, w.bodies())
		for _, r := range w.records() {
			assert.Equal(t, string(r.Body)+string(r.Body), r.Property("KEYS")+r.Property("n"))
		}
	})
}

func TestSelectors(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		queues := w.Queues(topic)
		queueOf := func(option producer.Option, key string) (rocketmq.Queue, error) {
			result, err := w.producer(option).Send(t.Context(), keyed(key, "x"))
			return result.Queue, err
		}
		constant := func(index int) producer.Option {
			return producer.WithSelector(func(rocketmq.Message, []rocketmq.Queue) int { return index })
		}
		queue, err := queueOf(constant(3), "")
		require.NoError(t, err)
		assert.Equal(t, queues[3], queue)
		_, err = queueOf(constant(4), "")
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)

		// FNV-1a of "a" is 0xe40c292c, and of "foobar" 0xbf9cf968.
		seven := make([]rocketmq.Queue, 7)
		assert.Equal(t, 0xe40c292c%7, producer.FNVHash(*keyed("a", ""), seven))
		assert.Equal(t, 0xbf9cf968%7, producer.FNVHash(*keyed("foobar", ""), seven))
		assert.Equal(t, producer.AnyQueue, producer.FNVHash(*keyless(""), seven))

		random, repeats, last := w.producer(producer.WithRandomQueues()), 0, rocketmq.Queue{}
		for range 200 {
			result, err := random.Send(t.Context(), keyless("x"))
			require.NoError(t, err)
			if result.Queue == last {
				repeats++
			}
			last = result.Queue
		}
		assert.InDelta(t, 50, repeats, 45)
	})
}
