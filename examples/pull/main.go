// Pull polls a topic in batches and commits by hand, then seeks back and reads
// one message again with the iterator.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
)

const readings = 10

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("readings")
	err := demo.Fill(ctx, c, topic, readings, func(i int) rocketmq.Message {
		return rocketmq.Message{Body: fmt.Append(nil, "reading ", i)}
	})
	if err != nil {
		return err
	}
	pc, err := consumer.NewPull(c, demo.Name("archive"), consumer.WithStart(consumer.FromFirst), consumer.WithManualCommit())
	if err != nil {
		return err
	}
	if err := pc.Subscribe(topic, consumer.All()); err != nil {
		return err
	}
	if err := pc.Start(ctx); err != nil {
		return err
	}
	return errors.Join(archive(ctx, pc), pc.Shutdown(context.WithoutCancel(ctx)))
}

func archive(ctx context.Context, pc *consumer.DefaultPullConsumer) error {
	var last *consumer.Delivery
	for left := readings; left > 0; {
		batch, err := pc.Poll(ctx, 4)
		if err != nil {
			return err
		}
		fmt.Println("archived a batch of", len(batch))
		if err := pc.Commit(ctx); err != nil {
			return err
		}
		left, last = left-len(batch), batch[len(batch)-1]
	}

	if err := pc.Seek(ctx, last.Queue, consumer.FromOffset(last.Offset)); err != nil {
		return err
	}
	for d, err := range pc.Messages(ctx) {
		if err != nil {
			return err
		}
		fmt.Printf("again: %s\n", d.Body)
		if d.ID == last.ID {
			break
		}
	}
	return pc.Commit(ctx)
}
