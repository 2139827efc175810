// Filter reads one topic with a tag filter and with an SQL92 filter. For the
// second, a real broker needs enablePropertyFilter=true.
package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic, tags := demo.Name("orders"), []string{"created", "paid", "shipped"}
	err := demo.Fill(ctx, c, topic, 6, func(i int) rocketmq.Message {
		return rocketmq.Message{
			Tag: tags[i%len(tags)], Properties: map[string]string{"amount": strconv.Itoa(100 * i)},
			Body: fmt.Append(nil, "order ", i),
		}
	})
	if err != nil {
		return err
	}

	// A group has one filter per topic, so each filter gets a group.
	read := func(group string, filter consumer.Filter, expected int) error {
		pc, err := consumer.NewPush(c, demo.Name(group), consumer.WithStart(consumer.FromFirst))
		if err != nil {
			return err
		}
		running, finished := demo.Until(ctx, expected)
		err = pc.Subscribe(topic, filter, func(_ context.Context, d *consumer.Delivery) error {
			fmt.Printf("%s: %s, %s, amount %s\n", group, d.Body, d.Tag, d.Property("amount"))
			finished(1)
			return nil
		})
		if err != nil {
			return err
		}
		return pc.Run(running)
	}
	if err := read("tracking", consumer.Tags("paid", "shipped"), 4); err != nil {
		return err
	}
	return read("audit", consumer.SQL("TAGS = 'paid' AND amount > 250"), 1)
}
