// Quickstart sends three messages, receives them and exits. It runs on an
// embedded cluster unless NAMESRV_ADDR names a real one.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("greetings")
	if err := admin.New(c).CreateTopic(ctx, topic); err != nil {
		return err
	}

	p, err := producer.New(c)
	if err != nil {
		return err
	}
	greetings := []string{"hello", "你好", "bonjour"}
	for _, greeting := range greetings {
		result, err := p.Send(ctx, &rocketmq.Message{Topic: topic, Body: []byte(greeting)})
		if err != nil {
			return err
		}
		fmt.Printf("sent %q to %s\n", greeting, result.Queue)
	}

	pc, err := consumer.NewPush(c, demo.Name("readers"), consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	running, received := demo.Until(ctx, len(greetings))
	err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("received %q\n", d.Body)
		received(1)
		return nil // acknowledges
	})
	if err != nil {
		return err
	}
	return errors.Join(pc.Run(running), p.Shutdown(ctx))
}
