// Trace sends and consumes a message with RocketMQ's message trace on, and then
// reads the trace back.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/trace"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	// A trace topic of its own works on brokers without traceTopicEnable too.
	orders, traces := demo.Name("orders"), demo.Name("traces")
	if err := errors.Join(admin.New(c).CreateTopic(ctx, orders), admin.New(c).CreateTopic(ctx, traces)); err != nil {
		return err
	}
	tracer, err := trace.New(c, trace.WithTopic(traces))
	if err != nil {
		return err
	}

	p, err := producer.New(c, tracer.Producer())
	if err != nil {
		return err
	}
	sent, err := p.Send(ctx, &rocketmq.Message{Topic: orders, Keys: []string{"order-7"}, Body: []byte("paid")})
	if err != nil {
		return err
	}

	pc, err := consumer.NewPush(c, demo.Name("billing"), consumer.WithStart(consumer.FromFirst), tracer.Consumer())
	if err != nil {
		return err
	}
	running, received := demo.Until(ctx, 1)
	err = pc.Subscribe(orders, consumer.All(), func(context.Context, *consumer.Delivery) error {
		received(1)
		return nil
	})
	if err != nil {
		return err
	}
	// The tracer stops last, so that it has every record to flush.
	if err := errors.Join(pc.Run(running), p.Shutdown(ctx), tracer.Shutdown(ctx)); err != nil {
		return err
	}

	fmt.Printf("mqadmin queryMsgTraceById -t %s -i %s reads these records:\n", traces, sent.ID)
	return show(ctx, c, traces, int(tracer.Stats().Stored))
}

func show(ctx context.Context, c *client.Client, traces string, records int) error {
	reader, err := consumer.NewPush(c, demo.Name("auditor"), consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	running, read := demo.Until(ctx, records)
	err = reader.Subscribe(traces, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		text := strings.NewReplacer("\x01", " ", "\x02", "\n").Replace(string(d.Body))
		fmt.Print(text)
		read(strings.Count(text, "\n"))
		return nil
	})
	if err != nil {
		return err
	}
	return reader.Run(running)
}
