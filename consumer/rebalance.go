package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// absenceGrace is how long the queues of a broker that has left the route
// are kept. If it was only restarting, they go on without repeating anything.
const absenceGrace = time.Minute

// Rebalance takes the queues that are this member's share and releases the others.
func (m *member) Rebalance(ctx context.Context) (settled bool) {
	m.rebalancing.Lock()
	defer m.rebalancing.Unlock()
	if m.check() != nil {
		return true
	}
	// A proxy does not say when the members change, so it has to be asked again and again.
	settled = !m.instance.Proxied() || m.settings.broadcast
	membersByAddr, failed, began := make(map[string][]string), false, time.Now()
	for _, s := range m.subscribed() {
		if s.Topic == protocol.RetryTopic(m.group) && !m.findRetryTopic(ctx) {
			settled = false
		}
		err := m.rebalanceTopic(ctx, s, membersByAddr)
		if err == nil {
			continue
		}
		settled, failed = false, true
		if m.failingSince.IsZero() {
			m.failingSince = time.Now()
		}
		// A heartbeat to a broker that is new in the route is usually on its way.
		if !errors.Is(err, errUnlisted) || time.Since(m.failingSince) > m.instance.RequestTimeout {
			m.instance.ReportUnlessDone(ctx, fmt.Errorf("rocketmq: rebalancing %s: %w", m.group, err))
		}
	}
	if !failed {
		m.failingSince = time.Time{}
	}
	// Members that were given the benefit of the doubt need another look.
	return settled && !m.roster.justReconnected(began)
}

func (m *member) rebalanceTopic(ctx context.Context, s *subscription, membersByAddr map[string][]string) error {
	if s.Topic == protocol.RetryTopic(m.group) && m.instance.CachedRoute(s.Topic) == nil {
		return nil
	}
	route, err := m.instance.Route(ctx, s.Topic)
	if err != nil {
		return err
	}
	if s.assigned != nil {
		m.own(s, route, s.assigned, false)
		return nil
	}
	if m.settings.broadcast || m.pops(s.Topic) {
		m.own(s, route, route.Readable, false)
		return nil
	}
	members, err := m.fetchMembers(ctx, route, membersByAddr)
	if err != nil {
		return err
	}
	if m.roster.justReconnected(time.Now()) {
		members = withMissing(members, m.seenMembers[s.Topic])
	}
	var share []rocketmq.Queue
	if err := instance.Guard(func() (err error) {
		share, err = m.settings.allocation.Allocate(m.instance.ID, slices.Clone(members), slices.Clone(route.Readable))
		return err
	}); err != nil {
		return err
	}
	m.freeLocksOfDeparted(route, m.seenMembers[s.Topic], members)
	m.seenMembers[s.Topic] = members
	m.own(s, route, share, len(members) > 1)
	return nil
}

// own makes share the queues that the member owns in one topic. contested says
// that another member may still be draining them.
func (m *member) own(s *subscription, route *protocol.Route, share []rocketmq.Queue, contested bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.phase != running {
		return
	}
	wanted := make(map[rocketmq.Queue]bool, len(share))
	for _, q := range share {
		if q.Topic != s.Topic {
			continue
		}
		wanted[q] = true
		// An owner that is still leaving asks for a rebalance when it is done.
		if o := m.owners[q]; o != nil {
			o.contested.Store(contested)
		} else {
			m.owners[q] = m.newQueueOwner(q, s, contested)
			m.instance.Go(m.owners[q].run)
		}
	}
	for q, o := range m.owners {
		if q.Topic != s.Topic {
			continue
		}
		if wanted[q] || protocol.IsLogical(q) || route.Has(q.Broker) {
			o.absentSince = time.Time{}
		} else if o.absentSince.IsZero() {
			o.absentSince = time.Now()
		}
		if !wanted[q] && time.Since(o.absentSince) > absenceGrace {
			o.release()
		}
	}
}

// ownersOf returns the owners of a topic's queues, or all for "", in queue order.
func (m *member) ownersOf(topic string) (owners []*queueOwner) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for q, o := range m.owners {
		if topic == "" || q.Topic == topic {
			owners = append(owners, o)
		}
	}
	slices.SortFunc(owners, func(a, b *queueOwner) int { return a.queue.Compare(b.queue) })
	return owners
}

// releaseAndWait gives queues up, draining them until drain ends.
func (m *member) releaseAndWait(drain context.Context, owners []*queueOwner) error {
	for _, o := range owners {
		o.releaseWithin(drain)
	}
	// After the drain an owner only commits and unlocks, unless a hook blocks it.
	abandon, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(drain, func() {
		instance.Sleep(abandon, 3*m.instance.RequestTimeout)
		cancel()
	})()
	var errs []error
	for _, o := range owners {
		select {
		case <-o.done:
			errs = append(errs, o.err)
		case <-abandon.Done():
			errs = append(errs, fmt.Errorf("%w: a hook or the offset store is still busy with %s", ErrNotDrained, o.queue))
		}
	}
	return errors.Join(errs...)
}

// PersistOffsets is for the instance.
func (m *member) PersistOffsets() {
	for _, o := range m.ownersOf("") {
		o.persist()
	}
}

// Reconnected is for the instance. A broker that was killed has also forgotten
// the last few seconds of commits.
func (m *member) Reconnected() {
	m.retryExpected.Store(time.Now().Add(retryTopicWatch))
	m.renewLocks.Raise()
	for _, o := range m.ownersOf("") {
		o.recommit.Store(true)
		o.commitSoon.Raise()
	}
}

// ownedQueues lists the queues that are not being given up.
func (m *member) ownedQueues() (queues []rocketmq.Queue) {
	for _, o := range m.ownersOf("") {
		if o.owned.Err() == nil {
			queues = append(queues, m.appQueue(o.queue))
		}
	}
	return queues
}
