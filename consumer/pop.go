package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/setting"
)

const (
	defaultLease = 30 * time.Second
	// minLease outlasts a pop's wait and the whole seconds of a broker's timers.
	minLease = 3 * time.Second
	// maxLease is also the longest wait for a retry.
	maxLease = 12 * time.Hour
	// ackProbeTimeout is how long a proxy may take to show that it passes acks on.
	ackProbeTimeout = 2 * time.Second
)

// NewPop returns a push consumer that uses RocketMQ 5's POP model: it leases
// messages and acknowledges each at the broker, where one from [NewPush] owns
// queues and commits offsets. Every member reads every queue, so a group can
// have more members than queues, and a member that hangs holds up only its own
// messages. Leases renew by themselves until the ack deadline.
//
// Start returns an error that matches [rocketmq.ErrUnsupported] for a 4.9
// broker, a static or batch-queue topic, and a proxy that drops acks.
func NewPop(c *client.Client, group string, options ...Option) (*DefaultPushConsumer, error) {
	return newWithHandlers(c, group, popKind, options)
}

// WithLease sets how long a POP consumer's messages stay hidden from the group
// after it has crashed: from 3 s to 12 h, and 30 s by default. It does not limit
// handlers, since a lease is renewed when half of it has passed.
func WithLease(d time.Duration) Option {
	return Option{"WithLease", popKind, func(s *settings) string { return setting.SetOrExplain(&s.lease, d, minLease, maxLease) }}
}

// pops reports whether a topic is read by POP. The group's own retry topic,
// which gets redriven dead letters, is pulled: brokers cannot lease from it.
func (m *member) pops(topic string) bool {
	return m.settings.kind == popKind && !protocol.IsRetryTopic(topic)
}

// checkPop asks each broker of a topic whether it can serve POP. One that does
// not answer is asked again before its first pop.
func (m *member) checkPop(ctx context.Context, route *protocol.Route) error {
	return instance.Each(byBroker(route.Readable, func(q rocketmq.Queue) string { return q.Broker }), func(_ int, queues []rocketmq.Queue) error {
		if err := m.probePop(ctx, queues[0]); errors.Is(err, rocketmq.ErrUnsupported) {
			return err
		}
		return nil
	})
}

// probePop finds out, without leasing anything, whether q can be popped.
func (m *member) probePop(ctx context.Context, q rocketmq.Queue) error {
	unsupported := func(format string, args ...any) error {
		return fmt.Errorf("%w: %s; NewPush can read %s", rocketmq.ErrUnsupported, fmt.Sprintf(format, args...), q.Topic)
	}
	if protocol.IsLogical(q) {
		return unsupported("POP ignores the logical queues of a static topic")
	}
	answer, err := m.instance.CallMaster(ctx, q, protocol.MaxOffsetRequest(q))
	switch {
	case answer == nil:
		return err
	case answer.Version < instance.FirstVersion5:
		return unsupported("POP needs RocketMQ 5, and %s is older", q.Broker)
	case protocol.FromProxy(answer):
		// Apache's proxy passes pops on, but neither forwards nor answers acks.
		probe, cancel := context.WithTimeout(ctx, ackProbeTimeout)
		defer cancel()
		answer, err = m.instance.CallMaster(probe, q, protocol.AckProbe(m.group, q))
		if errors.Is(err, rocketmq.ErrUnsupported) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return unsupported("the proxy does not pass POP's acks on, so POP needs a direct connection to the brokers")
		}
		if answer == nil {
			return err
		}
	}
	l, err := m.layoutOf(ctx, q)
	if l == batchQueue {
		return unsupported("a broker cannot redeliver a leased entry of a batch-queue topic")
	}
	return err
}

// leasedUpTo returns the offset of the first message of q that no member has been given.
func (m *member) leasedUpTo(ctx context.Context, q rocketmq.Queue) (int64, error) {
	offset, found, err := m.loadOffset(ctx, q)
	if err == nil && !found {
		return m.instance.MinOffset(ctx, q)
	}
	return offset, err
}
