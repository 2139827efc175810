// Transaction announces only the orders that were saved.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
)

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	topic := demo.Name("orders")
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(2)); err != nil {
		return err
	}
	var saved sync.Map // stands for the database that all producers of the group share

	// A broker asks this when it has heard no verdict, as after a crash.
	checker := func(_ context.Context, half *rocketmq.Record) (producer.Verdict, error) {
		if _, ok := saved.Load(half.ID); ok {
			return producer.Commit, nil
		}
		return producer.Rollback, nil
	}
	p, err := producer.New(c, producer.WithGroup(demo.Name("checkout")), producer.WithChecker(checker, topic))
	if err != nil {
		return err
	}

	for _, item := range []string{"unicorn", "teapot"} {
		_, err := p.SendInTransaction(ctx, &rocketmq.Message{Topic: topic, Body: []byte(item)}, func(_ context.Context, half producer.Result) error {
			if item == "unicorn" {
				return errors.New("out of stock")
			}
			saved.Store(half.ID, item) // in the same database transaction as the order
			return nil
		})
		if errors.Is(err, producer.ErrRolledBack) {
			fmt.Printf("%s: %v\n", item, err)
		} else if err != nil {
			return err
		}
	}

	pc, err := consumer.NewPush(c, demo.Name("shipping"), consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	running, received := demo.Until(ctx, 1)
	err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("shipping the %s\n", d.Body)
		received(1)
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(pc.Run(running), p.Shutdown(ctx))
}
