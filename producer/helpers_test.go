package producer_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/producer"
)

const (
	topic = "orders"
	// With two queues on each of two brokers, these keys belong to broker-a and broker-b.
	keyOnA, otherKeyOnA, keyOnB = "d", "h", "b"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is an embedded cluster on fake time, where the default timeouts cost nothing.
type world struct {
	*broker.Cluster
	t        *testing.T
	client   *client.Client
	troubles journal[error]
	sends    journal[broker.Request]
}

func simulate(t *testing.T, test func(t *testing.T, w *world)) { simulateOn(t, broker.Config{}, test) }

func simulateOn(t *testing.T, config broker.Config, test func(t *testing.T, w *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		config.Network = new(memnet.Network)
		w := &world{Cluster: broker.Start(t, config), t: t}
		w.CreateTopic(topic, 2)
		w.onSend(func(r broker.Request) *broker.Fault {
			w.sends.add(r)
			return nil
		})
		var err error
		w.client, err = client.New(client.WithNameServers(w.NameServers()...), client.WithDialer(config.Network.Dial),
			client.WithLogger(silentLog()), client.WithErrorHook(w.troubles.add))
		require.NoError(t, err)
		t.Cleanup(w.client.Close)
		test(t, w)
	})
}

func silentLog() *logrus.Logger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

func (w *world) producer(options ...producer.Option) *producer.Producer {
	p, err := producer.New(w.client, options...)
	require.NoError(w.t, err)
	return p
}

// warmProducer has learned that every broker takes batches, on a topic of
// which the tests ignore the records tagged "warm".
func (w *world) warmProducer(options ...producer.Option) *producer.Producer {
	p := w.producer(options...)
	for _, q := range w.Queues(topic) {
		_, err := p.Send(w.t.Context(), &rocketmq.Message{Topic: topic, Tag: "warm", ShardingKey: "warm", Body: []byte("warm")}, producer.ToQueue(q))
		require.NoError(w.t, err)
	}
	w.sends.clear()
	return p
}

func (w *world) onSend(hook broker.Hook) (remove func()) {
	return w.Intercept(func(r broker.Request) *broker.Fault {
		if !r.IsSend() {
			return nil
		}
		return hook(r)
	})
}

// failSends strikes the sends to one broker, or with "" to all.
func (w *world) failSends(server string, fault broker.Fault) (heal func()) {
	return w.onSend(func(r broker.Request) *broker.Fault {
		if server != "" && r.Server != server {
			return nil
		}
		return &fault
	})
}

// failNextSend strikes one request.
func (w *world) failNextSend(fault broker.Fault) {
	var once sync.Once
	w.onSend(func(broker.Request) (struck *broker.Fault) {
		once.Do(func() { struck = &fault })
		return struck
	})
}

// holdSends keeps all sends waiting at the brokers.
func (w *world) holdSends() (release func()) {
	hold := make(chan struct{})
	w.failSends("", broker.Fault{Hold: hold})
	return sync.OnceFunc(func() { close(hold) })
}

func (w *world) records() []rocketmq.Record {
	return slices.DeleteFunc(w.Records(topic), func(r rocketmq.Record) bool { return r.Tag == "warm" })
}

func (w *world) bodies() (bodies []string) {
	for _, r := range w.records() {
		bodies = append(bodies, string(r.Body))
	}
	return bodies
}

func (w *world) reported(target error) bool {
	synctest.Wait()
	return slices.ContainsFunc(w.troubles.all(), func(err error) bool { return errors.Is(err, target) })
}

type outcome struct {
	producer.Result
	body string
	err  error
}

// sendAsync notes each message's outcome in the journal.
func (w *world) sendAsync(p *producer.Producer, outcomes *journal[outcome], msgs ...*rocketmq.Message) {
	for _, msg := range msgs {
		body := string(msg.Body)
		require.NoError(w.t, p.SendAsync(w.t.Context(), msg, func(result producer.Result, err error) { outcomes.add(outcome{result, body, err}) }))
	}
}

func (w *world) flush(p *producer.Producer) { require.NoError(w.t, p.Flush(w.t.Context())) }

// brokersOf sends n keyless messages, one at a time and 10 ms apart, and counts them by broker.
func (w *world) brokersOf(p *producer.Producer, n int) map[string]int {
	counts := make(map[string]int)
	for range n {
		result, err := p.Send(w.t.Context(), keyless("x"))
		require.NoError(w.t, err)
		counts[result.Queue.Broker]++
		time.Sleep(10 * time.Millisecond)
	}
	return counts
}

func keyless(body string) *rocketmq.Message { return keyed("", body) }

func keyed(key, body string) *rocketmq.Message {
	return &rocketmq.Message{Topic: topic, ShardingKey: key, Body: []byte(body)}
}

// numbered returns n messages whose bodies count from 0.
func numbered(key string, n int) (msgs []*rocketmq.Message, bodies []string) {
	for i := range n {
		msgs, bodies = append(msgs, keyed(key, strconv.Itoa(i))), append(bodies, strconv.Itoa(i))
	}
	return msgs, bodies
}

func errorsByBody(outcomes *journal[outcome]) map[string]error {
	errs := make(map[string]error)
	for _, o := range outcomes.all() {
		if _, twice := errs[o.body]; twice {
			panic(fmt.Sprintf("two callbacks for %q", o.body))
		}
		errs[o.body] = o.err
	}
	return errs
}

type journal[T any] struct {
	mu    sync.Mutex
	items []T
}

func (j *journal[T]) add(item T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, item)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}

func (j *journal[T]) clear() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = nil
}
