package consumer

import (
	"context"
	"runtime"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	rateWindow    = time.Minute
	maxStackBytes = 1 << 20
)

// activity is what a process queue has done, for operators and for [Stats]. It is guarded by engine.mu.
type activity struct {
	// total.at is the time of the last fetch.
	total tally
	// Rates count from older, which newer replaces when it is a window old.
	older, newer tally
	settledTick  uint32
}

type tally struct {
	at     time.Time
	pulled int64
	counts
}

func newActivity(tick uint32) activity {
	start := tally{at: time.Now()}
	return activity{total: start, older: start, newer: start, settledTick: tick}
}

func (a *activity) noteFetch(messages int) {
	a.total.at = time.Now()
	a.moveWindow(a.total.at)
	a.total.pulled += int64(messages)
}

func (a *activity) noteOutcome(v verdict, tick uint32) {
	switch a.settledTick = tick; {
	case v.cause == nil:
		a.total.acked++
	case v.deadLetter:
		a.total.deadLettered++
	default:
		a.total.retried++
	}
}

func (a *activity) moveWindow(now time.Time) {
	if now.Sub(a.newer.at) >= rateWindow {
		a.older, a.newer = a.newer, a.total
		a.newer.at = now
	}
}

func (a *activity) addTo(status protocol.ConsumeStatus, now time.Time) protocol.ConsumeStatus {
	a.moveWindow(now)
	seconds := max(now.Sub(a.older.at).Seconds(), 1)
	status.Pulled += float64(a.total.pulled-a.older.pulled) / seconds
	status.Acked += float64(a.total.acked-a.older.acked) / seconds
	status.Failed += float64(a.total.failed()-a.older.failed()) / seconds
	status.Failures += a.total.failed()
	return status
}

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
