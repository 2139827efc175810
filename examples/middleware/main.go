// Middleware adds a property to every message and times every send.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("audit")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	p, err := producer.New(c, producer.WithMiddleware(stampAndTime))
	if err != nil {
		return err
	}
	msg := &rocketmq.Message{Topic: topic, Body: []byte("hello")}
	_, err = p.Send(ctx, msg)
	return errors.Join(err, p.SendOneway(ctx, msg), p.Shutdown(ctx))
}

func stampAndTime(_ context.Context, out *producer.Outgoing) error {
	out.Message.Properties["origin"] = "checkout" // the caller's message stays as it is
	start := time.Now()
	out.OnDone(func(result producer.Result, err error) {
		fmt.Printf("%s send of %s took %v, error: %v\n", out.Kind, result.ID, time.Since(start).Round(time.Microsecond), err)
	})
	return nil
}
