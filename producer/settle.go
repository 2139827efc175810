package producer

import (
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// outcome is how all the messages of a batch ended.
type outcome struct {
	stored  bool
	receipt protocol.Receipt
	err     error
}

// failure returns the outcome of a batch that is given up.
func (b *batch) failure(cause error) outcome {
	if b.doubts > 0 {
		cause = outcomeUnknown(cause)
	}
	return outcome{err: cause}
}

func (b *batch) result(index int) Result {
	if !b.outcome.stored {
		return Result{ID: b.entries[index].id}
	}
	receipt := &b.outcome.receipt
	offset := receipt.Offset + int64(index)
	if b.class.effects&protocol.Deferring != 0 {
		offset = -1
	}
	return Result{
		ID:           b.entries[index].id,
		Queue:        rocketmq.Queue{Topic: b.lane.topic.name, Broker: b.flight.queue.Broker, ID: receipt.QueueID},
		Offset:       offset,
		OffsetID:     receipt.OffsetID(index, len(b.entries)),
		RecallHandle: receipt.RecallHandle,
		Region:       receipt.Region,
	}
}

// fail gives up a batch that is in no list, and the waiting messages that must
// not be stored without it. mu is held.
func (p *Producer) fail(b *batch, cause error) {
	l := b.lane
	if !l.ordered() || !b.class.keyed {
		p.settle(b, b.failure(cause))
		return
	}
	keys := make(map[string]bool)
	for i := range b.entries {
		keys[b.entries[i].key] = true
	}
	p.settle(b, b.failure(cause))

	cause = predecessorFailed(cause)
	for later := l.waiting.first; later != nil; {
		next := later.next
		if successors := p.extract(later, func(e *entry) bool { return keys[e.key] }); successors != nil {
			p.settle(successors, successors.failure(cause))
		}
		later = next
	}
}

// predecessorFailed only quotes the cause: what it says about being stored is
// true of the other message.
func predecessorFailed(cause error) error {
	return fmt.Errorf("%w (%s)", ErrPredecessorFailed, cause.Error())
}

// settle gives the messages of a batch that is in no list their outcome. mu is held.
func (p *Producer) settle(b *batch, o outcome) {
	b.outcome = o
	p.buffered.sub(b.load())
	if o.stored {
		p.stats.Stored += int64(len(b.entries))
	} else {
		p.stats.Failed += int64(len(b.entries))
	}
	for i := range b.entries {
		w := b.entries[i].waiter
		if w == nil || w.abandoned {
			continue
		}
		w.batch, w.result, w.at, w.err = nil, b.result(i), placement{b.flight.broker, o.receipt.Offset, b.lane.ordered()}, o.err
		if !o.stored {
			w.fail(b.entries[i].key, o.err)
		}
		if w.failedKeys == nil {
			p.gathering.waking.Inc()
		}
		w.done <- struct{}{}
	}
	if b.hasCallbacks {
		p.backlog.add(b.load())
		p.settled.push(b)
		p.callbacksDue.Raise()
	} else {
		p.retire(b)
	}
	p.announceRoom()
}

func (p *Producer) retire(b *batch) {
	p.batches.close(b.serial)
	if !p.aborted { // else it may still be on its way to a connection
		b.recycle()
	}
}
