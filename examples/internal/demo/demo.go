// Package demo holds the few lines that every example shares.
package demo

import (
	"context"
	"crypto/rand"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

// Run calls example with a client of the cluster that NAMESRV_ADDR names or,
// without that, of an embedded one. Ctrl-C ends ctx, and an error ends the program.
func Run(example func(ctx context.Context, c *client.Client) error, options ...client.Option) {
	if err := run(example, options); err != nil {
		log.Fatal(err)
	}
}

func run(example func(context.Context, *client.Client) error, options []client.Option) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if os.Getenv("NAMESRV_ADDR") == "" {
		cluster, err := rocketmqtest.New()
		if err != nil {
			return err
		}
		defer cluster.Close()
		options = append(options, client.WithNameServers(cluster.NameServers()...))
	}
	// A broker that has just started is slow to create its first topic.
	c, err := client.New(append(options, client.WithRequestTimeout(20*time.Second))...)
	if err != nil {
		return err
	}
	defer c.Close()
	return example(ctx, c)
}

// Name returns a fresh name for a topic or group, so that an example can run
// again on the same cluster without meeting its earlier messages.
func Name(prefix string) string { return prefix + "-" + rand.Text()[:6] }
