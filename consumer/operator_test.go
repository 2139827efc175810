package consumer

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func operatorRequest(code int32, group, body string) *remoting.Command {
	request := &remoting.Command{Code: code, Body: []byte(body)}
	request.Fields.Add("topic", testTopic)
	request.Fields.Add("group", group)
	request.Fields.Add("consumerGroup", group)
	return request
}

func TestPushedResetInBothForms(t *testing.T) {
	for name, body := range map[string]string{
		"map":  `{"offsetTable":{{"brokerName":"broker-a","queueId":0,"topic":"orders"}:2,{"brokerName":"other","queueId":0,"topic":"orders"}:1}}`,
		"list": `{"offsetTable":[{"brokerName":"broker-a","offset":2,"queueId":0,"topic":"orders"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				w.fill(queue0, 5)
				c, held := w.hold()
				pass(time.Second)
				assert.Nil(t, c.member.Serve(t.Context(), nil, operatorRequest(protocol.ReqPushResetOffsets, "another", body)))
				require.NoError(t, c.member.Serve(t.Context(), nil, operatorRequest(protocol.ReqPushResetOffsets, testGroup, body)).Err(""))
				assert.EqualValues(t, 2, w.committed(queue0))
				require.ErrorIs(t, held.all()[0].Ack(), ErrRevoked)
				pass(time.Second)
				assert.Equal(t, offsetRange(2, 5), sortedOffsets(held.all()[5:]))
			})
		})
	}
}

func TestMalformedResetIsReportedAndChangesNothing(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5)
		handler, seen := recording()
		c := w.consume(handler)
		const good = `{"brokerName":"broker-a","queueId":0,"topic":"orders"}:1`
		for _, body := range []string{
			``, `{}`, `{"offsetTable":7}`, `{"offsetTable":{` + good,
			`{"offsetTable":{` + good + `,{"brokerName":"broker-a","queueId":1,"topic":"orders"}:-1}}`,
			`{"offsetTable":{` + good + `,{"brokerName":"broker-a","queueId":1,"topic":"refunds"}:1}}`,
			`{"offsetTable":{{"brokerName":"broker-a","queueId":0,"topic":"orders"}:null}}`,
			`{"offsetTable":{{"brokerName":"broker-a","topic":"orders"}:1}}`,
			`{"offsetTable":[{"brokerName":"broker-a","queueId":0,"topic":"orders"}]}`,
			`{"offsetTable":[{"brokerName":"broker-a","offset":1,"topic":"orders"}]}`,
		} {
			pass(time.Minute)
			before := w.troubles.len()
			c.member.Serve(t.Context(), nil, operatorRequest(protocol.ReqPushResetOffsets, testGroup, body))
			pass(time.Second)
			require.Equal(t, before+1, w.troubles.len(), body)
			assert.ErrorContains(t, w.troubles.all()[before], "malformed")
		}
		assert.Equal(t, 5, seen.len())
		assert.EqualValues(t, 5, w.committed(queue0))
	})
}

func TestServerSideResetReachesIdleAndPausedQueues(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5)
		handler, seen := recording()
		c := w.consume(handler)
		reset := func() {
			request := operatorRequest(protocol.ReqResetOffsets, testGroup, "")
			request.Fields.AddInt("timestamp", 1)
			request.Fields.AddBool("isForce", true)
			_, err := c.member.instance.CallMaster(t.Context(), queue0, request)
			require.NoError(t, err)
		}
		w.awaitDrained(2 * time.Second)
		reset()
		pass(22 * time.Second)
		assert.Equal(t, 10, seen.len())
		assert.EqualValues(t, 5, w.committed(queue0))

		c.Pause()
		pass(time.Minute)
		reset()
		pass(time.Minute)
		assert.EqualValues(t, 0, w.committed(queue0), "no commit undoes the reset")
		c.Resume()
		w.awaitDrained(2 * time.Second)
		assert.Equal(t, 15, seen.len())
	})
}

func TestRunningInfoShowsAStuckQueue(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		c, held := w.hold()
		began := time.Now()
		pass(time.Second)
		for _, d := range slices.Delete(byOffset(held.all()), 3, 5) {
			require.NoError(t, d.Ack())
		}
		pass(79 * time.Second)
		info := c.member.runningInfo(t.Context(), true)
		about := info.Queues[queue0]
		assert.InDelta(t, began.UnixMilli(), about.ConsumedAt, 5000)
		assert.Equal(t, protocol.ProcessQueueInfo{Offset: 3, MinOffset: 3, MaxOffset: 4, Messages: 2, PulledAt: began.UnixMilli(), ConsumedAt: about.ConsumedAt}, about)
		assert.InDelta(t, 8.0/80, info.Rates[testTopic].Acked, 0.001)
		assert.Contains(t, info.Stacks, "goroutine ")
	})
}

// consumeDirectly asks the broker to have a member handle queue0's first message.
func (w *world) consumeDirectly(m *member) (protocol.DirectResult, error) {
	request := operatorRequest(protocol.ReqConsumeDirectly, testGroup, "")
	request.Fields.Add("clientId", m.instance.ID)
	request.Fields.Add("msgId", w.Records(testTopic)[0].OffsetID())
	answer, err := m.instance.Remoting.Invoke(w.t.Context(), w.Brokers()[0].Addr(), request)
	require.NoError(w.t, err)
	if err := answer.Err(""); err != nil {
		return protocol.DirectResult{}, err
	}
	return protocol.Unmarshal[protocol.DirectResult](answer.Body)
}

func TestConsumeDirectlyReturnsTheOutcomeAndDisturbsNothing(t *testing.T) {
	single := func(h Handler) func(*DefaultPushConsumer) error {
		return func(c *DefaultPushConsumer) error { return c.Subscribe(testTopic, All(), h) }
	}
	batch := func(result error) func(*DefaultPushConsumer) error {
		return func(c *DefaultPushConsumer) error {
			return c.SubscribeBatch(testTopic, All(), func(context.Context, []*Delivery) error { return result })
		}
	}
	later := func(finish func(*Delivery) error) func(*DefaultPushConsumer) error {
		return func(c *DefaultPushConsumer) error {
			return c.SubscribeManual(testTopic, All(), func(_ context.Context, d *Delivery) {
				time.AfterFunc(time.Second, func() { _ = finish(d) })
			})
		}
	}
	for name, test := range map[string]struct {
		subscribe       func(*DefaultPushConsumer) error
		outcome, remark string
	}{
		"success":     {single(func(context.Context, *Delivery) error { return nil }), protocol.DirectSuccess, ""},
		"dead letter": {single(func(_ context.Context, d *Delivery) error { return DeadLetter(fmt.Errorf("%s", d.Queue)) }), protocol.DirectLater, "orders@broker-a#0"},
		"panic":       {single(func(context.Context, *Delivery) error { panic("boom") }), protocol.DirectPanic, "boom"},
		"stuck":       {single(func(context.Context, *Delivery) error { time.Sleep(20 * time.Second); return nil }), protocol.DirectLater, "within 8s"},
		"batch":       {batch(AckThrough(0, errHandler)), protocol.DirectSuccess, ""},
		"batch fails": {batch(AckThrough(-1, errHandler)), protocol.DirectLater, errHandler.Error()},
		"ack":         {later((*Delivery).Ack), protocol.DirectSuccess, ""},
		"nack":        {later(func(d *Delivery) error { return d.Nack(errHandler) }), protocol.DirectLater, errHandler.Error()},
		"no ack":      {later((*Delivery).Extend), protocol.DirectLater, "within 8s"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				w.fill(queue0, 2)
				c := w.push()
				c.Pause()
				require.NoError(t, test.subscribe(c))
				require.NoError(t, c.Start(t.Context()))
				result, err := w.consumeDirectly(c.member)
				require.NoError(t, err)
				assert.Equal(t, test.outcome, result.Outcome)
				assert.Contains(t, result.Remark, test.remark)

				pass(time.Minute)
				assert.EqualValues(t, 0, w.committed(queue0))
				assert.Empty(t, w.Records(protocol.RetryTopic(testGroup)))
				assert.Empty(t, w.Records(protocol.DeadLetterTopic(testGroup)))
			})
		})
	}
}

func TestConsumeDirectlyNeedsAHandler(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		_, err := w.consumeDirectly(w.startPuller().member)
		assert.ErrorContains(t, err, "a pull consumer has no handler")

		w.CreateTopic("refunds", 1)
		c := w.push()
		handler, _ := recording()
		require.NoError(t, c.Subscribe("refunds", All(), handler))
		require.NoError(t, c.Start(t.Context()))
		_, err = w.consumeDirectly(c.member)
		assert.ErrorContains(t, err, "not subscribed to orders")
		assert.Equal(t, rocketmq.CodeSystemError, c.member.Serve(t.Context(), nil, operatorRequest(protocol.ReqConsumeDirectly, testGroup, "junk")).Status())
	})
}
