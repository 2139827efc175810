// Producer shows the four ways to send, and how sends batch themselves.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("orders")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	p, err := producer.New(c, producer.WithCompression(producer.Zstd))
	if err != nil {
		return err
	}

	// Send waits for the broker. Messages with one sharding key keep their order.
	result, err := p.Send(ctx, &rocketmq.Message{
		Topic: topic, Tag: "paid", Keys: []string{"order-1"}, ShardingKey: "customer-7",
		Properties: map[string]string{"currency": "EUR"}, Body: []byte(`{"total": 12}`),
	})
	if err != nil {
		return err
	}
	fmt.Printf("stored %s in %s at offset %d\n", result.ID, result.Queue, result.Offset)

	// SendBatch waits for many. If some fail, a *producer.BatchError says which.
	results, err := p.SendBatch(ctx, []*rocketmq.Message{{Topic: topic, Body: []byte("a")}, {Topic: topic, Body: []byte("b")}})
	if err != nil {
		return err
	}
	fmt.Printf("stored a batch of %d\n", len(results))

	// SendAsync copies the message, so one value and one buffer serve for all.
	msg := &rocketmq.Message{Topic: topic}
	for i := range 10_000 {
		msg.Body = fmt.Appendf(msg.Body[:0], "order %d", i)
		err := p.SendAsync(ctx, msg, func(result producer.Result, err error) {
			if err != nil {
				log.Printf("message %s: %v", result.ID, err)
			}
		})
		if err != nil {
			return err
		}
	}

	// SendOneway leaves a failure to the client's log and error hook.
	if err := p.SendOneway(ctx, &rocketmq.Message{Topic: topic, Body: []byte("bye")}); err != nil {
		return err
	}

	if err := p.Shutdown(ctx); err != nil { // flushes
		return err
	}
	stats := p.Stats()
	fmt.Printf("%d messages stored and %d failed, in %d requests\n", stats.Stored, stats.Failed, stats.Requests)
	return nil
}
