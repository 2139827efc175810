package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	apache "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
)

func producerOptions(j *job.Job) []producer.Option {
	options := []producer.Option{
		producer.WithNsResolver(resolver(j)),
		producer.WithInstanceName(instanceName()),
		producer.WithGroupName(j.Group),
		producer.WithCredentials(credentials(j)),
		producer.WithTls(j.AuthorityFile != ""),
	}
	if j.Keys > 0 {
		options = append(options, producer.WithQueueSelector(producer.NewHashQueueSelector()))
	}
	if j.Tuning.Level > 0 {
		options = append(options, producer.WithCompressLevel(j.Tuning.Level))
	}
	return options
}

func produce(j *job.Job, done func(error)) (worker.Producer, error) {
	if j.Kind == job.Transaction {
		return produceTransactions(j)
	}
	var producers []apache.Producer
	stop := func() (err error) {
		for _, p := range producers {
			err = errors.Join(err, p.Shutdown())
		}
		return err
	}
	for range max(1, j.Tuning.Connections) {
		p, err := apache.NewProducer(producerOptions(j)...)
		if err == nil {
			err = p.Start()
		}
		if err != nil {
			return worker.Producer{}, errors.Join(err, stop())
		}
		producers = append(producers, p)
	}
	ctx := context.Background()
	callback := func(_ context.Context, result *primitive.SendResult, err error) { done(outcome(result, err)) }
	return worker.Producer{
		Send: func(m *rocketmq.Message) error {
			return outcome(producers[rand.N(len(producers))].SendSync(ctx, message(m)))
		},
		SendAsync: func(m *rocketmq.Message) error {
			return producers[rand.N(len(producers))].SendAsync(ctx, callback, message(m))
		},
		Stop: stop,
	}, nil
}

func produceTransactions(j *job.Job) (worker.Producer, error) {
	p, err := apache.NewTransactionProducer(committer{}, producerOptions(j)...)
	if err != nil {
		return worker.Producer{}, err
	}
	send := func(m *rocketmq.Message) error {
		result, err := p.SendMessageInTransaction(context.Background(), message(m))
		if err != nil {
			return err
		}
		return outcome(result.SendResult, nil)
	}
	return worker.Producer{Send: send, Stop: p.Shutdown}, p.Start()
}

type committer struct{}

func (committer) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func (committer) CheckLocalTransaction(*primitive.MessageExt) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

// message makes a new message each time, because this client writes the id into it.
func message(m *rocketmq.Message) *primitive.Message {
	converted := primitive.NewMessage(m.Topic, m.Body)
	converted.Flag = m.Flag
	if m.ShardingKey != "" {
		converted.WithShardingKey(m.ShardingKey)
	}
	return converted
}

func outcome(result *primitive.SendResult, err error) error {
	if err == nil && result.Status != primitive.SendOK {
		return fmt.Errorf("send status %d", result.Status)
	}
	return err
}
