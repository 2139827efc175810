// Command admin does an operator's rounds: it looks at the brokers and at a
// group's lag, finds a message by its key, redrives a dead letter and rewinds
// the group.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
)

var topic, group = demo.Name("orders"), demo.Name("billing")

func main() { demo.Run(run) }

func run(ctx context.Context, c *client.Client) error {
	a := admin.New(c)
	brokers, err := a.ListBrokers(ctx)
	if err != nil {
		return err
	}
	for _, broker := range brokers {
		fmt.Println(broker.Name, "is at", broker.Master)
	}
	if err := errors.Join(a.CreateTopic(ctx, topic, admin.WithQueues(1)), a.CreateGroup(ctx, group)); err != nil {
		return err
	}
	if err := sendOrder(ctx, c); err != nil {
		return err
	}
	if err := failAndRedrive(ctx, c, a); err != nil {
		return err
	}

	found, err := a.MessagesByKey(ctx, topic, "order-1")
	if err != nil {
		return err
	}
	for _, record := range found {
		fmt.Printf("order-1 is in %v at offset %d\n", record.Queue, record.Offset)
	}

	if _, err := a.ResetOffsets(ctx, group, topic, admin.ToTime(time.Now().Add(-time.Hour))); err != nil {
		return err
	}
	lags, err := a.Lag(ctx, group, topic)
	if err != nil {
		return err
	}
	for _, lag := range lags {
		fmt.Printf("rewound by an hour, the lag in %v is %d\n", lag.Queue, lag.Lag)
	}
	return errors.Join(a.DeleteGroup(ctx, group), a.DeleteTopic(ctx, topic))
}

func sendOrder(ctx context.Context, c *client.Client) error {
	p, err := producer.New(c)
	if err != nil {
		return err
	}
	_, err = p.Send(ctx, &rocketmq.Message{Topic: topic, Keys: []string{"order-1"}, Body: []byte("2 teapots")})
	return errors.Join(err, p.Shutdown(ctx))
}

// failAndRedrive runs a consumer whose bug dead-letters the order, mends the
// bug, and gives the order a second chance.
func failAndRedrive(ctx context.Context, c *client.Client, a *admin.Admin) error {
	pc, err := consumer.NewPush(c, group, consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	var mended, billed atomic.Bool
	if err := pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		if !mended.Load() {
			return consumer.DeadLetter(errors.New("no price for teapots"))
		}
		fmt.Printf("billed %s\n", d.Body)
		billed.Store(true)
		return nil
	}); err != nil {
		return err
	}
	if err := pc.Start(ctx); err != nil {
		return err
	}

	for ; !billed.Load(); time.Sleep(100 * time.Millisecond) {
		for letter, err := range a.DeadLetters(ctx, group) {
			if err != nil {
				return err
			}
			fmt.Printf("dead letter %s: %s\n", letter.ID, letter.Body)
			mended.Store(true)
		}
		if mended.Load() {
			if _, err := a.Redrive(ctx, group); err != nil {
				return err
			}
		}
	}
	return pc.Shutdown(ctx)
}
