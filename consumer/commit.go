package consumer

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq/internal/instance"
)

const (
	// A queue that has run dry is committed after dryCommitDelay, but not more
	// often than every dryCommitInterval.
	dryCommitDelay    = 50 * time.Millisecond
	dryCommitInterval = time.Second
	lastCommitTries   = 3
	// reassertAfter is the age at which an unchanged offset is committed again.
	reassertAfter = time.Minute
)

// commits is a queue owner's record of what it has committed.
type commits struct {
	commitNow, commitSoon instance.Signal
	// recommit says that the store may not hold what was last committed.
	recommit    atomic.Bool
	committedAt atomic.Time

	// committing keeps one commit in flight: a broker takes whichever comes last.
	committing instance.Turn
	committed  int64
}

func (c *commits) resetCommits(offset int64, stored bool) {
	c.committing.Lock()
	defer c.committing.Unlock()
	c.committed = offset
	if c.recommit.Store(!stored); !stored {
		c.commitSoon.Raise()
	}
}

func (c *commits) commitDelay() time.Duration {
	return max(dryCommitDelay, dryCommitInterval-time.Since(c.committedAt.Load()))
}

// persist asks for the regular commit. Where members share their offsets, an
// older one can land on top of it: from a request that timed out, or from an
// earlier owner that was cut off. So it is repeated even if the queue is idle.
func (o *queueOwner) persist() {
	if !o.member.settings.broadcast && time.Since(o.committedAt.Load()) >= reassertAfter {
		o.recommit.Store(true)
	}
	o.commitNow.Raise()
}

// commit stores the offset of the oldest unfinished message, if that has
// changed. Under WithManualCommit it does so only when it is asked for.
func (o *queueOwner) commit(ctx context.Context, askedFor bool) error {
	o.committing.Lock()
	defer o.committing.Unlock()
	pq := o.current.Load()
	if pq == nil || o.member.settings.manualCommit && !askedFor {
		return nil
	}
	return o.save(ctx, pq.commitOffset())
}

// save is called with o.committing held.
func (o *queueOwner) save(ctx context.Context, offset int64) error {
	if !o.recommit.Swap(false) && offset == o.committed {
		return nil
	}
	o.committedAt.Store(time.Now())
	if err := o.member.saveOffset(ctx, o.queue, offset); err != nil {
		o.recommit.Store(true)
		return fmt.Errorf("rocketmq: committing %s of %s for %s: %w", o.queue.Topic, o.queue.Broker, o.member.group, err)
	}
	o.committed = offset
	return nil
}

// commitInBackground is not cancelled when the queue is released: an abandoned
// commit could overtake the last one.
func (o *queueOwner) commitInBackground() {
	life := o.member.life
	if err := o.commit(life, false); err != nil {
		o.member.instance.ReportUnlessDone(life, err)
		o.commitSoon.Raise()
	}
}

// stopCommitting waits for a commit in flight. None follows it for the current process queue.
func (o *queueOwner) stopCommitting() {
	o.committing.Lock()
	defer o.committing.Unlock()
	o.current.Store(nil)
}

// lastCommit ends the ownership of a revoked queue.
func (o *queueOwner) lastCommit(pq *processQueue) (err error) {
	m := o.member
	o.committing.Lock()
	defer o.committing.Unlock()
	o.current.Store(nil)
	offset, wasReset := o.puller.LateReset()
	if !wasReset {
		if m.settings.manualCommit || !o.holdsLock() {
			return nil
		}
		offset = pq.commitOffset()
	}
	if offset == o.committed && offset == 0 && !wasReset {
		return nil // nothing was consumed, so there is nothing to repeat
	}
	ctx, cancel := context.WithTimeout(m.life, m.instance.RequestTimeout)
	defer cancel()
	backoff := instance.Reconnecting()
	for try := 1; ; try++ {
		if err = o.save(ctx, offset); err == nil || try == lastCommitTries || !instance.Sleep(ctx, backoff.Next()) {
			return err
		}
	}
}
