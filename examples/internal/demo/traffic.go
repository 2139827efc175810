package demo

import (
	"context"
	"errors"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/producer"
)

// Until returns a context that ends once count has been called for n messages
// in all. A service would use one that ends on SIGTERM.
func Until(ctx context.Context, n int) (_ context.Context, count func(messages int)) {
	ctx, cancel := context.WithCancel(ctx)
	left := atomic.NewInt64(int64(n))
	return ctx, func(messages int) {
		if left.Sub(int64(messages)) <= 0 {
			cancel()
		}
	}
}

// Fill creates a topic and sends it n messages, for an example that shows only the consumer.
func Fill(ctx context.Context, c *client.Client, topic string, n int, message func(i int) rocketmq.Message) error {
	if err := admin.New(c).CreateTopic(ctx, topic); err != nil {
		return err
	}
	p, err := producer.New(c)
	if err != nil {
		return err
	}
	messages := make([]*rocketmq.Message, n)
	for i := range messages {
		m := message(i)
		m.Topic, messages[i] = topic, &m
	}
	_, err = p.SendBatch(ctx, messages)
	return errors.Join(err, p.Shutdown(ctx))
}
