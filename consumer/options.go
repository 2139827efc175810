package consumer

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/setting"
)

// kind is a sort of consumer, as a bit.
type kind uint8

const (
	pushKind kind = 1 << iota
	pullKind
	popKind

	withHandlers = pushKind | popKind
	withOffsets  = pushKind | pullKind
	anyKind      = pushKind | pullKind | popKind
)

func (k kind) String() string {
	return map[kind]string{pushKind: "push", pullKind: "pull", popKind: "POP"}[k]
}

// Option is a setting for a consumer. The constructors refuse one that is out
// of range, or that would have no effect on their sort of consumer.
type Option struct {
	name  string
	kinds kind
	// apply returns what is wrong with the value, or "".
	apply func(*settings) string
}

const (
	defaultMaxRetries = 16
	unlimitedRetries  = math.MaxInt32
)

type settings struct {
	kind         kind
	start        Position
	order        Order
	broadcast    bool
	concurrency  int
	maxRetries   int
	ackDeadline  time.Duration
	drainTimeout time.Duration
	lease        time.Duration
	batchSize    int
	batchWait    time.Duration
	flow         FlowControl
	ratePerSec   float64
	middleware   []Middleware
	hooks        QueueHooks
	allocation   Allocation
	store        OffsetStore
	offsetFile   string
	manualCommit bool
}

func newSettings(k kind, options []Option) (*settings, error) {
	s := &settings{
		kind:         k,
		start:        FromLast,
		concurrency:  128,
		maxRetries:   -1,
		ackDeadline:  15 * time.Minute,
		drainTimeout: 10 * time.Second,
		lease:        defaultLease,
		batchSize:    32,
		batchWait:    10 * time.Millisecond,
		flow:         FlowControl{QueueMessages: 1000, QueueBytes: 100 << 20, QueueSpan: 2000, TotalBytes: 256 << 20},
	}
	for _, option := range options {
		if option.kinds&k == 0 {
			return nil, protocol.Invalid(cmp.Or(option.name, "option"), "it does not apply to a %v consumer", k)
		}
		if reason := option.apply(s); reason != "" {
			return nil, protocol.Invalid(option.name, "%s", reason)
		}
	}
	if s.broadcast && s.allocation != nil {
		return nil, protocol.Invalid("WithAllocation", "a broadcast consumer reads every queue")
	}
	if err := s.checkOffsetFile(); err != nil {
		return nil, err
	}
	if s.allocation == nil {
		s.allocation = Average()
	}
	if s.maxRetries < 0 {
		s.maxRetries = defaultMaxRetries
		if s.order != Unordered {
			s.maxRetries = unlimitedRetries
		}
	}
	return s, nil
}

func refuseIf(bad bool, reason string) string {
	if bad {
		return reason
	}
	return ""
}

// WithStart says where a new group begins: [FromLast] (the default), [FromFirst]
// or [FromTime]. A group that has committed offsets resumes at them, and reads a
// queue that was added later from its first message.
func WithStart(start Position) Option {
	return Option{"WithStart", anyKind, func(s *settings) string {
		_, isOffset := start.(atOffset)
		s.start = start
		return refuseIf(start == nil || isOffset, "it takes FromLast, FromFirst or FromTime")
	}}
}

// Order is what a consumer keeps in sequence.
type Order uint8

const (
	// Unordered delivers messages side by side. It is the default.
	Unordered Order = iota
	// ByQueue has one delivery, or one batch, open per queue.
	ByQueue
	// ByKey has one delivery, or one batch, open per sharding key. Different
	// keys of a queue run side by side; its messages without a key count as one.
	ByKey
)

// WithOrder delivers in order. A message that fails is retried in place, a
// second apart, and holds up those behind it. Queues are locked at the broker.
func WithOrder(order Order) Option {
	return Option{"WithOrder", withHandlers, func(s *settings) string {
		s.order = order
		return refuseIf(order > ByKey, "it takes either ByQueue or ByKey")
	}}
}

// WithConcurrency bounds the handler calls that run at one time. The default is
// 128. A manual handler stops counting when it returns.
func WithConcurrency(n int) Option {
	return Option{"WithConcurrency", withHandlers, func(s *settings) string { return setting.SetOrExplain(&s.concurrency, n, 1, 100_000) }}
}

// WithMaxRetries dead-letters a message that has failed after n retries. The
// default is 16, and no limit for an ordered consumer.
func WithMaxRetries(n int) Option {
	return Option{"WithMaxRetries", anyKind, func(s *settings) string { return setting.SetOrExplain(&s.maxRetries, n, 0, 1_000_000_000) }}
}

// WithAckDeadline sets how long a delivery may stay unfinished, 15 min by
// default. Then its context is cancelled and it is retried; an ordered one is
// reported and waited for. [Delivery.Extend] starts the time again.
func WithAckDeadline(d time.Duration) Option {
	return Option{"WithAckDeadline", anyKind, func(s *settings) string {
		return setting.SetOrExplain(&s.ackDeadline, d, 10*time.Millisecond, 7*24*time.Hour)
	}}
}

