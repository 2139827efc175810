package main

import (
	"context"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
	"github.com/rocketmq/rocketmq/producer"
)

func produce(j *job.Job, done func(error)) (worker.Producer, error) {
	return withClient(j, func(c *client.Client) (worker.Producer, error) {
		options := []producer.Option{producer.WithGroup(j.Group)}
		if j.Kind == job.Transaction {
			commit := func(context.Context, *rocketmq.Record) (producer.Verdict, error) { return producer.Commit, nil }
			options = append(options, producer.WithChecker(commit, j.Topics...))
		}
		p, err := producer.New(c, options...)
		if err != nil {
			return worker.Producer{}, err
		}
		ctx := context.Background()
		send := func(m *rocketmq.Message) error {
			_, err := p.Send(ctx, m)
			return err
		}
		if j.Kind == job.Transaction {
			send = func(m *rocketmq.Message) error {
				_, err := p.SendInTransaction(ctx, m, func(context.Context, producer.Result) error { return nil })
				return err
			}
		}
		callback := func(_ producer.Result, err error) { done(err) }
		return worker.Producer{
			Send:      send,
			SendAsync: func(m *rocketmq.Message) error { return p.SendAsync(ctx, m, callback) },
			Stop:      stopper(c, p.Shutdown),
		}, nil
	})
}
