package e2e

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
)

// deliveryLog collects what handlers are given.
type deliveryLog struct {
	mu         sync.Mutex
	deliveries []*consumer.Delivery
}

func (l *deliveryLog) handle(_ context.Context, d *consumer.Delivery) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deliveries = append(l.deliveries, d)
	return nil
}

func (l *deliveryLog) all() []*consumer.Delivery {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.deliveries)
}

func (l *deliveryLog) len() int { return len(l.all()) }

func (l *deliveryLog) bodies() (bodies []string) {
	for _, d := range l.all() {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// newPushOn returns a push consumer that starts from the first message unless an option says otherwise.
func (c *cluster) newPushOn(on *client.Client, group string, options ...consumer.Option) *consumer.DefaultPushConsumer {
	c.t.Helper()
	pc, err := consumer.NewPush(on, group, append([]consumer.Option{consumer.WithStart(consumer.FromFirst)}, options...)...)
	require.NoError(c.t, err)
	return pc
}

// runHandler starts such a consumer on a client of its own.
func (c *cluster) runHandler(group, topic string, filter consumer.Filter, handler consumer.Handler, options ...consumer.Option) *consumer.DefaultPushConsumer {
	c.t.Helper()
	pc := c.newPushOn(c.newClient(), group, options...)
	require.NoError(c.t, pc.Subscribe(topic, filter, handler))
	require.NoError(c.t, pc.Start(c.ctx))
	return pc
}

// sendNumbers sends messages whose bodies are the numbers from and up to, each
// changed by shape if there is one. It returns when consumers can see them.
func (c *cluster) sendNumbers(topic string, from, to int, shape func(n int, m *rocketmq.Message)) {
	c.t.Helper()
	total := func() (sum int) {
		for _, end := range c.maxOffsets(topic) {
			sum += int(end)
		}
		return sum
	}
	before := total()
	p := c.patientProducer(c.newClient())
	var failure atomic.Error
	done := func(_ producer.Result, err error) {
		if err != nil {
			failure.Store(err)
		}
	}
	for n := from; n < to; n++ {
		m := rocketmq.Message{Topic: topic, Body: []byte(strconv.Itoa(n))}
		if shape != nil {
			shape(n, &m)
		}
		if err := p.SendAsync(c.ctx, &m, done); err != nil {
			c.t.Fatal(err)
		}
	}
	require.NoError(c.t, p.Shutdown(c.ctx))
	require.NoError(c.t, failure.Load())
	c.await("the brokers to index what was sent", func() bool { return total() >= before+to-from })
}

func numberTexts(from, to int) (texts []string) {
	for n := from; n < to; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}