// WithDrainTimeout sets how long open deliveries are waited for before their
// queue is given up: in a rebalance, and in a Shutdown whose context has no
// deadline. The default is 10 s. Give all members of a group the same value.
func WithDrainTimeout(d time.Duration) Option {
	return Option{"WithDrainTimeout", anyKind, func(s *settings) string {
		return setting.SetOrExplain(&s.drainTimeout, d, time.Millisecond, time.Hour)
	}}
}

// WithBatch shapes the batches of SubscribeBatch: one leaves when it has size
// messages or its first has waited for wait. The default is 32 and 10 ms.
func WithBatch(size int, wait time.Duration) Option {
	return Option{"WithBatch", withHandlers, func(s *settings) string {
		return cmp.Or(setting.SetOrExplain(&s.batchSize, size, 1, 1_000_000), setting.SetOrExplain(&s.batchWait, wait, 0, time.Hour))
	}}
}

// FlowControl is the limits on unfinished messages at which fetching pauses.
// Bytes are counted after decompression. A zero field keeps its default.
type FlowControl struct {
	// QueueMessages is 1000 by default.
	QueueMessages int
	// QueueBytes is 100 MiB by default.
	QueueBytes int
	// QueueSpan limits the distance from a queue's oldest unfinished offset to
	// its newest. It is 2000 by default, and does not apply to POP.
	QueueSpan int
	// TotalBytes is for all queues of the consumer, and 256 MiB by default.
	TotalBytes int
}

// WithFlowControl changes the limits at which fetching pauses.
func WithFlowControl(limits FlowControl) Option {
	return Option{"WithFlowControl", anyKind, func(s *settings) string {
		if s.kind == popKind && limits.QueueSpan != 0 {
			return "QueueSpan does not apply to a POP consumer, which commits no offsets"
		}
		s.flow = FlowControl{
			QueueMessages: cmp.Or(limits.QueueMessages, s.flow.QueueMessages),
			QueueBytes:    cmp.Or(limits.QueueBytes, s.flow.QueueBytes),
			QueueSpan:     cmp.Or(limits.QueueSpan, s.flow.QueueSpan),
			TotalBytes:    cmp.Or(limits.TotalBytes, s.flow.TotalBytes),
		}
		return refuseIf(min(limits.QueueMessages, limits.QueueBytes, limits.QueueSpan, limits.TotalBytes) < 0, "a limit is negative")
	}}
}

// WithRateLimit delivers at most that many messages a second, retries included.
func WithRateLimit(perSecond float64) Option {
	return Option{"WithRateLimit", anyKind, func(s *settings) string { return setting.SetOrExplain(&s.ratePerSec, perSecond, 0.001, 1e9) }}
}

// WithMiddleware wraps every handler. The first middleware is the outermost.
func WithMiddleware(middleware ...Middleware) Option {
	return Option{"WithMiddleware", withHandlers, func(s *settings) string {
		s.middleware = append(s.middleware, middleware...)
		return refuseIf(slices.ContainsFunc(middleware, func(m Middleware) bool { return m == nil }), "a middleware is nil")
	}}
}

// QueueHooks tell the application which queues it owns, those of the group's
// retry topic included. The calls for one queue come in order; different queues
// call side by side. Any hook may be nil.
type QueueHooks struct {
	// Assigned is called before the queue's first delivery.
	Assigned func(ctx context.Context, q rocketmq.Queue)
	// Revoking is called when deliveries have stopped and the queue is about to
	// be given up. What is acknowledged before ctx ends is still committed.
	Revoking func(ctx context.Context, q rocketmq.Queue)
	// Lost is called when the queue went without notice, because its lock was
	// lost. Its open deliveries return [ErrRevoked].
	Lost func(ctx context.Context, q rocketmq.Queue)
}

// WithQueueHooks sets the calls that follow the ownership of queues.
func WithQueueHooks(hooks QueueHooks) Option {
	return Option{"WithQueueHooks", withOffsets, func(s *settings) string {
		s.hooks = hooks
		return ""
	}}
}

// WithAllocation sets how the group splits a topic's queues, [Average] by
// default. All members of a group must use the same.
func WithAllocation(allocation Allocation) Option {
	return Option{"WithAllocation", withOffsets, func(s *settings) string {
		s.allocation = allocation
		return allocationFault(allocation)
	}}
}

// WithOffsetStore keeps the group's offsets in store, and not at the brokers.
func WithOffsetStore(store OffsetStore) Option {
	return Option{"WithOffsetStore", withOffsets, func(s *settings) string {
		s.store = store
		return refuseIf(store == nil, "it is nil")
	}}
}

// WithManualCommit makes a pull consumer commit only in [DefaultPullConsumer.Commit].
func WithManualCommit() Option {
	return Option{"WithManualCommit", pullKind, func(s *settings) string {
		s.manualCommit = true
		return ""
	}}
}
