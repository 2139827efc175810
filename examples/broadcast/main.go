// Broadcast gives every message to each of two members, and shows that a
// member resumes from its offset file.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic, group := demo.Name("prices"), demo.Name("caches")
	// A service would keep the default file, or name one on a volume that lasts.
	folder, err := os.MkdirTemp("", "broadcast")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()

	announce := func(prices ...string) error {
		return demo.Fill(ctx, c, topic, len(prices), func(i int) rocketmq.Message { return rocketmq.Message{Body: []byte(prices[i])} })
	}
	listen := func(member string, messages int) error {
		pc, err := consumer.NewPush(c, group, consumer.WithBroadcast(),
			consumer.WithOffsetFile(filepath.Join(folder, member+".json")), consumer.WithStart(consumer.FromFirst))
		if err != nil {
			return err
		}
		running, finished := demo.Until(ctx, messages)
		err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
			fmt.Printf("%s: %s\n", member, d.Body)
			finished(1)
			return nil
		})
		if err != nil {
			return err
		}
		return pc.Run(running)
	}

	if err := announce("tea 3.10", "rice 1.80"); err != nil {
		return err
	}
	if err := listen("east", 2); err != nil {
		return err
	}
	if err := announce("salt 0.60"); err != nil {
		return err
	}
	if err := listen("east", 1); err != nil { // only the new price
		return err
	}
	return listen("west", 3) // all of them, whatever east has done
}
