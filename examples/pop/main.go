// Pop shows a consumer that acknowledges each message at the broker. Apart from
// its constructor it is a push consumer.
//
// It needs RocketMQ 5.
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
	topic, videos := demo.Name("videos"), []string{"short", "long", "locked"}
	err := demo.Fill(ctx, c, topic, len(videos), func(i int) rocketmq.Message { return rocketmq.Message{Body: []byte(videos[i])} })
	if err != nil {
		return err
	}

	const lease = 3 * time.Second
	pc, err := consumer.NewPop(c, demo.Name("encoders"), consumer.WithStart(consumer.FromFirst), consumer.WithLease(lease))
	if err != nil {
		return err
	}
	running, finished := demo.Until(ctx, len(videos))
	err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		switch video := string(d.Body); {
		case video == "long":
			time.Sleep(lease + time.Second) // the lease renews itself meanwhile
		case video == "locked" && d.Retries == 0:
			return consumer.RetryAfter(1500*time.Millisecond, errors.New("the file is in use"))
		}
		fmt.Printf("encoded the %s video on attempt %d\n", d.Body, d.Retries+1)
		finished(1)
		return nil
	})
	if err != nil {
		return err
	}
	return pc.Run(running)
}
