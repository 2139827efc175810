package remoting

import (
	"context"
	"time"
)

// expiry is the one timer for the timeouts of a connection's calls. It stays set
// when a call ends, so a busy connection touches it about once per timeout.
type expiry struct {
	timer *time.Timer
	at    time.Duration // zero while it is not set
}

func (c *Conn) clock() time.Duration { return time.Since(c.born) }

// expireBy has the calls looked over no later than deadline. c.mu is held.
func (c *Conn) expireBy(deadline, now time.Duration) {
	e := &c.expiry
	if deadline == 0 || e.at != 0 && e.at <= deadline {
		return
	}
	if e.at = deadline; e.timer == nil {
		e.timer = time.AfterFunc(deadline-now, c.expire)
	} else {
		e.timer.Reset(deadline - now)
	}
}

func (c *Conn) expire() {
	var overdue []int32
	c.mu.Lock()
	c.expiry.at = 0
	now := c.clock()
	for opaque, open := range c.calls {
		if open.deadline != 0 && open.deadline <= now {
			overdue = append(overdue, opaque)
		} else {
			c.expireBy(open.deadline, now)
		}
	}
	c.mu.Unlock()
	for _, opaque := range overdue {
		c.giveUp(opaque, context.DeadlineExceeded)
	}
}

// noteTimeout gives a silent peer the rest of the stall timeout to show that it
// lives. Only the second half of the call's wait counts, because answers to
// earlier calls still arrive just after a link has died. c.mu is held.
func (c *Conn) noteTimeout(unanswered call) {
	if c.suspect.Swap(true) {
		return
	}
	heardAt := c.heardAt.Load()
	if heardAt > (unanswered.start+c.clock())/2 {
		c.suspect.Store(false)
		return
	}
	_ = c.socket.SetReadDeadline(c.born.Add(max(unanswered.start, heardAt) + c.config.StallTimeout))
}
