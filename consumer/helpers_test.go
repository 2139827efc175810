package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	testTopic = "orders"
	testGroup = "billing"
)

var (
	queue0     = rocketmq.Queue{Topic: testTopic, Broker: "broker-a"}
	errHandler = errors.New("the handler failed")
)

// world is an embedded cluster on fake time, where the real default timers cost nothing.
type world struct {
	*broker.Cluster
	t        *testing.T
	network  *memnet.Network
	troubles journal[error]
}

// simulate runs a test in a world with one broker, whose testTopic has that many queues.
func simulate(t *testing.T, queues int, test func(t *testing.T, w *world)) {
	simulateOn(t, broker.Config{Brokers: 1}, queues, test)
}

func simulateOn(t *testing.T, config broker.Config, queues int, test func(t *testing.T, w *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		config.Network = new(memnet.Network)
		w := &world{Cluster: broker.Start(t, config), t: t, network: config.Network}
		if queues > 0 {
			w.CreateTopic(testTopic, queues)
		}
		test(t, w)
	})
}

// simulateBoth is simulate for both release lines.
func simulateBoth(t *testing.T, queues int, test func(t *testing.T, w *world)) {
	t.Parallel()
	for name, version := range map[string]broker.Version{"4.9": broker.V4, "5.x": broker.V5} {
		t.Run(name, func(t *testing.T) { simulateOn(t, broker.Config{Brokers: 1, Version: version}, queues, test) })
	}
}

func (w *world) client(options ...client.Option) *client.Client {
	log := logrus.New()
	log.SetOutput(w.t.Output())
	c, err := client.New(append([]client.Option{
		client.WithNameServers(w.NameServers()...), client.WithDialer(w.network.Dial),
		client.WithLogger(log), client.WithErrorHook(w.troubles.add),
	}, options...)...)
	require.NoError(w.t, err)
	w.t.Cleanup(c.Close)
	return c
}

// push returns a consumer of testGroup on a client of its own. It starts from the first message.
func (w *world) push(options ...Option) *DefaultPushConsumer {
	c, err := NewPush(w.client(), testGroup, append([]Option{WithStart(FromFirst)}, options...)...)
	require.NoError(w.t, err)
	return c
}

// consume starts a consumer of testTopic.
func (w *world) consume(handler Handler, options ...Option) *DefaultPushConsumer {
	c := w.push(options...)
	require.NoError(w.t, c.Subscribe(testTopic, All(), handler))
	require.NoError(w.t, c.Start(w.t.Context()))
	return c
}

// hold starts a manual consumer of testTopic that only collects its deliveries.
func (w *world) hold(options ...Option) (*DefaultPushConsumer, *journal[*Delivery]) {
	c, held := w.push(options...), new(journal[*Delivery])
	require.NoError(w.t, c.SubscribeManual(testTopic, All(), func(_ context.Context, d *Delivery) { held.add(d) }))
	require.NoError(w.t, c.Start(w.t.Context()))
	return c, held
}

// crash ends a consumer as a killed process would.
func crash(c *DefaultPushConsumer) { c.member.instance.Close() }

// fill stores n messages in a queue, with properties as pairs of name and value.
func (w *world) fill(q rocketmq.Queue, n int, properties ...string) {
	for range n {
		_, offset := w.Range(q)
		stored := protocol.AppendProperty(nil, protocol.PropUniqueKey, fmt.Sprint(q, "/", offset))
		for pair := range slices.Chunk(properties, 2) {
			stored = protocol.AppendProperty(stored, pair[0], pair[1])
		}
		w.Store(q, broker.Raw{Body: fmt.Append(nil, offset), Properties: rocketmq.Properties(stored)})
	}
}

// pass lets fake time go by, and returns when everything has come to rest.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// await waits for a condition, for at most limit of fake time.
func (w *world) await(limit time.Duration, what string, done func() bool) {
	w.t.Helper()
	for start := time.Now(); !done(); pass(limit / 500) {
		require.Less(w.t, time.Since(start), limit, "gave up waiting for %s", what)
	}
}

// committed returns testGroup's offset, or -1.
func (w *world) committed(q rocketmq.Queue) int64 {
	if offset, ok := w.Committed(testGroup, q.Topic)[q]; ok {
		return offset
	}
	return -1
}

func (w *world) awaitDrained(limit time.Duration) {
	w.t.Helper()
	w.await(limit, "every queue's end to be committed", func() bool {
		return !slices.ContainsFunc(w.Queues(testTopic), func(q rocketmq.Queue) bool {
			_, end := w.Range(q)
			return w.committed(q) != end
		})
	})
}

// refuse makes the brokers answer some requests with an error, until the result is called.
func (w *world) refuse(codes ...int32) (remove func()) {
	return w.Intercept(func(r broker.Request) *broker.Fault {
		if slices.Contains(codes, r.Code) {
			return &broker.Fault{Code: rocketmq.CodeSystemError, Remark: "refused by the test"}
		}
		return nil
	})
}

func (w *world) reported(target error) bool {
	return slices.ContainsFunc(w.troubles.all(), func(err error) bool { return errors.Is(err, target) })
}

// journal is a list that many goroutines add to.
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

func (j *journal[T]) len() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.items)
}

// recording returns a handler that notes each delivery and acknowledges it.
func recording() (Handler, *journal[*Delivery]) {
	seen := new(journal[*Delivery])
	return func(_ context.Context, d *Delivery) error {
		seen.add(d)
		return nil
	}, seen
}

func offsetsOf(ds []*Delivery) (offsets []int64) {
	for _, d := range ds {
		offsets = append(offsets, d.Offset)
	}
	return offsets
}

func sortedOffsets(ds []*Delivery) []int64 { return slices.Sorted(slices.Values(offsetsOf(ds))) }

func byOffset(ds []*Delivery) []*Delivery {
	return slices.SortedFunc(slices.Values(ds), func(a, b *Delivery) int { return int(a.Offset - b.Offset) })
}

func offsetRange(from, to int64) (offsets []int64) {
	for ; from < to; from++ {
		offsets = append(offsets, from)
	}
	return offsets
}
