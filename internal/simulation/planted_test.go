package simulation

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// swallowing makes brokers confirm requests that they do not carry out.
func swallowing(code int32) plant {
	return plant{lie: func(r broker.Request) *broker.Fault {
		if r.Code != code {
			return nil
		}
		return &broker.Fault{Code: rocketmq.CodeBusy, Rewrite: func(answer *remoting.Command) { answer.Code = int32(rocketmq.CodeSuccess) }}
	}}
}

func withOption(option func(*member) consumer.Option) plant {
	return plant{options: func(m *member) []consumer.Option { return []consumer.Option{option(m)} }}
}

// observing has f see each call of a handler.
func observing(f func(m *member, ds []*consumer.Delivery)) plant {
	return withOption(func(m *member) consumer.Option {
		return consumer.WithMiddleware(func(next consumer.BatchHandler) consumer.BatchHandler {
			return func(ctx context.Context, ds []*consumer.Delivery) error {
				f(m, ds)
				return next(ctx, ds)
			}
		})
	})
}

// skewedStore saves a wrong offset.
type skewedStore struct {
	*offsetStore
	skew func(int64) int64
}

func (s skewedStore) Save(ctx context.Context, q rocketmq.Queue, offset int64) error {
	return s.offsetStore.Save(ctx, q, s.skew(offset))
}

func saving(skew func(int64) int64) plant {
	return withOption(func(m *member) consumer.Option { return consumer.WithOffsetStore(skewedStore{m.reader.store, skew}) })
}

// Each bug must be caught by its own rule, in a calm run, where nothing else can be the cause.
func TestPlantedBugsAreCaught(t *testing.T) {
	concurrent := mode{kind: push, style: single}
	broadcast := mode{kind: push, style: single, broadcast: true}
	hoard := make(chan []*consumer.Delivery, 1)
	for name, bug := range map[string]struct {
		mode
		plant
		rule   history.Rule
		detail string
	}{
		"a broker drops retries":   {concurrent, swallowing(protocol.ReqSendBack), history.NoLoss, "never finished"},
		"a store saves too much":   {broadcast, saving(func(offset int64) int64 { return offset + 1 }), history.SafeCommits, "before it was finished"},
		"a store saves too little": {broadcast, saving(func(offset int64) int64 { return offset / 2 }), history.NoRepeats, "again"},
		"a broker drops commits":   {concurrent, swallowing(protocol.ReqUpdateOffset), history.Drains, "rests at"},
		"order is switched off": {
			mode{kind: push, style: manual, order: consumer.ByKey},
			withOption(func(*member) consumer.Option { return consumer.WithOrder(consumer.Unordered) }),
			history.InOrder, "was finished",
		},
		"flow control is switched off": {
			mode{kind: push, style: manual},
			withOption(func(*member) consumer.Option {
				return consumer.WithFlowControl(consumer.FlowControl{QueueMessages: 1 << 20})
			}),
			history.Bounded, "open deliveries",
		},
		"a wrapper keeps deliveries": {concurrent, observing(func(_ *member, ds []*consumer.Delivery) {
			select {
			case hoard <- ds:
			default:
			}
		}), history.Bounded, "still in memory"},
		"a wrapper leaks goroutines": {concurrent, observing(func(_ *member, ds []*consumer.Delivery) {
			if ds[0].Offset == 0 {
				go func() { <-make(chan struct{}) }()
			}
		}), history.Bounded, "goroutines left behind"},
		"a wrapper leaks connections": {concurrent, observing(func(m *member, ds []*consumer.Delivery) {
			if ds[0].Offset == 0 {
				_, _ = m.host.dial(context.Background(), "tcp", m.world.cluster.NameServers()[0])
			}
		}), history.Bounded, "connections"},
	} {
		t.Run(name, func(t *testing.T) {
			// Not every seed has the events that a bug needs.
			for seed := range uint64(100) {
				p := plan{
					seed: seed, mode: bug.mode, brokers: 1, queues: 1, concurrency: 4, maxRetries: -1, batchSize: 1,
					flow: consumer.FlowControl{QueueMessages: 3}, bufferedSends: 1000,
				}
				for _, v := range run(t, p, bug.plant).Check() {
					if v.Rule == bug.rule && strings.Contains(v.Detail, bug.detail) {
						t.Logf("seed %d: %s", seed, v.Detail)
						return
					}
				}
			}
			require.Fail(t, "no seed caught it")
		})
	}
}
