package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

type phase uint8

const (
	created phase = iota
	running
	stopping
)

// member is a consumer's place in its group: its subscriptions, the queues that
// it owns and its life cycle. Topics and groups in it have the cluster's names.
type member struct {
	instance  *instance.Instance
	group     string
	settings  *settings
	engine    *engine
	store     OffsetStore
	sendBacks sendBackService
	// stopTakers ends whatever takes deliveries from the engine, and waits for
	// it until ctx ends.
	stopTakers func(ctx context.Context)

	// control makes Start and changes of subscription take turns.
	control instance.Turn
	// subscriptions is replaced, never changed.
	subscriptions atomic.Pointer[map[string]*subscription]

	// Set by Start.
	life       context.Context
	endLife    context.CancelCauseFunc
	membership *instance.Membership
	startedAt  time.Time
	work       sync.WaitGroup

	rebalancing   instance.Turn
	seenMembers   map[string][]string // by topic; guarded by rebalancing
	failingSince  time.Time           // of rebalances; guarded by rebalancing
	retryExpected atomic.Time         // until when the retry topic's route is looked for
	remindedAt    atomic.Time         // when a broker that does not list the member last caused heartbeats
	roster        rosterSource
	renewLocks    instance.Signal

	mu     sync.Mutex
	phase  phase
	owners map[rocketmq.Queue]*queueOwner

	stopped chan struct{}
	stopErr error
}

func newMember(c *client.Client, group string, k kind, options []Option) (*member, error) {
	i, err := instance.Of((*instance.Handle)(c))
	if err != nil {
		return nil, err
	}
	group = i.Namespace.Wrap(group)
	if err := protocol.CheckGroup(group); err != nil {
		return nil, err
	}
	s, err := newSettings(k, options)
	if err != nil {
		return nil, err
	}
	m := &member{
		instance: i, group: group, settings: s, engine: newEngine(i, s), store: s.store,
		control: instance.NewTurn(), rebalancing: instance.NewTurn(),
		seenMembers: make(map[string][]string), renewLocks: instance.NewSignal(),
		owners: make(map[rocketmq.Queue]*queueOwner), stopped: make(chan struct{}),
	}
	m.sendBacks.member, m.engine.group = m, i.Namespace.Strip(group)
	if m.store == nil {
		m.store = m.defaultOffsetStore()
	}
	subscriptions := make(map[string]*subscription)
	if k != pullKind && !s.broadcast {
		retry := newSubscription(protocol.RetryTopic(group), All())
		subscriptions[retry.Topic] = retry
	}
	m.subscriptions.Store(&subscriptions)
	return m, nil
}

func (m *member) clusterQueue(q rocketmq.Queue) rocketmq.Queue {
	q.Topic = m.instance.Namespace.Wrap(q.Topic)
	return q
}

func (m *member) appQueue(q rocketmq.Queue) rocketmq.Queue {
	q.Topic = m.instance.Namespace.Strip(q.Topic)
	return q
}

// spawn starts a goroutine that Shutdown waits for.
func (m *member) spawn(f func()) {
	m.work.Add(1)
	m.instance.Go(func() {
		defer m.work.Done()
		f()
	})
}

// check returns nil while the consumer runs, and otherwise why it does not.
func (m *member) check() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.phase == stopping || m.instance.Context().Err() != nil:
		return rocketmq.ErrClosed
	case m.phase == created:
		return ErrNotStarted
	}
	return nil
}

func (m *member) start(ctx context.Context) error {
	m.control.Lock()
	defer m.control.Unlock()
	if err := m.check(); err == nil {
		return ErrAlreadyStarted
	} else if !errors.Is(err, ErrNotStarted) {
		return err
	}
	membership, err := m.instance.Join(m)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.membership = membership
	m.mu.Unlock()
	if err = m.openOffsetFile(ctx); err == nil {
		err = m.prepare(ctx, m.subscribed()...)
	}

	m.mu.Lock()
	if err == nil && m.phase == stopping {
		err = rocketmq.ErrClosed
	}
	if err != nil {
		m.mu.Unlock()
		m.closeOffsetFile()
		membership.Leave()
		return err
	}
	m.life, m.endLife = context.WithCancelCause(m.instance.Context())
	m.phase, m.startedAt = running, time.Now()
	m.spawn(func() { m.engine.watchAckDeadlines(m.life) })
	m.spawn(m.renewLocksLoop)
	m.spawn(func() {
		<-m.life.Done()
		m.closeOffsetFile()
		m.stopTakers(m.life)
	})
	m.mu.Unlock()

	m.Rebalance(ctx)
	membership.StartConsuming()
	return nil
}

func (m *member) shutdown(ctx context.Context) error {
	m.mu.Lock()
	was := m.phase
	m.phase = stopping
	m.mu.Unlock()
	switch was {
	case created:
		m.stopTakers(ctx)
		close(m.stopped)
	case running:
		drain, cancel := m.drainContext(ctx)
		defer cancel()
		m.stopErr = m.stop(drain)
		close(m.stopped)
	case stopping:
		select {
		case <-m.stopped:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return m.stopErr
}

// drainContext bounds a wait for open deliveries.
func (m *member) drainContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, bounded := ctx.Deadline(); bounded {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, m.settings.drainTimeout)
}

// stop drains, commits and leaves, in that order: the other members take the
// queues over as soon as this one has left.
func (m *member) stop(drain context.Context) error {
	err := m.releaseAndWait(drain, m.ownersOf(""))
	if closed := context.Cause(m.instance.Context()); closed != nil {
		err = closed
	}
	m.endLife(rocketmq.ErrClosed)
	m.membership.Leave()
	m.work.Wait()
	m.stopTakers(drain)
	return err
}

// run is Start, a wait for ctx, and Shutdown.
func (m *member) run(ctx context.Context) error {
	if err := m.start(ctx); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-m.life.Done():
	}
	return m.shutdown(context.WithoutCancel(ctx))
}

// Group and Describe are for the instance.
func (m *member) Group() string { return m.group }

func (m *member) Describe(heartbeat *protocol.Heartbeat) {
	heartbeat.Consumers = append(heartbeat.Consumers, m.consumerData())
}

func (m *member) consumerData() protocol.ConsumerData {
	data := protocol.ConsumerData{
		Group: m.group, Type: protocol.ConsumePush, Model: protocol.ModelClustering,
		From: m.settings.start.consumeFromWhere(), Subscriptions: []protocol.Subscription{},
	}
	if m.settings.kind == pullKind {
		data.Type = protocol.ConsumePull
	}
	if m.settings.kind == popKind {
		data.Type = protocol.ConsumePop
	}
	if m.settings.broadcast {
		data.Model = protocol.ModelBroadcast
	}
	for _, s := range m.subscribed() {
		data.Subscriptions = append(data.Subscriptions, s.Subscription)
	}
	return data
}

// callHook runs one of the application's queue hooks.
func (m *member) callHook(ctx context.Context, hook func(context.Context, rocketmq.Queue), q rocketmq.Queue) {
	if hook == nil {
		return
	}
	if err := instance.Guard(func() error { hook(ctx, m.appQueue(q)); return nil }); err != nil {
		m.instance.Report(fmt.Errorf("rocketmq: queue hook for %s: %w", q, err))
	}
}
