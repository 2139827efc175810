package consumer

import "time"

// feed is the messages that are ready for one handler.
type feed struct {
	handle BatchHandler
	// keepsBatch says that the application sees the slice, so it cannot be reused.
	keepsBatch bool
	batchSize  int
	batchWait  time.Duration

	lanes     fifo[*lane]
	available int  // messages that its lanes can give now
	queued    bool // in engine.ready
	due       bool // a short batch may leave
	timer     *time.Timer
}

func (f *feed) isReady() bool {
	return f.available >= f.batchSize || f.available > 0 && (f.due || f.batchWait == 0)
}

// reviewFeed follows a change in what a feed has available.
func (e *engine) reviewFeed(f *feed) {
	switch {
	case f.isReady():
		if !f.queued {
			f.queued = true
			e.ready.push(f)
		}
	case f.available == 0:
		if f.due = false; f.timer != nil {
			f.timer.Stop()
			f.timer = nil
		}
	case f.timer == nil:
		var timer *time.Timer
		timer = e.after(f.batchWait, func() {
			if f.timer == timer {
				f.due = true
				e.reviewFeed(f)
			}
		})
		f.timer = timer
	}
}

// lane is the buffered messages of one queue for one handler, in offset order.
// Under ByKey each key has its own. An ordered lane gives nothing while it is busy.
type lane struct {
	laneKey
	queue      *processQueue
	head, tail *Delivery
	size       int
	busy       int  // messages that have left the lane and are not finished
	counted    int  // its part of feed.available
	queued     bool // in feed.lanes
}

type laneKey struct {
	feed        *feed
	shardingKey string
}

// insert is quick for a new message, which belongs at the back, and for a
// retry, which belongs near the front.
func (l *lane) insert(d *Delivery) {
	d.lane, d.state = l, buffered
	l.size++
	link := &l.head
	if l.tail != nil && l.tail.offset <= d.offset {
		link = &l.tail.next
	}
	for *link != nil && (*link).offset <= d.offset {
		link = &(*link).next
	}
	if d.next, *link = *link, d; d.next == nil {
		l.tail = d
	}
}

func (l *lane) pop() *Delivery {
	d := l.head
	if l.head, d.next = d.next, nil; l.head == nil {
		l.tail = nil
	}
	l.size--
	return d
}

// truncate removes the messages from an offset on.
func (l *lane) truncate(offset int64) {
	link := &l.head
	l.tail, l.size = nil, 0
	for *link != nil && (*link).offset < offset {
		l.tail, link = *link, &(*link).next
		l.size++
	}
	*link = nil
}

// recount brings a lane's share of its feed up to date.
func (e *engine) recount(l *lane) {
	q, f, available := l.queue, l.feed, l.size
	if q.paused || q.stale || q.heldUp || l.busy > 0 && e.settings.order != Unordered {
		available = 0
	}
	f.available += available - l.counted
	l.counted = available
	if available > 0 {
		f.due = f.due || q.draining
		if !l.queued {
			l.queued = true
			f.lanes.push(l)
		}
	} else if l.size == 0 && l.busy == 0 && l.shardingKey != "" && q.lanes[l.laneKey] == l {
		delete(q.lanes, l.laneKey)
	}
}

// reviewLane follows any change to a lane or to its queue's state.
func (e *engine) reviewLane(l *lane) {
	e.recount(l)
	e.reviewFeed(l.feed)
}
