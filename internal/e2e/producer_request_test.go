package e2e

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/producer"
)

// runResponder answers each request with "re: " and its body.
func (c *cluster) runResponder(topic string) {
	p := c.patientProducer(c.newClient())
	c.runHandler(c.name("responders"), topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
		return p.Reply(ctx, &d.Record, &rocketmq.Message{
			Tag: "回复", Properties: map[string]string{"from": "go"}, Body: append([]byte("re: "), d.Body...),
		})
	}, consumer.WithStart(consumer.FromFirst))
}

// requireReplies makes concurrent requests, some large enough to be compressed.
func (c *cluster) requireReplies(topic string) {
	p := c.patientProducer(c.newClient())
	var requesters sync.WaitGroup
	for i := range 8 {
		requesters.Go(func() {
			body := append(compressibleText(i*2000), strconv.Itoa(i)...)
			reply, err := p.Request(c.ctx, &rocketmq.Message{Topic: topic, Body: body})
			if assert.NoError(c.t, err) {
				assert.Equal(c.t, "re: "+string(body), string(reply.Body))
			}
		})
	}
	requesters.Wait()
}

func TestRequestAndReply(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		c.runResponder(topic)
		c.requireReplies(topic)
	})
}

func TestRequestWithoutReplyInTime(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, requester := c.newTopic(1), c.newClient()
		ctx, cancel := context.WithCancel(c.ctx)
		defer cancel()
		// Giving up once the request is stored stands in for a deadline that fits any machine.
		p := c.patientProducer(requester, producer.WithMiddleware(func(_ context.Context, out *producer.Outgoing) error {
			out.OnDone(func(producer.Result, error) { cancel() })
			return nil
		}))
		_, err := p.Request(ctx, &rocketmq.Message{Topic: topic, Body: []byte("anyone?")})
		require.ErrorIs(t, err, producer.ErrNoReply)

		c.await("the request", func() bool { return len(c.storedRecords(topic)) == 1 })
		request, late := c.storedRecords(topic)[0], &rocketmq.Message{Body: []byte("late")}
		responder := c.patientProducer(c.newClient())
		assert.ErrorIs(t, responder.Reply(c.ctx, &request, late), producer.ErrRequesterGone)
		requester.Close()
		assert.ErrorIs(t, responder.Reply(c.ctx, &request, late), producer.ErrRequesterGone)
	})
}

func TestRequestIsAnsweredByJava(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		java, err := c.peer().Consume(c.ctx, realcluster.ConsumerConfig{Group: c.name("java"), Topic: topic, FromFirst: true, ReplyPrefix: "re: "})
		require.NoError(t, err)
		defer func() { assert.NoError(t, java.Stop(c.ctx)) }()
		c.requireReplies(topic)
	}, onlyReal)
}

func TestReplyReachesJava(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		c.runResponder(topic)
		for _, body := range [][]byte{[]byte("你好"), compressibleText(50_000)} {
			reply, err := c.peer().Request(c.ctx, realcluster.Message{Topic: topic, Body: body}, time.Minute)
			require.NoError(t, err)
			assert.Equal(t, "re: "+string(body), string(reply.Body))
			assert.Equal(t, "回复", reply.Tag)
			assert.Equal(t, "go", reply.Properties["from"])
		}
	}, onlyReal)
}
