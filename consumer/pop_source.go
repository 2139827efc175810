package consumer

import (
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// paceWindow is how much of its recent work a member leases ahead.
const paceWindow = 100 * time.Millisecond

// This file is the popper's side of the engine. Everything but accept runs
// under engine.mu.

func (p *popper) hasRoom() { p.wake.Raise() }
func (p *popper) ranDry()  {}

// holdsLock is true while the broker withholds the queue from the other members.
func (p *popper) holdsLock() bool {
	return p.keeper.held == 0 || time.Now().Before(p.keeper.safeUntil)
}

// store needs no copy for a retry: the lease is made to end when that is due.
func (p *popper) store(d *Delivery, v verdict) {
	if v.deadLetter {
		p.member.sendBacks.enqueue(failure{d, v})
		return
	}
	l := d.chunk.leases[d.slot]
	if l.fate == held {
		if l.delay = min(v.delay, maxLease); l.delay == 0 {
			l.delay = defaultDelayLevels[delayLevel(v, d.Retries)-1]
		}
		l.decide(failed)
	}
	p.member.engine.finish(d)
}

// wanted returns how many more messages to ask for. What one member leases is
// hidden from the others, so it takes only what it is likely to start soon.
func (p *popper) wanted() int {
	q, k, s := p.pq, &p.keeper, p.settings
	room, _ := q.room()
	if room = min(room-p.asked, s.flow.QueueMessages-k.untold); len(p.waiting) > 0 {
		return 0
	}
	if p.ordered() {
		if k.held+k.untold+p.asked > 0 {
			return 0
		}
		return room
	}
	if elapsed := time.Since(p.pacedAt); elapsed >= paceWindow {
		p.pace = int(int64(k.decided-p.pacedFrom) * int64(paceWindow) / int64(elapsed))
		p.pacedAt, p.pacedFrom = time.Now(), k.decided
	}
	ahead := max(1+s.concurrency/len(q.engine.queues), p.pace, k.decided-p.pacedFrom)
	want := ahead - (q.unfinished - q.open)
	if want < min(ahead/2, protocol.MaxPopCount) {
		want = 0 // wait until a pop is worth its cost
	}
	if f := q.engine.feeds[q.queue.Topic]; f != nil {
		want = max(want, f.batchSize-f.available)
	}
	return min(want-p.asked, room)
}

// accept decodes as many of the waiting messages as there is room for.
func (p *popper) accept() {
	e := p.member.engine
	for len(p.waiting) > 0 {
		if room, _ := p.intake.Room(); room <= 0 {
			return
		}
		w := &p.waiting[0]
		c, broken, taken := p.intake.decode(w.messages)
		e.change(func() { p.admit(c, broken, w.leases[:taken]) })
		if w.messages, w.leases = w.messages[taken:], w.leases[taken:]; len(w.leases) == 0 {
			p.waiting = slices.Delete(p.waiting, 0, 1)
		}
	}
}

// admit pairs a chunk with its leases, and acknowledges those that the filter left out.
func (p *popper) admit(c *chunk, broken map[*Delivery]error, leases []lease) {
	q := p.pq
	if q.revoked != nil {
		return
	}
	origin := p.member.appQueue(leases[0].handle.Origin())
	c.leases = make([]*lease, 0, len(c.unfinished))
	for index := range leases {
		l := &leases[index]
		if slot := len(c.leases); slot < len(c.unfinished) && c.unfinished[slot].offset == l.handle.Offset {
			c.unfinished[slot].Topic, c.unfinished[slot].Queue = q.queue.Topic, origin
			c.leases = append(c.leases, l)
		} else {
			l.decide(acked)
		}
	}
	if len(c.unfinished) > 0 {
		q.track(c)
		p.intake.distribute(c, broken)
	}
}

// review comes before renewals. It lets go of the leases that have lapsed, and
// of those that the application is not getting to.
func (p *popper) review(now time.Time) {
	q, k, lapsed := p.pq, &p.keeper, 0
	for _, l := range k.leases {
		// An ordered queue is withheld as a whole, and so it is lost as a whole.
		if l.fate == held && (now.After(l.expires) || p.ordered() && now.After(k.safeUntil)) {
			lapsed++
			k.end(l)
		}
	}
	if lapsed > 0 {
		p.member.instance.Report(fmt.Errorf("%w: %d leases of %s on %s lapsed before they could be renewed", ErrRevoked, lapsed, p.member.group, p.queue))
	}
	if p.ordered() {
		q.stale = q.stale || lapsed > 0
		p.wake.Raise()
		return
	}
	for d := range q.all {
		if l := d.chunk.leases[d.slot]; d.state == buffered && (q.paused || l.fate == ended || now.Sub(l.poppedAt) > p.settings.ackDeadline) {
			p.giveBackBuffered()
			return
		}
	}
}

// giveBackBuffered returns an unordered queue's undelivered messages to the group.
func (p *popper) giveBackBuffered() {
	q := p.pq
	for _, l := range q.lanes {
		l.truncate(-1)
	}
	for d := range q.all {
		if d.state == buffered {
			d.state = dropped
			d.chunk.leases[d.slot].decide(givenBack)
			q.untrack(d)
		}
	}
	q.reviewLanes()
}
