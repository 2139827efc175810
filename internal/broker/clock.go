package broker

import (
	"cmp"
	"container/heap"
	"time"
)

// clock runs the cluster's timers. Its time runs ahead of the wall clock by the
// sum of all advances, and is used for waits only: what is stamped on records
// stays comparable with the clients' clocks.
type clock struct {
	ahead   time.Duration
	timers  timerHeap
	created uint64
	wake    chan struct{}
}

type timer struct {
	due   time.Time
	order uint64 // timers that are due together fire in the order of creation
	index int    // in the heap, or -1
	fire  func()
}

func (c *clock) now() time.Time { return time.Now().Add(c.ahead) }

// after calls fire, under the cluster's mutex, once d has passed.
func (c *clock) after(d time.Duration, fire func()) *timer {
	c.created++
	t := &timer{due: c.now().Add(d), order: c.created, fire: fire}
	if heap.Push(&c.timers, t); t.index == 0 {
		c.rouse()
	}
	return t
}

func (c *clock) rouse() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *clock) cancel(t *timer) {
	if t != nil && t.index >= 0 {
		heap.Remove(&c.timers, t.index)
	}
}

// fireDue runs the timers that are due and returns the time until the next.
func (c *clock) fireDue() time.Duration {
	for now := c.now(); len(c.timers) > 0; {
		next := c.timers[0]
		if next.due.After(now) {
			return next.due.Sub(now)
		}
		heap.Pop(&c.timers)
		next.fire()
	}
	return time.Hour
}

func (c *Cluster) runClock() {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		select {
		case <-alarm.C:
		case <-c.clock.wake:
		case <-c.closed:
			return
		}
		unlock := c.lock()
		alarm.Reset(c.clock.fireDue())
		unlock()
	}
}

// Advance shortens by d everything that the brokers are waiting out: delays,
// timers, retries, leases, queue locks, transaction checks and long polls. What
// falls due has happened when it returns. Timestamps and membership do not change.
func (c *Cluster) Advance(d time.Duration) {
	defer c.lock()()
	c.clock.ahead += max(d, 0)
	c.clock.fireDue()
	c.clock.rouse()
}

type timerHeap []*timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return cmp.Or(h[i].due.Compare(h[j].due), cmp.Compare(h[i].order, h[j].order)) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.index = nil, (*h)[:last], -1
	return t
}
