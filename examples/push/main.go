// Push shows what a handler can do with a message: acknowledge it, have it
// retried, or dead-letter it.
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
	topic, orders := demo.Name("orders"), []string{"fine", "flaky", "garbled"}
	err := demo.Fill(ctx, c, topic, len(orders), func(i int) rocketmq.Message {
		return rocketmq.Message{Tag: "paid", Body: []byte(orders[i])}
	})
	if err != nil {
		return err
	}

	pc, err := consumer.NewPush(c, demo.Name("billing"), consumer.WithStart(consumer.FromFirst), consumer.WithMaxRetries(3))
	if err != nil {
		return err
	}
	running, finished := demo.Until(ctx, len(orders))
	err = pc.Subscribe(topic, consumer.Tags("paid"), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("%s, attempt %d\n", d.Body, d.Retries+1)
		if string(d.Body) == "flaky" && d.Retries == 0 {
			return consumer.RetryAfter(time.Second, errors.New("the database is busy"))
		}
		finished(1)
		if string(d.Body) == "garbled" {
			return consumer.DeadLetter(errors.New("no retry will help"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return pc.Run(running)
}
