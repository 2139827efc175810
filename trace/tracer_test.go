package trace_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/rocketmqtest"
	"github.com/rocketmq/rocketmq/trace"
)

const traceTopic = "traces"

// world is a traced producer and an embedded cluster, on fake time.
type world struct {
	*rocketmqtest.Cluster
	t        *testing.T
	client   *client.Client
	tracer   *trace.Tracer
	producer *producer.Producer
	troubles chan error
}

func simulate(t *testing.T, test func(t *testing.T, w *world), options ...trace.Option) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{Cluster: rocketmqtest.Start(t, rocketmqtest.WithMemoryNetwork()), t: t, troubles: make(chan error, 1000)}
		require.NoError(t, w.CreateTopic("orders", 1))
		require.NoError(t, w.CreateTopic(traceTopic, 1))
		log := logrus.New()
		log.SetOutput(io.Discard)
		var err error
		w.client, err = client.New(client.WithNameServers(w.NameServers()...), client.WithDialer(w.Dial),
			client.WithLogger(log), client.WithErrorHook(func(err error) { w.troubles <- err }))
		require.NoError(t, err)
		defer w.client.Close()
		w.tracer, err = trace.New(w.client, append(options, trace.WithTopic(traceTopic))...)
		require.NoError(t, err)
		w.producer, err = producer.New(w.client, w.tracer.Producer())
		require.NoError(t, err)
		test(t, w)
	})
}

func (w *world) send(keys ...string) (id string) {
	result, err := w.producer.Send(w.t.Context(), &rocketmq.Message{Topic: "orders", Keys: keys, Body: []byte("x")})
	require.NoError(w.t, err)
	return result.ID
}

func (w *world) inject(fault rocketmqtest.Fault) {
	fault.On, fault.Topic = rocketmqtest.Send, traceTopic
	_, err := w.Inject(fault)
	require.NoError(w.t, err)
}

func TestAStuckTraceTopicHoldsUpNoSend(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.inject(rocketmqtest.Fault{Latency: 2 * time.Second})
		w.send()
		time.Sleep(time.Second) // its record is on its way
		began := time.Now()
		for range 99 {
			w.send()
		}
		require.Zero(t, time.Since(began), "fake time moves only if a send waits")
		require.NoError(t, w.tracer.Shutdown(t.Context()))
		stats := w.tracer.Stats()
		require.Greater(t, stats.Dropped, int64(90))
		require.Equal(t, trace.Stats{Stored: 100 - stats.Dropped, Dropped: stats.Dropped}, stats)
		require.ErrorContains(t, <-w.troubles, "the buffer was full")
	}, trace.WithBuffer(1024))
}

func TestARefusedTraceIsCountedAndReported(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.inject(rocketmqtest.Fault{Code: rocketmq.CodeNoPermission})
		w.send()
		require.ErrorIs(t, <-w.troubles, rocketmq.ErrAccessDenied)
		require.NoError(t, w.tracer.Shutdown(t.Context()))
		w.send()
		require.Equal(t, trace.Stats{Failed: 1, Dropped: 1}, w.tracer.Stats())
	})
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.inject(rocketmqtest.Fault{Latency: time.Minute})
		w.send()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		require.ErrorIs(t, w.tracer.Shutdown(ctx), context.DeadlineExceeded)
		require.Equal(t, time.Second, time.Since(began))
		require.Equal(t, trace.Stats{Failed: 1}, w.tracer.Stats())
	})
}

func TestEveryIDIsIndexedOnceWhateverTheKeys(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		ids := []string{w.send(strings.Repeat("k", 30_000), "last")}
		for n := range 1500 {
			ids = append(ids, w.send("shared", fmt.Sprint("order-", n)))
		}
		require.NoError(t, w.tracer.Shutdown(t.Context()))
		require.Equal(t, trace.Stats{Stored: 1501}, w.tracer.Stats())
		records, indexed := w.Records(traceTopic), make(map[string]int)
		for _, r := range records {
			for _, key := range r.Keys() {
				indexed[key]++
			}
		}
		require.Less(t, len(records), 10)
		require.LessOrEqual(t, indexed["shared"], len(records))
		for _, id := range ids {
			require.Equal(t, 1, indexed[id])
		}
	})
}

func TestReadingTheTraceIsNotTraced(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.send()
		reader, err := consumer.NewPush(w.client, "reader", consumer.WithStart(consumer.FromFirst), w.tracer.Consumer())
		require.NoError(t, err)
		require.NoError(t, reader.Subscribe(traceTopic, consumer.All(), func(context.Context, *consumer.Delivery) error { return nil }))
		require.NoError(t, reader.Start(t.Context()))
		time.Sleep(time.Minute)
		require.EqualValues(t, 1, reader.Stats().Acked)
		require.Equal(t, trace.Stats{Stored: 1}, w.tracer.Stats())
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, option := range []trace.Option{nil, trace.WithTopic(""), trace.WithTopic("a b"), trace.WithBuffer(0)} {
			_, err := trace.New(w.client, option)
			require.ErrorIs(t, err, rocketmq.ErrInvalid)
		}
	})
}
