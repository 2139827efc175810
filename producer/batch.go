package producer

import (
	"sync"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// keptBuffer is the largest buffer that goes back into a pool.
const keptBuffer = 1 << 20

// entry is what is kept of a message beside its bytes. It has either a waiter
// or a callback.
type entry struct {
	id, key  string
	waiter   *waiter
	callback func(Result, error)
	indexed  bool // it has Keys
}

// batch is the messages of one request. It waits in a lane, flies, and goes
// back to the lane or is settled. While it flies, its body does not change.
type batch struct {
	batchState
	entries []entry
	body    []byte // the entries, in the format of a batch

	previous, next *batch // in whichever list holds it
	flight         flight
	outcome        outcome
	calledBack     int // entries
	// land is recycled with the batch, which saves a closure for each request.
	land func(*remoting.Command, error)
}

// batchState is what the parts of a batch inherit when it is split.
type batchState struct {
	lane   *lane
	class  class
	serial uint64 // in the producer's tracker
	bornAt time.Time

	triedSince time.Time
	attempts   int
	doubts     int // attempts that may have stored it
	lastError  error

	keysOmitted bool
	sealed      bool // it has been launched, and takes no more messages
	// These two may be true in a part that has no such entry.
	hasCallbacks, hasAbandoned bool
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func newBatch(l *lane, c class, serial uint64) *batch {
	b := batchPool.Get().(*batch)
	b.lane, b.class, b.serial, b.bornAt = l, c, serial, time.Now()
	return b
}

func (b *batch) recycle() {
	if cap(b.body) <= keptBuffer {
		clear(b.entries)
		*b = batch{entries: b.entries[:0], body: b.body[:0], land: b.land}
		batchPool.Put(b)
	}
}

func (b *batch) load() load { return load{len(b.entries), len(b.body)} }

// ample is true of a batch that has little to gain by waiting.
func (b *batch) ample(limit load) bool {
	return load{4 * len(b.entries), 2 * len(b.body)}.reaches(limit)
}

func (b *batch) add(e entry, encoded *protocol.Entry) {
	b.entries, b.body = append(b.entries, e), encoded.AppendTo(b.body)
	b.adopt(&e)
}

func (b *batch) adopt(e *entry) {
	if e.waiter == nil {
		b.hasCallbacks = true
	} else if !e.waiter.abandoned {
		e.waiter.batch = b
	}
}

// splitOff returns the first n entries as a batch of their own. The two share
// no byte, and nothing is copied.
func (p *Producer) splitOff(b *batch, n int) *batch {
	rest := b.body
	for range n {
		_, rest = protocol.CutEntry(rest)
	}
	size := len(b.body) - len(rest)
	front := &batch{batchState: b.batchState, entries: b.entries[:n:n], body: b.body[:size:size]}
	b.entries, b.body = b.entries[n:], b.body[size:]
	for i := range front.entries {
		front.adopt(&front.entries[i])
	}
	p.batches.fork(b.serial)
	return front
}

// extract takes the matching entries out of a waiting batch and out of its
// lane. It returns nil if there are none.
func (p *Producer) extract(b *batch, matches func(*entry) bool) *batch {
	count := 0
	for i := range b.entries {
		if matches(&b.entries[i]) {
			count++
		}
	}
	switch count {
	case 0:
		return nil
	case len(b.entries):
		b.lane.waiting.remove(b)
		return b
	}
	taken := &batch{batchState: b.batchState}
	entries, rest := b.entries, b.body
	b.entries, b.body = nil, nil
	for i := range entries {
		var encoded protocol.Entry
		if encoded, rest = protocol.CutEntry(rest); matches(&entries[i]) {
			taken.add(entries[i], &encoded)
		} else {
			b.add(entries[i], &encoded)
		}
	}
	p.batches.fork(b.serial)
	return taken
}

// batchList is a queue of batches that allocates nothing.
type batchList struct{ first, last *batch }

func (l *batchList) push(b *batch) { l.insert(b, l.last, nil) }

func (l *batchList) pushFront(b *batch) { l.insert(b, nil, l.first) }

func (l *batchList) insert(b, previous, next *batch) {
	b.previous, b.next = previous, next
	*l.linkAfter(previous), *l.linkBefore(next) = b, b
}

func (l *batchList) remove(b *batch) {
	*l.linkAfter(b.previous), *l.linkBefore(b.next) = b.next, b.previous
	b.previous, b.next = nil, nil
}

// pop returns nil if the list is empty.
func (l *batchList) pop() *batch {
	b := l.first
	if b != nil {
		l.remove(b)
	}
	return b
}

func (l *batchList) linkAfter(b *batch) **batch {
	if b == nil {
		return &l.first
	}
	return &b.next
}

func (l *batchList) linkBefore(b *batch) **batch {
	if b == nil {
		return &l.last
	}
	return &b.previous
}
