package admin_test

import (
	"context"
	"fmt"

	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/example"
)

func ExampleAdmin_CreateTopic() {
	ctx := context.Background()
	c, closeAll := example.Connect()
	defer closeAll()

	a := admin.New(c)
	example.Check(a.CreateTopic(ctx, "orders", admin.WithQueues(4)))
	queues, err := a.Offsets(ctx, "orders")
	example.Check(err)
	fmt.Println(len(queues), "queues on two brokers")
	// Output: 8 queues on two brokers
}

func ExampleAdmin_Redrive() {
	ctx := context.Background()
	c, closeAll := example.Connect(example.Orders("not JSON")...)
	defer closeAll()

	running, stop := context.WithCancel(ctx)
	defer stop()
	pc, err := consumer.NewPush(c, "billing", consumer.WithStart(consumer.FromFirst))
	example.Check(err)
	example.Check(pc.Subscribe("orders", consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		stop()
		return consumer.DeadLetter(fmt.Errorf("cannot parse %q", d.Body))
	}))
	example.Check(pc.Run(running))

	a := admin.New(c)
	for letter, err := range a.DeadLetters(ctx, "billing") {
		example.Check(err)
		fmt.Printf("%s: %s\n", letter.Topic, letter.Body)
	}
	moved, err := a.Redrive(ctx, "billing")
	example.Check(err)
	fmt.Println(moved, "handed back to the group")
	// Output:
	// orders: not JSON
	// 1 handed back to the group
}
