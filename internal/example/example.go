// Package example keeps set-up and error handling out of the Example functions.
package example

import (
	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

// Connect returns a client of a new embedded cluster that holds the messages,
// and a function that closes both.
func Connect(messages ...*rocketmq.Message) (c *client.Client, closeAll func()) {
	cluster, err := rocketmqtest.New()
	Check(err)
	Check(cluster.Seed(messages...))
	c, err = client.New(client.WithNameServers(cluster.NameServers()...))
	Check(err)
	return c, func() {
		c.Close()
		cluster.Close()
	}
}

// Orders returns a message of the topic "orders" for each body. They share a
// sharding key, and so a queue.
func Orders(bodies ...string) (messages []*rocketmq.Message) {
	for _, body := range bodies {
		messages = append(messages, &rocketmq.Message{Topic: "orders", ShardingKey: "order-1", Body: []byte(body)})
	}
	return messages
}

// Check panics if there is an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}
