package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/broker"
)

type (
	kind  string
	style string
)

const (
	push kind = "push"
	pull kind = "pull"
	pop  kind = "pop"

	single style = "single"
	batch  style = "batch"
	manual style = "manual"
)

// mode is a way to consume.
type mode struct {
	kind      kind
	style     style // none for pull
	order     consumer.Order
	broadcast bool
}

// modes lists them all. Seeds take them in turn.
var modes = func() (all []mode) {
	for _, s := range []style{single, batch, manual} {
		for _, order := range []consumer.Order{consumer.Unordered, consumer.ByQueue, consumer.ByKey} {
			all = append(all, mode{push, s, order, false}, mode{push, s, order, false}, mode{push, s, order, true}, mode{pop, s, order, false})
		}
		all = append(all, mode{kind: pull}, mode{kind: pull, broadcast: s == batch})
	}
	return all
}()

// plan is what a seed decides before the run.
type plan struct {
	seed uint64
	mode
	// stormy runs have faults. The others have only graceful changes, and must repeat nothing.
	stormy bool

	version         broker.Version
	brokers, queues int
	replica         bool

	fromLast, filtered bool
	concurrency        int
	maxRetries         int // negative for the default
	batchSize          int
	flow               consumer.FlowControl
	bufferedSends      int
}

const ackDeadline = 20 * time.Second

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// upTo favours short times.
func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Float64() * random.Float64() * float64(limit))
}

func planFor(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plan{
		seed: seed, mode: modes[seed%uint64(len(modes))], stormy: random.IntN(4) > 0,
		version: pick(random, broker.V4, broker.V5), brokers: pick(random, 1, 2), queues: pick(random, 1, 2, 3), replica: random.IntN(4) == 0,
		fromLast: random.IntN(2) == 0, filtered: random.IntN(3) == 0,
		concurrency: pick(random, 1, 4, 128), maxRetries: pick(random, -1, -1, 0, 1), batchSize: pick(random, 2, 8, 32),
		flow:          consumer.FlowControl{QueueMessages: pick(random, 3, 12, 1000), TotalBytes: pick(random, 0, 0, 8<<10)},
		bufferedSends: pick(random, 16, 1<<16),
	}
	if p.kind == pop {
		p.version = broker.V5
	} else {
		p.flow.QueueSpan = pick(random, 0, 0, 10)
	}
	return p
}

// mayFail reports whether handlers fail in this run. One offset is committed per
// queue, so a hand-over repeats what was finished behind a message that waits for
// a retry in the consumer. A calm run must not get there.
func (p plan) mayFail() bool {
	return p.stormy || p.order == consumer.ByQueue || p.order == consumer.Unordered && p.kind != pull && !p.broadcast
}

func (p plan) String() string {
	type fields plan
	return fmt.Sprintf("%+v", fields(p))
}
