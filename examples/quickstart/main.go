// Quickstart sends three messages, receives them and exits. It runs on an
// embedded cluster unless NAMESRV_ADDR names a real one. It uses only public
// packages, so it can be copied into any module.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	nameServers := []string{os.Getenv("NAMESRV_ADDR")}
	if nameServers[0] == "" {
		cluster, err := rocketmqtest.New()
		if err != nil {
			return err
		}
		defer cluster.Close()
		nameServers = cluster.NameServers()
	}
	c, err := client.New(client.WithNameServers(nameServers...))
	if err != nil {
		return err
	}
	defer c.Close()

	topic := "greetings-" + rand.Text()[:6] // a fresh one for each run
	if err := admin.New(c).CreateTopic(ctx, topic); err != nil {
		return err
	}
	p, err := producer.New(c)
	if err != nil {
		return err
	}
	greetings := []string{"hello", "你好", "bonjour"}
	for _, greeting := range greetings {
		result, err := p.Send(ctx, &rocketmq.Message{Topic: topic, Body: []byte(greeting)})
		if err != nil {
			return err
		}
		fmt.Printf("sent %q to %s\n", greeting, result.Queue)
	}

	pc, err := consumer.NewPush(c, topic+"-readers", consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	received := make(chan []byte, len(greetings))
	err = pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		received <- d.Body
		return nil // acknowledges
	})
	if err != nil {
		return err
	}
	if err := pc.Start(ctx); err != nil {
		return err
	}
	for range greetings {
		fmt.Printf("received %q\n", <-received)
	}
	return errors.Join(pc.Shutdown(ctx), p.Shutdown(ctx))
}
