// Ordered handles each order's steps in sequence, and different orders side by side.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	const orders = 3
	topic, steps := demo.Name("orders"), []string{"placed", "paid", "shipped"}
	err := demo.Fill(ctx, c, topic, orders*len(steps), func(i int) rocketmq.Message {
		return rocketmq.Message{ShardingKey: fmt.Sprint("order-", i%orders), Body: []byte(steps[i/orders])}
	})
	if err != nil {
		return err
	}

	pc, err := consumer.NewPush(c, demo.Name("fulfilment"), consumer.WithStart(consumer.FromFirst), consumer.WithOrder(consumer.ByKey))
	if err != nil {
		return err
	}
	running, finished := demo.Until(ctx, orders*len(steps))
	err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		if d.ShardingKey() == "order-1" && string(d.Body) == "paid" && d.Retries == 0 {
			fmt.Println("order-1 paid: failed, so its shipping waits")
			return consumer.RetryAfter(100*time.Millisecond, errors.New("the bank is slow"))
		}
		fmt.Printf("%s %s\n", d.ShardingKey(), d.Body)
		finished(1)
		return nil
	})
	if err != nil {
		return err
	}
	return pc.Run(running)
}
