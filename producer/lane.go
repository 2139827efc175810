package producer

import (
	"context"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
)

// lane is a line of batches. An ordered lane belongs to one queue and has one
// request in flight, since a broker may reorder any two. The other lanes of a
// topic choose a queue for each attempt.
type lane struct {
	topic *topic
	// link and queue are set in an ordered lane. queue has the cluster's names.
	link  *link
	queue rocketmq.Queue
	gone  bool // the queue has left the topic for good
	// ahead is how many turns the queue sits out, to make up for a batch.
	ahead int

	waiting  batchList
	flying   int
	gathered bool // listed in Producer.gathering

	succeededAt time.Time
	trouble     error // the latest failure since then
	backoff     instance.Backoff
	pausedUntil time.Time
	timer       *time.Timer
}

func (l *lane) ordered() bool { return l.link != nil }

func (l *lane) goneError() error {
	return fmt.Errorf("%w: queue %d on %s has left the route of %s", rocketmq.ErrNoBroker, l.queue.ID, l.queue.Broker, l.topic.name)
}

// pump launches as many of a lane's batches as may fly, and fails those whose
// time is up. Whatever it leaves waits for an answer or the lane's timer, both
// of which pump again. mu is held.
func (p *Producer) pump(l *lane, now time.Time) {
	for l.waiting.first != nil && (l.flying == 0 || !l.ordered()) {
		b := l.waiting.first
		if b.hasAbandoned {
			p.dropAbandoned(b)
			continue
		}
		if err := p.hopeless(b, now); err != nil {
			l.waiting.remove(b)
			p.fail(b, err)
			continue
		}
		if now.Before(l.pausedUntil) {
			p.pumpLater(l, l.pausedUntil.Sub(now))
			return
		}
		if p.gathering.holds(b, p.batchLimit) {
			return
		}
		target, err := p.target(b, now)
		switch {
		case err != nil:
			p.instance.RouteIsStale(l.topic.wire)
			l.trouble = err
			l.pause(now)
		case target == nil:
			return
		default:
			p.launch(b, target, now)
		}
	}
}

func (l *lane) pause(now time.Time) { l.pausedUntil = now.Add(l.backoff.Next()) }

func (p *Producer) pumpLater(l *lane, d time.Duration) {
	if l.timer != nil {
		l.timer.Reset(d)
		return
	}
	l.timer = time.AfterFunc(d, func() {
		p.mu.Lock()
		defer p.unlock()
		p.pump(l, time.Now())
	})
}

// failWaiting empties a lane that is not used again.
func (p *Producer) failWaiting(l *lane, cause error) {
	if l.timer != nil {
		l.timer.Stop()
	}
	for b := l.waiting.pop(); b != nil; b = l.waiting.pop() {
		p.settle(b, b.failure(cause))
	}
}

// dropAbandoned takes out the messages whose senders gave up. One that may be
// stored stays in an ordered lane, or its first copy could land after its successors.
func (p *Producer) dropAbandoned(b *batch) {
	if b.hasAbandoned = false; b.doubts > 0 && b.lane.ordered() {
		return
	}
	if dropped := p.extract(b, func(e *entry) bool { return e.waiter != nil && e.waiter.abandoned }); dropped != nil {
		p.settle(dropped, outcome{err: context.Canceled})
	}
}

// hopeless returns the error of a batch that gets no further attempt.
func (p *Producer) hopeless(b *batch, now time.Time) error {
	l := b.lane
	if l.gone {
		return l.goneError()
	}
	if b.attempts == 0 {
		if b.triedSince = b.bornAt; l.succeededAt.After(b.bornAt) {
			b.triedSince = l.succeededAt
		}
	}
	if now.Sub(b.triedSince) < p.sendTimeout {
		return nil
	}
	err := fmt.Errorf("rocketmq: sending to %s for %v: %w", l.topic.name, p.sendTimeout, context.DeadlineExceeded)
	if trouble := b.lastTrouble(); trouble != nil {
		return fmt.Errorf("%w, after: %w", err, trouble)
	}
	return err
}

// lastTrouble returns what has kept the batch from being stored, if that is known.
func (b *batch) lastTrouble() error {
	if b.lastError != nil {
		return b.lastError
	}
	return b.lane.trouble
}

// target returns the lane of the queue that a batch goes to now, or nil if it
// has to wait for an answer.
func (p *Producer) target(b *batch, now time.Time) (*lane, error) {
	l := b.lane
	switch {
	case !l.ordered():
		return p.spread(b, now)
	case l.link.broker.addr == "":
		return nil, fmt.Errorf("%w: %s has no master", rocketmq.ErrNoBroker, l.queue.Broker)
	}
	return l, nil
}

// launch takes as much of a lane's first batch as may go to target together,
// and has it transmitted when mu is released.
func (p *Producer) launch(b *batch, target *lane, now time.Time) {
	l, k := b.lane, target.link
	if n := sendable(b, k); n < len(b.entries) {
		b = p.splitOff(b, n)
	} else {
		l.waiting.remove(b)
	}
	if b.class.keyed && l.topic.keyRule == omitKeys && !b.keysOmitted {
		p.buffered.bytes -= b.omitKeys()
	}
	b.sealed = true
	b.flight = flight{producer: p, link: k, broker: k.broker, queue: target.queue, since: now}
	if b.class.keyed && l.topic.keyRule == oneKeyPerBatch {
		b.flight.key = b.entries[0].key
	}
	if !l.ordered() {
		target.ahead += len(b.entries) - 1
		k.window(l).add(b)
	}
	l.flying++
	k.broker.noteLaunch(now)

	p.stats.Requests++
	p.stats.BytesSent += int64(len(b.body))
	if b.attempts++; b.attempts > 1 {
		p.stats.Retries++
	}
	p.flying[b] = struct{}{}
	p.launched.push(b)
}
