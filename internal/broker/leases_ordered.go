package broker

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// orderedLease is the last ordered pop of a queue. It keeps the queue closed to
// other pops while any of its messages is neither acknowledged nor visible again.
type orderedLease struct {
	attemptID string
	popTime   int64
	messages  []*orderedMessage
}

type orderedMessage struct {
	offset  int64
	repeats int
	acked   bool
	visible *timer
}

func (o *orderedLease) blocks(attemptID string, now time.Time) bool {
	if o == nil || attemptID != "" && attemptID == o.attemptID {
		return false
	}
	return slices.ContainsFunc(o.messages, func(m *orderedMessage) bool { return !m.acked && m.visible.due.After(now) })
}

func (o *orderedLease) find(offset int64) *orderedMessage {
	if o != nil {
		for _, m := range o.messages {
			if m.offset == offset {
				return m
			}
		}
	}
	return nil
}

// counts returns the entries of orderCountInfo: each repeated message's count, then the least.
func (o *orderedLease) counts(mark string, queueID int) (entries []string) {
	least := math.MaxInt
	for _, m := range o.messages {
		if least = min(least, m.repeats); m.repeats > 0 {
			entries = append(entries, fmt.Sprintf("%s qo%d%%%d %d", mark, queueID, m.offset, m.repeats))
		}
	}
	return append(entries, fmt.Sprintf("%s %d %d", mark, queueID, least))
}

func (b *Broker) leaseInOrder(key groupQueue, entries []*entry, attemptID string, popTime int64, invisible time.Duration) *orderedLease {
	previous, current := b.orderedLeases[key], &orderedLease{attemptID: attemptID, popTime: popTime}
	for _, e := range entries {
		m := &orderedMessage{offset: e.offset}
		if old := previous.find(e.offset); old != nil {
			if m.repeats = old.repeats; attemptID == "" || attemptID != previous.attemptID {
				m.repeats++
			}
		}
		b.hide(key, m, invisible)
		current.messages = append(current.messages, m)
	}
	b.orderedLeases[key] = current
	return current
}

func (b *Broker) hide(key groupQueue, m *orderedMessage, invisible time.Duration) {
	b.cluster.clock.cancel(m.visible)
	m.visible = b.cluster.clock.after(invisible, func() { b.reopen(key) })
}

// reopen lets the group's waiting pops try a queue again.
func (b *Broker) reopen(key groupQueue) {
	for _, p := range slices.Clone(b.queue(key.queueKey).polls) {
		if p.group == key.group {
			b.release(p)
		}
	}
}

func (b *Broker) extendInOrder(l lease, invisible time.Duration) {
	o := b.orderedLeases[l.groupQueue]
	if m := o.find(l.offset); m != nil && o.popTime == l.popTime {
		b.hide(l.groupQueue, m, invisible)
	}
}

func (b *Broker) settleInOrder(l lease) (refusal *remoting.Command) {
	o, next := b.orderedLeases[l.groupQueue], l.offset+1
	if l.offset < b.offsets[l.groupQueue] || o != nil && o.popTime != l.popTime {
		return nil
	}
	if o != nil {
		m := o.find(l.offset)
		if m == nil {
			return refuse(rocketmq.CodeMessageIllegal, "offset is illegal, commit:%d", l.offset)
		}
		m.acked, next = true, o.messages[len(o.messages)-1].offset+1
		b.cluster.clock.cancel(m.visible)
		if i := slices.IndexFunc(o.messages, func(m *orderedMessage) bool { return !m.acked }); i >= 0 {
			next = o.messages[i].offset
		}
	}
	if _, reset := b.resets[l.groupQueue]; !reset {
		b.offsets[l.groupQueue] = next
	}
	b.reopen(l.groupQueue)
	return nil
}
