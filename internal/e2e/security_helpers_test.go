package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/producer"
)

// link is a client under test, with a producer on it.
type link struct {
	c        *cluster
	client   *client.Client
	producer *producer.Producer
}

func (c *cluster) newLink(options ...client.Option) link { return c.linkOver(c.newClient(options...)) }

func (c *cluster) linkOver(made *client.Client) link {
	return link{c, made, c.patientProducer(made)}
}

func (l link) send(topic, body string) (producer.Result, error) {
	return l.producer.Send(l.c.ctx, &rocketmq.Message{Topic: topic, Body: []byte(body)})
}

// linkConsumer passes on every delivery, and fails those whose body is "fail".
type linkConsumer struct {
	*consumer.DefaultPushConsumer
	c          *cluster
	deliveries chan rocketmq.Record
}

func (l link) start(group, topic string, options ...consumer.Option) (linkConsumer, error) {
	pc, err := consumer.NewPush(l.client, group, append(options, consumer.WithStart(consumer.FromFirst))...)
	require.NoError(l.c.t, err)
	deliveries := make(chan rocketmq.Record, 1000)
	require.NoError(l.c.t, pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		if deliveries <- d.Record; string(d.Body) == "fail" {
			return errors.New("the handler fails on purpose")
		}
		return nil
	}))
	return linkConsumer{pc, l.c, deliveries}, pc.Start(l.c.ctx)
}

func (l link) consume(group, topic string, options ...consumer.Option) linkConsumer {
	l.c.t.Helper()
	started, err := l.start(group, topic, options...)
	require.NoError(l.c.t, err)
	return started
}

func (lc linkConsumer) next() rocketmq.Record {
	lc.c.t.Helper()
	lc.c.await("a delivery", func() bool { return len(lc.deliveries) > 0 })
	return <-lc.deliveries
}

// exchange sends single, compressed and batched messages to an unread topic, and consumes them.
func (l link) exchange(group, topic string, options ...consumer.Option) {
	t := l.c.t
	t.Helper()
	want := []string{"你好", strings.Repeat("订单 🚀 ", 2000)}
	for _, body := range want {
		_, err := l.send(topic, body)
		require.NoError(t, err)
	}
	var batch []*rocketmq.Message
	for n := range 20 {
		want = append(want, fmt.Sprint("batched ", n))
		batch = append(batch, &rocketmq.Message{
			Topic: topic, Tag: "已付", Keys: []string{"键"}, Properties: map[string]string{"城市": "杭州 \"🚀\"\n"}, Body: []byte(want[len(want)-1]),
		})
	}
	_, err := l.producer.SendBatch(l.c.ctx, batch)
	require.NoError(t, err)

	reader := l.consume(group, topic, options...)
	var got []string
	for range want {
		r := reader.next()
		require.Equal(t, []string{topic, topic}, []string{r.Topic, r.Queue.Topic})
		got = append(got, string(r.Body))
	}
	assert.ElementsMatch(t, want, got)
	require.NoError(t, reader.Shutdown(l.c.ctx))
}

// failToTheEnd follows a message through its one retry to the dead-letter topic.
func (l link) failToTheEnd(group, topic string) {
	t := l.c.t
	t.Helper()
	reader := l.consume(group, topic, consumer.WithMaxRetries(1))
	sent, err := l.send(topic, "fail")
	require.NoError(t, err)
	assert.Equal(t, topic, sent.Queue.Topic)
	for retries, queue := range []string{topic, "%RETRY%" + group} {
		r := reader.next()
		assert.Equal(t, []string{sent.ID, topic, queue}, []string{r.ID, r.Topic, r.Queue.Topic})
		assert.Equal(t, retries, r.Retries)
	}
	require.NoError(t, reader.Shutdown(l.c.ctx))
}

// pullAndPop reads new messages of a drained topic, by a filtered pull consumer and, on 5.x, by POP.
// deadLetters are those that the group has already.
func (l link) pullAndPop(group, topic string, deadLetters ...string) {
	t, ctx := l.c.t, l.c.ctx
	send := func(body string) {
		_, err := l.producer.Send(ctx, &rocketmq.Message{Topic: topic, Tag: "a", Keys: []string{body}, Body: []byte(body)})
		require.NoError(t, err)
	}
	puller, err := consumer.NewPull(l.client, group)
	require.NoError(t, err)
	require.NoError(t, puller.Subscribe(topic, consumer.SQL("TAGS = 'a'")))
	require.NoError(t, puller.Start(ctx))
	send("pulled")
	polled, err := puller.Poll(ctx, 10)
	require.NoError(t, err)
	assert.Equal(t, "pulled", string(polled[0].Body))
	_, err = puller.Offsets(ctx, polled[0].Queue)
	require.NoError(t, err)
	require.NoError(t, puller.Commit(ctx))
	require.NoError(t, puller.Shutdown(ctx))
	if !l.c.is5() {
		return
	}

	var log deliveryLog
	popper, err := consumer.NewPop(l.client, group)
	require.NoError(t, err)
	require.NoError(t, popper.Subscribe(topic, consumer.All(), failingSome(&log)))
	require.NoError(t, popper.Start(ctx))
	for _, body := range numberTexts(0, 4) {
		send(body)
	}
	l.c.awaitBodies(&log, allButTwo(4))
	l.c.awaitDeadLetters(group, append(deadLetters, "2")...)
	require.NoError(t, popper.Shutdown(ctx))
}

func (l link) instance() *instance.Instance {
	i, err := instance.Of((*instance.Handle)(l.client))
	require.NoError(l.c.t, err)
	return i
}
