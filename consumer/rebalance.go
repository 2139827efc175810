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

const (
	// retryTopicWatch is how long the retry topic's route is looked for after a
	// broker should have created it.
	retryTopicWatch = 30 * time.Second
	// absenceGrace is how long the queues of a broker that has left the route
	// are kept. If it was only restarting, they go on without repeating anything.
	absenceGrace = time.Minute
	// reminderPause spaces the heartbeats that a rebalance asks for. While the members'
	// subscriptions differ, brokers answer each heartbeat with a call for a rebalance.
	reminderPause = 500 * time.Millisecond
)

var errUnlisted = errors.New("does not list this member")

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

// fetchMembers asks the first broker of a route that answers, so that all
// members work from the same list.
func (m *member) fetchMembers(ctx context.Context, route *protocol.Route, known map[string][]string) (members []string, err error) {
	err = rocketmq.ErrNoBroker
	for _, broker := range route.Brokers {
		addr := broker.Addr(protocol.MasterID)
		if members, asked := known[addr]; asked {
			if members == nil {
				continue
			}
			return members, nil
		}
		known[addr] = nil
		answer, callErr := m.instance.Call(ctx, addr, protocol.MembersRequest(m.group))
		if err = callErr; err == nil {
			members, err = protocol.ParseMembers(answer.Body)
		}
		if err == nil && slices.Contains(members, m.instance.ID) {
			known[addr] = members
			if conn, err := m.instance.Remoting.Conn(ctx, addr); err == nil {
				m.roster.cameOn(conn)
			}
			return members, nil
		}
		if answer != nil {
			// The broker has forgotten this member, or has yet to hear of it.
			if time.Since(m.remindedAt.Load()) >= reminderPause {
				m.remindedAt.Store(time.Now())
				m.membership.Changed()
			}
			err = errors.Join(fmt.Errorf("%s %w", broker.Name, errUnlisted), err)
		}
	}
	return nil, err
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
		if m.owners[q] == nil {
			m.owners[q] = m.newQueueOwner(q, s)
			m.instance.Go(m.owners[q].run)
		}
		m.owners[q].contested.Store(contested)
	}
	for q, o := range m.owners {
		if q.Topic != s.Topic {
			continue
		}
		if wanted[q] || protocol.IsLogical(q) || len(route.Broker(q.Broker).Addrs) > 0 {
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

// expectRetryTopic says that a broker has just created the retry topic, or should have.
func (m *member) expectRetryTopic() {
	m.retryExpected.Store(time.Now().Add(retryTopicWatch))
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.membership != nil {
		m.membership.Rebalance()
	}
}

// findRetryTopic refreshes the retry topic's route while it lacks one of the
// consumer's brokers, and reports whether the search is over.
func (m *member) findRetryTopic(ctx context.Context) bool {
	topic := protocol.RetryTopic(m.group)
	complete := func() bool {
		retry := m.instance.CachedRoute(topic)
		return !slices.ContainsFunc(m.Topics(), func(subscribed string) bool {
			route := m.instance.CachedRoute(subscribed)
			return route != nil && slices.ContainsFunc(route.Brokers, func(b protocol.BrokerData) bool {
				return retry == nil || len(retry.Broker(b.Name).Addrs) == 0
			})
		})
	}
	if complete() {
		return true
	}
	_, _ = m.instance.RefreshRoute(ctx, topic)
	return complete() || time.Now().After(m.retryExpected.Load())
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
