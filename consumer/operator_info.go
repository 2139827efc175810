package consumer

import (
	"context"
	"runtime"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

const maxStackBytes = 1 << 20

func (m *member) runningInfo(ctx context.Context, withStacks bool) protocol.RunningInfo {
	data, s := m.consumerData(), m.settings
	nameServers, _ := m.instance.NameServers(ctx)
	m.mu.Lock()
	startedAt := m.startedAt
	m.mu.Unlock()
	info := protocol.RunningInfo{
		Properties: protocol.RunningProperties{
			NameServers: strings.Join(nameServers, ";"), Concurrency: s.concurrency, Ordered: s.order != Unordered,
			Type: data.Type, Version: protocol.VersionName, StartedAt: max(startedAt.UnixMilli(), 0),
			Group: m.group, Model: data.Model, MaxRetries: s.maxRetries,
		},
		Subscriptions: data.Subscriptions,
		Rates:         make(map[string]protocol.ConsumeStatus),
		Queues:        make(protocol.QueueMap[protocol.ProcessQueueInfo]),
	}
	// mqadmin would take members that differ only in this for members with different filters.
	for index := range info.Subscriptions {
		info.Subscriptions[index].Version = 0
	}
	for _, o := range m.ownersOf("") {
		o.describe(&info)
	}
	if withStacks {
		stacks := make([]byte, maxStackBytes)
		info.Stacks = string(stacks[:runtime.Stack(stacks, true)])
	}
	return info
}

// describe adds the queue to info. One that is not being read, because its lock
// or its offset is still awaited, has the offset -1.
func (o *queueOwner) describe(info *protocol.RunningInfo) {
	m, now := o.member, time.Now()
	about := protocol.ProcessQueueInfo{Offset: -1, Dropped: o.owned.Err() != nil}
	if until := o.lock.trustedUntil.Load(); until > 0 && m.settings.order != Unordered {
		about.Locked, about.LockedAt = now.Sub(m.startedAt) < until, m.startedAt.Add(until-lockTrust).UnixMilli()
	}
	if q := o.current.Load(); q != nil {
		m.engine.change(func() {
			q.describe(&about, now)
			info.Rates[o.queue.Topic] = q.activity.addTo(info.Rates[o.queue.Topic], now)
		})
	}
	info.Queues[o.queue] = about
}

func (q *processQueue) describe(about *protocol.ProcessQueueInfo, now time.Time) {
	e := q.engine
	about.Offset, about.PulledAt = q.oldest(), q.activity.total.at.UnixMilli()
	// mqadmin calls a queue blocked if it has messages and this was a minute ago.
	idleTicks := e.tick - q.activity.settledTick
	for d := range q.all {
		if about.Messages++; d.state == open {
			idleTicks = min(idleTicks, e.tick-d.since)
		}
		about.MinOffset, about.MaxOffset = about.Offset, d.offset
	}
	about.MiB = q.bytes >> 20
	about.ConsumedAt = now.Add(-time.Duration(idleTicks) * e.tickPeriod()).UnixMilli()
}
