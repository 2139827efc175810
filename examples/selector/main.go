// Selector shows the ways to choose a queue.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("payments")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	// Urgent messages have the first queue, and the others go by their key, with
	// the hash of Apache's Go client. The default is producer.JavaHash.
	p, err := producer.New(c, producer.WithSelector(func(msg rocketmq.Message, queues []rocketmq.Queue) int {
		if msg.Tag == "urgent" {
			return 0
		}
		return producer.FNVHash(msg, queues)
	}))
	if err != nil {
		return err
	}
	queues, err := p.Queues(ctx, topic)
	if err != nil {
		return err
	}

	send := func(what string, msg rocketmq.Message, options ...producer.SendOption) error {
		msg.Topic, msg.Body = topic, []byte(what)
		result, err := p.Send(ctx, &msg, options...)
		if err == nil {
			fmt.Printf("%-14s %s\n", what, result.Queue)
		}
		return err
	}
	return errors.Join(
		send("urgent", rocketmq.Message{Tag: "urgent"}),
		send("by key", rocketmq.Message{ShardingKey: "customer-7"}),
		send("by key again", rocketmq.Message{ShardingKey: "customer-7"}),
		send("anywhere", rocketmq.Message{}),
		send("the last queue", rocketmq.Message{}, producer.ToQueue(queues[len(queues)-1])),
		p.Shutdown(ctx),
	)
}
