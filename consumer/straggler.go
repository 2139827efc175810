package consumer

import (
	"fmt"

	"github.com/rocketmq/rocketmq"
)

// straggler is an ordered queue that was revoked, by a reset or a lost lock, while
// a handler was running. If the consumer reads the queue again, that waits for the
// handler: otherwise its work could land on top of the work on later messages.
type straggler struct {
	queue *processQueue
	since uint32 // the engine's tick
}

func (e *engine) noteIfStraggling(revoked *processQueue) {
	if revoked.inHandlers > 0 && e.settings.order != Unordered {
		e.stragglers[revoked.queue] = straggler{revoked, e.tick}
	}
}

// hasStraggler takes the lock.
func (e *engine) hasStraggler(q rocketmq.Queue) (found bool) {
	e.change(func() { _, found = e.stragglers[q] })
	return found
}

func (e *engine) noteStragglerReturned(revoked *processQueue) {
	if revoked.inHandlers > 0 || e.stragglers[revoked.queue].queue != revoked {
		return
	}
	delete(e.stragglers, revoked.queue)
	for q := range e.queues {
		if q.queue == revoked.queue {
			q.heldUp = false
			q.reviewLanes()
			q.noteProgress()
		}
	}
}

// reportStragglers speaks up each time an ack deadline of that many ticks has passed.
func (e *engine) reportStragglers(ticks uint32) {
	for q, s := range e.stragglers {
		if (e.tick-s.since)%ticks == 0 {
			e.instance.Report(fmt.Errorf("%w: %s waits for a handler whose delivery was revoked", ErrAckDeadline, q))
		}
	}
}
