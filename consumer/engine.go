package consumer

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// engine holds a consumer's unfinished messages and decides which goes to the
// application next. It does no I/O. One lock guards all of it, process queues,
// lanes and deliveries included, and the application's code never runs under it.
type engine struct {
	instance *instance.Instance
	settings *settings
	group    string // as the application knows it
	// wakeTaker is called, under the lock, whenever there is something to take.
	wakeTaker func()
	inflater  protocol.Inflater

	mu     sync.Mutex
	feeds  map[string]*feed // by the application's topic
	ready  fifo[*feed]
	queues map[*processQueue]struct{}
	// retired is the counts of the queues that have been revoked.
	retired counts
	// stragglers are the revoked, ordered queues whose handlers have yet to return.
	stragglers map[rocketmq.Queue]straggler

	bytes    int
	headroom headroom
	starved  []*processQueue // paused by the limit on total bytes

	paused       bool
	pausedQueues map[rocketmq.Queue]bool
	limiter      *rate.Limiter
	throttle     *time.Timer // set while the rate limit holds deliveries back

	tick       uint32 // the clock of ack deadlines
	afterwards []func()
	failureLog *rate.Limiter
}

func newEngine(i *instance.Instance, s *settings) *engine {
	e := &engine{
		instance:     i,
		settings:     s,
		headroom:     newHeadroom(s.flow),
		feeds:        make(map[string]*feed),
		queues:       make(map[*processQueue]struct{}),
		stragglers:   make(map[rocketmq.Queue]straggler),
		pausedQueues: make(map[rocketmq.Queue]bool),
		failureLog:   rate.NewLimiter(failureLogRate, failureLogBurst),
	}
	if s.ratePerSec > 0 {
		// The burst makes up for timers that fire late.
		e.limiter = rate.NewLimiter(rate.Limit(s.ratePerSec), max(int(s.ratePerSec/100), 1))
		e.limiter.ReserveN(time.Now(), 1)
	}
	return e
}

// unlock ends a change: it wakes a taker if there is work, releases the lock,
// and runs the application's callbacks that the change made due.
func (e *engine) unlock() {
	if e.hasWork() {
		e.wakeTaker()
	}
	if e.afterwards == nil {
		e.mu.Unlock()
		return
	}
	callbacks := e.afterwards
	e.afterwards = nil
	e.mu.Unlock()
	for _, callback := range callbacks {
		if e.instance == nil { // a standalone delivery's, where a panic is to fail the test
			callback()
			continue
		}
		e.instance.Report(instance.Guard(func() error { callback(); return nil }))
	}
}

// change runs f under the lock.
func (e *engine) change(f func()) {
	e.mu.Lock()
	defer e.unlock()
	f()
}

// after runs f under the lock once d has passed.
func (e *engine) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() { e.change(f) })
}

func (e *engine) hasWork() bool { return e.ready.size > 0 && e.throttle == nil }

// take opens the next delivery or batch and appends it to out, which must be
// empty. It takes at most limit, or the feed's batch size if that is zero, and
// returns a nil feed if nothing is ready. Feeds take turns, as do their lanes.
func (e *engine) take(out []*Delivery, limit int) (*feed, []*Delivery) {
	for e.hasWork() {
		f := e.ready.pop()
		f.queued = false
		size := f.batchSize
		if limit > 0 {
			size = limit
		}
		if e.limiter != nil {
			size = min(size, max(int(e.settings.ratePerSec), 1)) // no batch holds more than a second's worth
		}
		if f.isReady() {
			for len(out) < size && f.available > 0 {
				out = e.takeFromLane(f.lanes.pop(), out, size)
			}
		}
		e.reviewFeed(f)
		if len(out) > 0 {
			e.charge(len(out))
			return f, out
		}
	}
	return nil, out
}

func (e *engine) takeFromLane(l *lane, out []*Delivery, size int) []*Delivery {
	l.queued = false
	if q := l.queue; l.counted > 0 && q.mayDeliver() {
		for len(out) < size && l.head != nil {
			d := l.pop()
			d.state, d.since = open, e.tick
			l.busy++
			q.open++
			q.activity.total.delivered++
			out = append(out, d)
		}
	}
	e.recount(l)
	return out
}

// charge pays for deliveries that were just made, and holds the next one back
// until the rate allows it.
func (e *engine) charge(deliveries int) {
	if e.limiter == nil {
		return
	}
	var wait time.Duration
	for now := time.Now(); deliveries > 0; deliveries-- {
		wait = e.limiter.ReserveN(now, 1).DelayFrom(now)
	}
	if wait > 0 {
		e.throttle = e.after(wait, func() { e.throttle = nil })
	}
}

// setPaused pauses or resumes some queues, or the whole consumer if none is named.
func (e *engine) setPaused(paused bool, queues []rocketmq.Queue) {
	e.mu.Lock()
	defer e.unlock()
	if len(queues) == 0 {
		e.paused = paused
		clear(e.pausedQueues)
	}
	for _, q := range queues {
		e.pausedQueues[q] = paused
	}
	for q := range e.queues {
		q.followPause()
	}
}

func (e *engine) isPaused(q rocketmq.Queue) bool {
	if paused, named := e.pausedQueues[q]; named {
		return paused
	}
	return e.paused
}
