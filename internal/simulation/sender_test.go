package simulation

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/producer"
)

const (
	wantedTag    = "paid"
	largestBurst = 120
)

// sender is the producer's process. One goroutine makes all calls, so that they have an order.
type sender struct {
	*producer.Producer
	world  *world
	host   *host
	random *rand.Rand
	bursts chan burst
	// open counts the bursts and messages without an outcome.
	open atomic.Int64
}

type burst struct {
	size         int
	mustBeStored bool
}

func (w *world) startSender() {
	c, h := w.connect("producer", func(string) {})
	p, err := producer.New(c, producer.WithBuffer(w.bufferedSends, 32<<20))
	require.NoError(w.t, err)
	s := &sender{Producer: p, world: w, host: h, random: rand.New(rand.NewPCG(w.seed, 2)), bursts: make(chan burst, steps+2)}
	w.sender = s
	w.processes.Go(func() {
		defer c.Close()
		for b := range s.bursts {
			s.open.Inc()
			s.send(b)
			s.open.Dec()
		}
		if err := p.Shutdown(context.Background()); err != nil {
			w.history.Stuck("the producer's Shutdown: %v", err)
		}
	})
}

func (s *sender) idle() bool { return len(s.bursts) == 0 && s.open.Load() == 0 }

func (s *sender) send(b burst) {
	ctx, how := context.Background(), s.random.IntN(4)
	if s.world.stormy && !b.mustBeStored && s.random.IntN(3) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, upTo(s.random, 5*time.Second))
		defer cancel()
	}
	var messages []*rocketmq.Message
	var outcomes []func(producer.Result, error)
	for range b.size {
		msg, outcome := s.compose(b)
		messages, outcomes = append(messages, msg), append(outcomes, outcome)
	}
	switch {
	case how == 0:
		results, err := s.SendBatch(ctx, messages)
		partly, _ := errors.AsType[*producer.BatchError](err)
		for index, outcome := range outcomes {
			switch {
			case partly != nil:
				outcome(results[index], partly.Errors[index])
			case err != nil:
				outcome(producer.Result{}, err)
			default:
				outcome(results[index], nil)
			}
		}
	case how == 1 && b.size < 10:
		for index, msg := range messages {
			outcomes[index](s.Send(ctx, msg))
		}
	default:
		for index, msg := range messages {
			if err := s.SendAsync(ctx, msg, outcomes[index]); err != nil {
				outcomes[index](producer.Result{}, err)
			}
		}
		if how == 2 {
			_ = s.Flush(ctx)
		}
	}
}

// compose returns the next message, and the function that records its outcome.
func (s *sender) compose(b burst) (*rocketmq.Message, func(producer.Result, error)) {
	w := s.world
	msg, key := &rocketmq.Message{Topic: topic, Tag: pick(s.random, wantedTag, wantedTag, "other")}, 0
	// A key's queue may have been taken away, which the producer learns only from a failure.
	if !b.mustBeStored && s.random.IntN(4) > 0 {
		key = 1 + s.random.IntN(6)
		msg.ShardingKey = strconv.Itoa(key)
	}
	m := w.history.Send(history.Key(key))
	msg.Body = bodyOf(m)
	if w.filtered && msg.Tag != wantedTag {
		for _, r := range w.readers {
			r.FilteredOut(m)
		}
	}
	s.open.Inc()
	return msg, func(result producer.Result, err error) {
		defer s.open.Dec()
		switch {
		case err == nil || errors.Is(err, producer.ErrUnconfirmed):
			w.history.Stored(m, history.Place{Queue: result.Queue, Offset: result.Offset})
		case errors.Is(err, rocketmq.ErrOutcomeUnknown):
			w.history.Failed(m, err)
		default:
			w.history.NotStored(m, err)
		}
		if err != nil && (b.mustBeStored || !w.stormy) {
			w.history.Stuck("#%d was not stored, without any fault: %v", m, err)
		}
	}
}

func bodyOf(m history.Message) []byte { return binary.BigEndian.AppendUint32(nil, uint32(m)) }

func deliveryOf(r *rocketmq.Record) history.Delivery {
	return history.Delivery{Message: history.Message(binary.BigEndian.Uint32(r.Body)), Place: history.Place{Queue: r.Queue, Offset: r.Offset}}
}
