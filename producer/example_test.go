package producer_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/example"
	"github.com/rocketmq/rocketmq/producer"
)

func ExampleProducer_Send() {
	ctx := context.Background()
	c, closeAll := example.Connect()
	defer closeAll()

	p, err := producer.New(c)
	example.Check(err)
	for _, step := range []string{"placed", "paid"} {
		// One sharding key means one queue.
		result, err := p.Send(ctx, &rocketmq.Message{Topic: "orders", ShardingKey: "order-1", Body: []byte(step)})
		example.Check(err)
		fmt.Println(step, "is at offset", result.Offset)
	}
	example.Check(p.Shutdown(ctx))
	// Output:
	// placed is at offset 0
	// paid is at offset 1
}

func ExampleProducer_SendAsync() {
	ctx := context.Background()
	c, closeAll := example.Connect()
	defer closeAll()

	p, err := producer.New(c)
	example.Check(err)
	stored := 0 // callbacks run one at a time
	for i := range 1000 {
		msg := &rocketmq.Message{Topic: "clicks", Body: fmt.Append(nil, "click ", i)}
		example.Check(p.SendAsync(ctx, msg, func(_ producer.Result, err error) {
			if err == nil {
				stored++
			}
		}))
	}
	example.Check(p.Shutdown(ctx)) // waits for the callbacks
	fmt.Println(stored, "stored")
	// Output: 1000 stored
}

func ExampleProducer_SendInTransaction() {
	ctx := context.Background()
	c, closeAll := example.Connect()
	defer closeAll()

	// The checker is asked when a verdict is lost. A real one reads the database.
	checker := func(context.Context, *rocketmq.Record) (producer.Verdict, error) { return producer.Rollback, nil }
	p, err := producer.New(c, producer.WithGroup("shop"), producer.WithChecker(checker, "orders"))
	example.Check(err)

	msg := &rocketmq.Message{Topic: "orders", Body: []byte("placed")}
	_, err = p.SendInTransaction(ctx, msg, func(context.Context, producer.Result) error {
		return errors.New("out of stock") // nil would commit
	})
	fmt.Println("rolled back:", errors.Is(err, producer.ErrRolledBack))
	example.Check(p.Shutdown(ctx))
	// Output: rolled back: true
}
