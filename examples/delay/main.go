// Delay sends a message that is held back by one of the broker's delay levels.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("reminders")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	p, err := producer.New(c)
	if err != nil {
		return err
	}
	// By default level 1 is 1 s, 2 is 5 s, and so on up to 18 for 2 h.
	if _, err := p.Send(ctx, &rocketmq.Message{Topic: topic, DelayLevel: 1, Body: []byte("wake up")}); err != nil {
		return err
	}

	pc, err := consumer.NewPush(c, demo.Name("sleepers"), consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	running, received := demo.Until(ctx, 1)
	err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("received %q after %v\n", d.Body, time.Since(d.BornAt).Round(100*time.Millisecond))
		received(1)
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(pc.Run(running), p.Shutdown(ctx))
}
