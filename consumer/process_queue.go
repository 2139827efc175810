package consumer

import (
	"container/list"
	"context"
	"math"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
)

// source is where a process queue's messages come from. Its methods are called
// under the engine's lock and must not block.
type source interface {
	// hasRoom says that fetching can go on.
	hasRoom()
	// ranDry says that everything up to the queue's end is finished.
	ranDry()
	// holdsLock reports whether an ordered queue may be delivered from.
	holdsLock() bool
	// store has the broker keep a failed message for a retry or as a dead
	// letter. Then it calls engine.finish, or engine.retryLocally if it cannot.
	store(d *Delivery, v verdict)
}

// processQueue is RocketMQ's ProcessQueue: the unfinished messages of one queue,
// from one starting offset on. It is guarded by engine.mu.
type processQueue struct {
	engine *engine
	source source
	queue  rocketmq.Queue // as the application knows it
	// life ends when the queue is revoked.
	life    context.Context
	endLife context.CancelCauseFunc

	chunks list.List // of *chunk, in offset order
	lanes  map[laneKey]*lane
	// next is the offset after all that was fetched, and end the queue's end at that time.
	next, end int64
	// begun is the offset after the newest message that has been settled.
	begun int64

	unfinished, bytes int
	open              int // with the application, or on the way back to the broker
	inHandlers        int
	dropped           int
	activity          activity

	full    bool // the source waits for hasRoom
	starved bool // listed in engine.starved
	paused  bool
	stale   bool // its lock has lapsed
	heldUp  bool // by a straggler
	leased  bool // read by POP

	layout layout // asked for when a send-back depends on it

	draining bool
	dropFrom int64
	progress instance.Signal // raised while draining
	revoked  error
}

// chunk is the messages of one fetch. They share memory, so their bytes count
// until the last is finished.
type chunk struct {
	queue   *processQueue
	element *list.Element
	// unfinished holds the current attempt at each message, or nil.
	unfinished []*Delivery
	remaining  int
	bytes      int
	leases     []*lease // by slot, under POP
}

func (e *engine) newProcessQueue(ctx context.Context, s source, q rocketmq.Queue, offset int64) *processQueue {
	pq := &processQueue{
		engine: e, source: s, queue: q, lanes: make(map[laneKey]*lane),
		next: offset, begun: offset, dropFrom: math.MaxInt64, progress: instance.NewSignal(),
	}
	pq.life, pq.endLife = context.WithCancelCause(ctx)
	e.change(func() {
		e.queues[pq] = struct{}{}
		_, pq.heldUp = e.stragglers[q]
		pq.activity = newActivity(e.tick)
		pq.followPause()
	})
	return pq
}

// room returns how much more may be fetched.
func (q *processQueue) room() (messages, bytes int) {
	e, limits := q.engine, &q.engine.settings.flow
	messages = limits.QueueMessages - q.unfinished
	if q.unfinished > 0 && !q.leased {
		messages = min(messages, int(max(int64(limits.QueueSpan)-(q.newest()-q.oldest()), 0)))
	}
	shared := q.sharedRoom()
	bytes = min(limits.QueueBytes-q.bytes, shared)
	if q.full = messages <= 0 || bytes <= 0 || q.paused; !q.full {
		return messages, bytes
	}
	if shared <= 0 && !q.starved {
		q.starved, e.starved = true, append(e.starved, q)
	}
	if q.open == 0 && !q.paused {
		// No acknowledgement is coming to make room, so a batch would wait in vain.
		for _, l := range q.lanes {
			l.feed.due = l.feed.due || l.counted > 0
			e.reviewFeed(l.feed)
		}
	}
	return 0, 0
}

// sharedRoom returns the queue's part of what is left of the consumer's bytes. The
// last eighth is for queues that hold nothing, so that paused or stuck ones cannot
// stop the others.
func (q *processQueue) sharedRoom() int {
	e := q.engine
	free, reserve := e.settings.flow.TotalBytes-e.bytes, e.settings.flow.TotalBytes/8
	if q.unfinished > 0 {
		return free - reserve
	}
	return max(free-reserve, min(free, 1+reserve/max(len(e.queues), 1)))
}

// oldest returns the offset to commit: that of the oldest unfinished message.
func (q *processQueue) oldest() int64 {
	for d := range q.all {
		return d.offset
	}
	return q.next
}

// newest returns the offset of the newest unfinished message. There must be one.
func (q *processQueue) newest() int64 {
	for _, d := range slices.Backward(q.chunks.Back().Value.(*chunk).unfinished) {
		if d != nil {
			return d.offset
		}
	}
	return q.next
}

// all yields the unfinished messages in offset order. They may be finished meanwhile.
func (q *processQueue) all(yield func(*Delivery) bool) {
	for element := q.chunks.Front(); element != nil; {
		c := element.Value.(*chunk)
		element = element.Next()
		for _, d := range c.unfinished {
			if d != nil && !yield(d) {
				return
			}
		}
	}
}

// track counts a chunk's messages as unfinished.
func (q *processQueue) track(c *chunk) {
	c.remaining, c.element = len(c.unfinished), q.chunks.PushBack(c)
	q.unfinished += c.remaining
	q.bytes += c.bytes
	q.engine.bytes += c.bytes
	q.engine.headroom.noteFetch(c.bytes)
}

// untrack ends a message's claim on the committed offset and on memory.
func (q *processQueue) untrack(d *Delivery) {
	c := d.chunk
	if c.unfinished[d.slot] = nil; q.leased {
		c.leases[d.slot].decide(acked)
	}
	q.unfinished--
	if c.remaining--; c.remaining > 0 {
		return
	}
	q.chunks.Remove(c.element)
	q.releaseBytes(c.bytes)
	if q.full {
		q.full = false
		q.source.hasRoom()
	}
	q.noteIfDry()
}

func (q *processQueue) releaseBytes(n int) {
	e := q.engine
	q.bytes -= n
	if e.bytes -= n; e.bytes < e.settings.flow.TotalBytes && len(e.starved) > 0 {
		for _, other := range e.starved {
			other.starved = false
			other.source.hasRoom()
		}
		e.starved = nil
	}
}

func (q *processQueue) noteIfDry() {
	if q.unfinished == 0 && q.next >= q.end {
		q.source.ranDry()
	}
}

func (q *processQueue) laneFor(key laneKey) *lane {
	l := q.lanes[key]
	if l == nil {
		l = &lane{laneKey: key, queue: q}
		q.lanes[key] = l
	}
	return l
}

func (q *processQueue) reviewLanes() {
	for _, l := range q.lanes {
		q.engine.reviewLane(l)
	}
}

// mayDeliver is the last check before a delivery.
func (q *processQueue) mayDeliver() bool {
	q.stale = q.stale || q.engine.settings.order != Unordered && !q.source.holdsLock()
	return !q.stale
}

func (q *processQueue) followPause() {
	if paused := q.engine.isPaused(q.queue); paused != q.paused {
		if q.paused = paused; !paused {
			q.source.hasRoom()
		}
		q.reviewLanes()
	}
}

// commitOffset returns the offset that the group can safely resume at.
func (q *processQueue) commitOffset() int64 {
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	return q.oldest()
}
