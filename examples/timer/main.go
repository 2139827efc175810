// Timer sends two messages for a given time, and recalls one.
// It needs RocketMQ 5.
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
	topic := demo.Name("deadlines")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	p, err := producer.New(c)
	if err != nil {
		return err
	}
	cancellation, err := p.Send(ctx, &rocketmq.Message{Topic: topic, DeliverAt: time.Now().Add(30 * time.Minute), Body: []byte("cancel the order")})
	if err != nil {
		return err
	}
	// The customer has paid. Any process can recall the message with this handle.
	switch err := p.Recall(ctx, cancellation.RecallHandle); {
	case errors.Is(err, rocketmq.ErrUnsupported):
		fmt.Println(err) // brokers have recall switched off by default
	case err != nil:
		return err
	default:
		fmt.Println("recalled", cancellation.ID)
	}
	if _, err := p.Send(ctx, &rocketmq.Message{Topic: topic, DeliverAt: time.Now().Add(time.Second), Body: []byte("ship the order")}); err != nil {
		return err
	}

	pc, err := consumer.NewPush(c, demo.Name("warehouse"), consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	running, received := demo.Until(ctx, 1)
	err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("received %q\n", d.Body)
		received(1)
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(pc.Run(running), p.Shutdown(ctx))
}
