package rocketmqtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

var errNoStock = errors.New("no stock")

func newOrder(t *testing.T) *rocketmqtest.Delivery {
	return rocketmqtest.NewDelivery(t, &rocketmq.Message{
		Topic: topic, Tag: "paid", Keys: []string{"a", "b"}, ShardingKey: "k", Properties: map[string]string{"n": "1"}, Body: []byte("order"),
	})
}

func TestHandleShowsTheHandlersChoice(t *testing.T) {
	for _, want := range []rocketmqtest.Outcome{
		{Fate: rocketmqtest.Acked},
		{Fate: rocketmqtest.Retried, Err: errNoStock},
		{Fate: rocketmqtest.Retried, Err: consumer.RetryAfter(time.Minute, errNoStock), Delay: time.Minute},
		{Fate: rocketmqtest.DeadLettered, Err: consumer.DeadLetter(errNoStock)},
	} {
		order := newOrder(t)
		order.Retries = 20
		require.Equal(t, want, order.Handle(t.Context(), func(_ context.Context, d *consumer.Delivery) error {
			require.Equal(t, []string{topic, "paid", "k", "1", "order"}, []string{d.Topic, d.Tag, d.ShardingKey(), d.Property("n"), string(d.Body)})
			require.Equal(t, []string{"a", "b"}, d.Keys())
			require.Equal(t, 20, d.Retries)
			require.NotEmpty(t, d.ID)
			return want.Err
		}))
	}
}

func TestHandleBatchSplitsAPartialResult(t *testing.T) {
	outcomes := rocketmqtest.HandleBatch(t.Context(), func(_ context.Context, ds []*consumer.Delivery) error {
		require.NoError(t, ds[3].Ack())
		return consumer.AckThrough(0, consumer.DeadLetter(errNoStock))
	}, newOrder(t), newOrder(t), newOrder(t), newOrder(t))
	require.Len(t, outcomes, 4)
	for index, want := range []rocketmqtest.Fate{rocketmqtest.Acked, rocketmqtest.DeadLettered, rocketmqtest.Retried, rocketmqtest.Acked} {
		require.Equal(t, want, outcomes[index].Fate, index)
	}
	require.ErrorIs(t, outcomes[1].Err, errNoStock)
}

func TestManualDeliveryStaysOpenUntilItsFirstDecision(t *testing.T) {
	d, told := newOrder(t), make(chan error, 1)
	d.OnFinish(func(err error) { told <- err })
	require.NoError(t, d.Extend())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, rocketmqtest.Unfinished, d.Wait(ended).Fate)

	go func() { _ = d.Nack(errNoStock) }()
	want := rocketmqtest.Outcome{Fate: rocketmqtest.Retried, Err: errNoStock}
	require.Equal(t, want, d.Wait(t.Context()))
	require.ErrorIs(t, <-told, errNoStock)
	require.NoError(t, d.Ack())
	require.Equal(t, want, d.Outcome())
}
