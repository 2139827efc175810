package main

import (
	"context"
	"sync"
	"time"

	apache "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
)

func consumerOptions(j *job.Job) []consumer.Option {
	options := []consumer.Option{
		consumer.WithNsResolver(resolver(j)),
		consumer.WithInstance(instanceName()),
		consumer.WithGroupName(j.Group),
		consumer.WithCredentials(credentials(j)),
		consumer.WithTls(j.AuthorityFile != ""),
		consumer.WithConsumerOrder(j.Kind == job.Ordered),
	}
	if j.Kind == job.Batch {
		options = append(options, consumer.WithConsumeMessageBatchMaxSize(job.HandlerBatch))
	}
	if t := j.Tuning; t.Buffer > 0 {
		options = append(options,
			consumer.WithConsumeMessageBatchMaxSize(t.Batch),
			consumer.WithConsumeGoroutineNums(t.Threads),
			consumer.WithPullBatchSize(int32(min(t.Buffer, 1024))),
			consumer.WithPullThresholdForQueue(int64(t.Buffer)),
			consumer.WithConsumeConcurrentlyMaxSpan(2*t.Buffer))
	}
	return options
}

func selector(j *job.Job) consumer.MessageSelector {
	if j.Stride > 1 {
		return consumer.MessageSelector{Type: consumer.TAG, Expression: job.RareTag}
	}
	return consumer.MessageSelector{}
}

func consume(j *job.Job, handle worker.Handler) (func() error, error) {
	handleAll := func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, m := range messages {
			handle(m.Topic, m.Queue.QueueId, m.QueueOffset, m.Flag)
		}
		return consumer.ConsumeSuccess, nil
	}
	if j.Kind == job.Pull {
		return poll(j, handleAll)
	}
	push, err := apache.NewPushConsumer(consumerOptions(j)...)
	if err != nil {
		return nil, err
	}
	if err := push.Subscribe(j.Topics[0], selector(j), handleAll); err != nil {
		return nil, err
	}
	return push.Shutdown, push.Start()
}

func poll(j *job.Job, handle func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error)) (func() error, error) {
	pull, err := apache.NewPullConsumer(consumerOptions(j)...)
	if err != nil {
		return nil, err
	}
	if err := pull.Subscribe(j.Topics[0], selector(j)); err != nil {
		return nil, err
	}
	if err := pull.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			if request, err := pull.Poll(ctx, time.Second); err == nil { // its only error is "nothing new"
				result, _ := handle(ctx, request.GetMsgList()...)
				pull.ACK(ctx, request, result)
			}
		}
	})
	return func() error {
		cancel()
		running.Wait()
		return pull.Shutdown()
	}, nil
}
