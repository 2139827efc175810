package broker

import (
	"cmp"
	"hash/crc32"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// queueKey names a queue within one broker.
type queueKey struct {
	topic string
	id    int
}

func (k queueKey) compare(other queueKey) int {
	return cmp.Or(cmp.Compare(k.topic, other.topic), cmp.Compare(k.id, other.id))
}

func (b *Broker) publicQueue(k queueKey) rocketmq.Queue {
	return rocketmq.Queue{Topic: k.topic, Broker: b.name, ID: k.id}
}

type queue struct {
	min     int64
	entries []*entry // from min on
	polls   []*poll
}

func (q *queue) max() int64 { return q.min + int64(len(q.entries)) }

// at returns the entry at an offset, or nil.
func (q *queue) at(offset int64) *entry {
	if offset < q.min || offset >= q.max() {
		return nil
	}
	return q.entries[offset-q.min]
}

// firstFrom returns the offset of the first entry stored at or after a time.
func (q *queue) firstFrom(millis int64) int64 {
	return q.min + int64(sort.Search(len(q.entries), func(i int) bool { return q.entries[i].storedAt >= millis }))
}

// queue returns a queue, which is empty if it was never used.
func (b *Broker) queue(key queueKey) *queue {
	q := b.queues[key]
	if q == nil {
		q = &queue{}
		b.queues[key] = q
	}
	return q
}

// append stores messages of one queue at consecutive offsets, and wakes long polls.
func (b *Broker) append(messages ...message) []*entry {
	q := b.queue(messages[0].queueKey)
	now := time.Now().UnixMilli()
	entries := make([]entry, len(messages))
	for i, m := range messages {
		entries[i] = entry{
			message:   m,
			offset:    q.max(),
			logOffset: b.logEnd,
			storedAt:  now,
			broker:    b,
			serial:    b.cluster.stored,
			crc:       crc32.ChecksumIEEE(m.body) & math.MaxInt32,
			tagHash:   protocol.JavaHash(m.property(protocol.PropTags)),
		}
		q.entries, b.log = append(q.entries, &entries[i]), append(b.log, &entries[i])
		b.cluster.stored++
		b.logEnd += int64(m.size())
	}
	added := q.entries[len(q.entries)-len(messages):]
	b.wake(q, added)
	return added
}

// entryAt returns the entry that starts at a log offset, or nil.
func (b *Broker) entryAt(logOffset int64) *entry {
	i, found := slices.BinarySearchFunc(b.log, logOffset, func(e *entry, offset int64) int { return cmp.Compare(e.logOffset, offset) })
	if !found {
		return nil
	}
	return b.log[i]
}

// poll is a request that waits for a message.
type poll struct {
	group  string // set for pops
	queues []*queue
	filter filter
	expiry *timer
	// resume runs once, at the first matching arrival or at the timeout.
	resume func()
}

func (b *Broker) park(p *poll, timeout time.Duration) {
	for _, q := range p.queues {
		q.polls = append(q.polls, p)
	}
	p.expiry = b.cluster.clock.after(timeout, func() { b.release(p) })
}

func (b *Broker) release(p *poll) {
	if p.expiry == nil {
		return // a poll that resumed earlier has released it
	}
	b.cluster.clock.cancel(p.expiry)
	p.expiry = nil
	for _, q := range p.queues {
		q.polls = slices.DeleteFunc(q.polls, func(other *poll) bool { return other == p })
	}
	p.resume()
}

func (b *Broker) wake(q *queue, arrived []*entry) {
	for _, p := range slices.Clone(q.polls) {
		if slices.ContainsFunc(arrived, p.filter) {
			b.release(p)
		}
	}
}
