package consumer

import (
	"context"
	"fmt"
)

// stopDelivering begins to give a queue up. One number is committed per queue,
// so the next owner would repeat whatever lies behind a message that was left
// out. Such gaps, which ByKey makes, are therefore still delivered.
func (q *processQueue) stopDelivering() {
	q.engine.mu.Lock()
	defer q.engine.unlock()
	q.draining = true
	cut := q.begun
	for d := range q.all {
		if d.state >= open {
			cut = max(cut, d.offset+1)
		}
	}
	for d := range q.all {
		// The commit cannot pass a message that will not be finished in time.
		if d.state == resting || d.state == buffered && q.paused {
			cut = min(cut, d.offset)
			break
		}
	}
	q.dropFromOffset(cut)
}

// dropFromOffset withdraws the messages from an offset on that are not with the application.
func (q *processQueue) dropFromOffset(offset int64) {
	if offset >= q.dropFrom {
		return
	}
	q.dropFrom = offset
	for d := range q.all {
		if d.offset >= offset && d.state < dropped {
			q.drop(d)
		}
	}
	for _, l := range q.lanes {
		l.truncate(offset)
	}
	q.reviewLanes()
}

func (q *processQueue) dropAll() { q.dropFromOffset(-1) }

func (q *processQueue) drop(d *Delivery) {
	if d.extras != nil && d.extras.timer != nil {
		d.extras.timer.Stop()
	}
	d.state = dropped
	q.dropped++
}

func (q *processQueue) noteProgress() {
	if q.draining {
		q.progress.Raise()
	}
}

// handedOut reports that the application has all that it will get, and that no handler is running.
func (q *processQueue) handedOut() bool {
	return q.inHandlers == 0 && q.unfinished == q.dropped+q.open
}

func (q *processQueue) drained() bool { return q.unfinished == q.dropped && !q.heldUp }

// await waits until a condition on a draining queue holds, or ctx ends.
func (q *processQueue) await(ctx context.Context, condition func() bool) bool {
	for {
		q.engine.mu.Lock()
		met := condition()
		q.engine.mu.Unlock()
		if met || ctx.Err() != nil || q.life.Err() != nil {
			return met
		}
		select {
		case <-q.progress:
		case <-ctx.Done():
		case <-q.life.Done():
		}
	}
}

// revoke ends the queue: nothing more is delivered, and nothing that is open
// can be finished. It returns the offset to resume at and the number of
// deliveries that were open, a straggler's included. cause may be nil.
func (q *processQueue) revoke(cause error) (offset int64, stillOpen int) {
	e := q.engine
	e.mu.Lock()
	defer e.unlock()
	if q.revoked != nil {
		return q.next, 0
	}
	if q.revoked = ErrRevoked; cause != nil {
		q.revoked = fmt.Errorf("%w: %w", ErrRevoked, cause)
	}
	q.endLife(q.revoked)
	q.dropAll()
	for d := range q.all {
		if d.extras != nil {
			e.tellFinished(d, q.revoked)
		}
	}
	q.next = q.oldest()
	q.chunks.Init()
	q.releaseBytes(q.bytes)
	delete(e.queues, q)
	e.retired.add(q.activity.total.counts)
	e.noteIfStraggling(q)
	if q.heldUp {
		return q.next, q.open + 1
	}
	return q.next, q.open
}
