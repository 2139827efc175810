package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/example"
)

func ExampleNewPush() {
	c, closeAll := example.Connect(example.Orders("paid")...)
	defer closeAll()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	pc, err := consumer.NewPush(c, "billing", consumer.WithStart(consumer.FromFirst))
	example.Check(err)
	example.Check(pc.Subscribe("orders", consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("%s %s\n", d.ShardingKey(), d.Body)
		stop()
		return nil // acknowledges
	}))
	example.Check(pc.Run(ctx))
	// Output: order-1 paid
}

func ExampleDefaultPushConsumer_SubscribeManual() {
	ctx := context.Background()
	c, closeAll := example.Connect(example.Orders("placed", "paid", "shipped")...)
	defer closeAll()

	pc, err := consumer.NewPush(c, "archive", consumer.WithStart(consumer.FromFirst))
	example.Check(err)
	work := make(chan *consumer.Delivery, 3)
	example.Check(pc.SubscribeManual("orders", consumer.All(), func(_ context.Context, d *consumer.Delivery) {
		work <- d
	}))
	example.Check(pc.Start(ctx))

	group := []*consumer.Delivery{<-work, <-work, <-work}
	fmt.Println("archived", len(group), "messages in one write")
	for _, d := range group {
		example.Check(d.Ack())
	}
	example.Check(pc.Shutdown(ctx))
	// Output: archived 3 messages in one write
}

func ExampleWithOrder() {
	c, closeAll := example.Connect(example.Orders("placed", "paid", "shipped")...)
	defer closeAll()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	pc, err := consumer.NewPush(c, "fulfilment", consumer.WithStart(consumer.FromFirst), consumer.WithOrder(consumer.ByKey))
	example.Check(err)
	example.Check(pc.Subscribe("orders", consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("%s, attempt %d\n", d.Body, d.Retries+1)
		switch step := string(d.Body); {
		case step == "paid" && d.Retries == 0:
			return consumer.RetryAfter(10*time.Millisecond, errors.New("the bank is slow")) // "shipped" waits
		case step == "shipped":
			stop()
		}
		return nil
	}))
	example.Check(pc.Run(ctx))
	// Output:
	// placed, attempt 1
	// paid, attempt 1
	// paid, attempt 2
	// shipped, attempt 1
}

func ExampleNewPull() {
	ctx := context.Background()
	c, closeAll := example.Connect(example.Orders("placed", "paid")...)
	defer closeAll()

	pc, err := consumer.NewPull(c, "archive", consumer.WithStart(consumer.FromFirst))
	example.Check(err)
	example.Check(pc.Subscribe("orders", consumer.All()))
	example.Check(pc.Start(ctx))
	for d, err := range pc.Messages(ctx) {
		example.Check(err)
		if fmt.Printf("%s\n", d.Body); string(d.Body) == "paid" {
			break
		}
	}
	example.Check(pc.Commit(ctx)) // acknowledges the last one too
	example.Check(pc.Shutdown(ctx))
	// Output:
	// placed
	// paid
}
