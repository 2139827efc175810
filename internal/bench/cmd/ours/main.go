// Command ours is the benchmark's worker for this library, with default settings.
package main

import (
	"context"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/bench/connect"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
)

func main() { worker.Serve(worker.Client{Produce: produce, Consume: consume}.Run) }

// stopper returns a function that shuts a role down and closes its client.
func stopper(c *client.Client, shutdown func(context.Context) error) func() error {
	return func() error {
		defer c.Close()
		ctx, cancel := context.WithTimeout(context.Background(), worker.Patience)
		defer cancel()
		return shutdown(ctx)
	}
}

// withClient starts a role on a new client, which it closes if that fails.
func withClient[Role any](j *job.Job, start func(*client.Client) (Role, error)) (role Role, err error) {
	c, err := connect.Client(j.Access)
	if err != nil {
		return role, err
	}
	if role, err = start(c); err != nil {
		c.Close()
	}
	return role, err
}
