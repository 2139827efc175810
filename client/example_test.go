package client_test

import (
	"context"
	"fmt"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/example"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

func ExampleNew() {
	cluster, err := rocketmqtest.New(rocketmqtest.WithAccount("shop", "its-secret"))
	example.Check(err)
	defer cluster.Close()

	c, err := client.New(client.WithNameServers(cluster.NameServers()...), client.WithCredentials("shop", "its-secret"))
	example.Check(err)
	defer c.Close()

	fmt.Println("ready:", c.Check(context.Background()) == nil)
	// Output: ready: true
}
