// Requestreply asks a consumer a question and waits for the answer.
package main

import (
	"bytes"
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
	topic := demo.Name("questions")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	p, err := producer.New(c)
	if err != nil {
		return err
	}

	// The responder, which would be another process.
	pc, err := consumer.NewPush(c, demo.Name("shouters"), consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	err = pc.Subscribe(topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
		err := p.Reply(ctx, &d.Record, &rocketmq.Message{Body: bytes.ToUpper(d.Body)})
		if errors.Is(err, producer.ErrRequesterGone) {
			return nil // a retry would reach nobody either
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := pc.Start(ctx); err != nil {
		return err
	}

	patience, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	reply, err := p.Request(patience, &rocketmq.Message{Topic: topic, Body: []byte("hello")})
	if err != nil {
		return err
	}
	fmt.Printf("the reply is %q\n", reply.Body)
	return errors.Join(pc.Shutdown(ctx), p.Shutdown(ctx))
}
