// Command admin creates a topic.
package main

import (
	"context"
	"fmt"

	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("orders")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	fmt.Println("created", topic)
	return nil
}
