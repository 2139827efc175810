package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
)

const (
	ackers    = 4
	ackBuffer = 1024
)

func consume(j *job.Job, handle worker.Handler) (func() error, error) {
	return withClient(j, func(c *client.Client) (func() error, error) {
		start := startPush
		if j.Kind == job.Pull {
			start = startPull
		}
		shutdown, err := start(c, j, handle)
		return stopper(c, shutdown), err
	})
}

func filter(j *job.Job) consumer.Filter {
	if j.Stride > 1 {
		return consumer.Tags(job.RareTag)
	}
	return consumer.All()
}

func newPush(c *client.Client, j *job.Job) (*consumer.DefaultPushConsumer, error) {
	switch j.Kind {
	case job.Pop:
		return consumer.NewPop(c, j.Group)
	case job.Ordered:
		return consumer.NewPush(c, j.Group, consumer.WithOrder(consumer.ByQueue))
	case job.ByKey:
		return consumer.NewPush(c, j.Group, consumer.WithOrder(consumer.ByKey))
	case job.Batch:
		return consumer.NewPush(c, j.Group, consumer.WithBatch(job.HandlerBatch, time.Millisecond))
	}
	return consumer.NewPush(c, j.Group)
}

func startPush(c *client.Client, j *job.Job, handle worker.Handler) (func(context.Context) error, error) {
	push, err := newPush(c, j)
	if err != nil {
		return nil, err
	}
	work := make(chan *consumer.Delivery, ackBuffer)
	for _, topic := range j.Topics {
		switch j.Kind {
		case job.Manual:
			err = push.SubscribeManual(topic, filter(j), func(_ context.Context, d *consumer.Delivery) { work <- d })
		case job.Batch:
			err = push.SubscribeBatch(topic, filter(j), func(_ context.Context, ds []*consumer.Delivery) error {
				handleAll(handle, ds)
				return nil
			})
		default:
			err = push.Subscribe(topic, filter(j), func(_ context.Context, d *consumer.Delivery) error {
				handle(d.Topic, d.Queue.ID, d.Offset, d.Flag)
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	if err := push.Start(context.Background()); err != nil || j.Kind != job.Manual {
		return push.Shutdown, err
	}

	var running sync.WaitGroup
	for range ackers {
		running.Go(func() {
			for d := range work {
				if d.Ack() == nil { // otherwise the message counts as missing
					handle(d.Topic, d.Queue.ID, d.Offset, d.Flag)
				}
			}
		})
	}
	return func(ctx context.Context) error {
		err := push.Shutdown(ctx)
		close(work)
		running.Wait()
		return err
	}, nil
}

func startPull(c *client.Client, j *job.Job, handle worker.Handler) (func(context.Context) error, error) {
	const pollLimit = 256
	pull, err := consumer.NewPull(c, j.Group)
	if err != nil {
		return nil, err
	}
	if err := pull.Subscribe(j.Topics[0], filter(j)); err != nil {
		return nil, err
	}
	if err := pull.Start(context.Background()); err != nil {
		return nil, err
	}
	polling, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		for {
			ds, err := pull.Poll(polling, pollLimit)
			if err != nil {
				ended <- err
				return
			}
			handleAll(handle, ds)
		}
	}()
	return func(ctx context.Context) error {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			return err
		}
		return pull.Shutdown(ctx)
	}, nil
}

func handleAll(handle worker.Handler, ds []*consumer.Delivery) {
	for _, d := range ds {
		handle(d.Topic, d.Queue.ID, d.Offset, d.Flag)
	}
}
