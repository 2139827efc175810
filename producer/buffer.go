package producer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
)

// lookBack is how many of a lane's last batches a message may join.
const lookBack = 4

// repumpEvery is how often a waiting batch is asked whether it has grown enough to leave.
const repumpEvery = 16

// load is an amount of messages.
type load struct{ messages, bytes int }

func (l *load) add(other load) { l.messages, l.bytes = l.messages+other.messages, l.bytes+other.bytes }

func (l *load) sub(other load) { l.messages, l.bytes = l.messages-other.messages, l.bytes-other.bytes }

// reaches ignores the size of the next message, so that a large one is not
// overtaken for ever by small ones.
func (l load) reaches(limit load) bool { return l.messages >= limit.messages || l.bytes >= limit.bytes }

// heldLanes have new batches that one SendBatch is still filling.
type heldLanes struct {
	lanes []*lane
	bytes int
}

// release lets the held batches go. mu is held.
func (p *Producer) release(held *heldLanes) {
	now := time.Now()
	for _, l := range held.lanes {
		p.pump(l, now)
	}
	held.lanes, held.bytes = held.lanes[:0], 0
}

// accept copies a draft into a batch, once there is room. From then on the
// entry gets exactly one outcome. With held, a new batch does not leave yet.
func (p *Producer) accept(ctx context.Context, d *draft, e entry, held *heldLanes) error {
	p.mu.Lock()
	defer p.unlock()
	if err := p.waitForRoom(ctx, e.callback != nil, held); err != nil {
		return err
	}
	if d.lane.gone {
		return d.lane.goneError()
	}
	if w := e.waiter; w != nil && w.failedKeys != nil && w.failedKeys[d.key] != nil {
		return predecessorFailed(w.failedKeys[d.key])
	}

	b := p.joinable(d)
	opened := b == nil
	if opened {
		b = newBatch(d.lane, d.class, p.batches.open())
		p.ids.SetTime(b.bornAt)
		d.lane.waiting.push(b)
	}
	e.id, e.key, e.indexed = p.identify(d), d.key, d.indexed
	if e.waiter != nil {
		e.waiter.result.ID = e.id
	}
	b.add(e, &d.Entry)
	p.buffered.add(load{1, d.Size()})

	// A batch that was there before is waiting for something that pumps its lane.
	if held != nil {
		if opened {
			held.lanes = append(held.lanes, d.lane)
		}
		if held.bytes += d.Size(); held.bytes >= maxBatchWindow*p.batchLimit.bytes {
			p.release(held)
		}
	} else if opened {
		p.pump(d.lane, b.bornAt)
	} else if !d.lane.ordered() && len(b.entries)%repumpEvery == 0 {
		p.pump(d.lane, time.Now())
	}
	return nil
}

// waitForRoom is called with mu held, and releases it while it waits.
func (p *Producer) waitForRoom(ctx context.Context, hasCallback bool, held *heldLanes) error {
	for {
		if p.closed() {
			return rocketmq.ErrClosed
		}
		// A callback that sends cannot wait for the callbacks to catch up.
		if !p.buffered.reaches(p.bufferLimit) && (!hasCallback || !p.backlog.reaches(p.bufferLimit) || inCallback()) {
			return nil
		}
		if p.room == nil {
			p.room = make(chan struct{})
		}
		room := p.room
		if held != nil {
			p.release(held)
		}
		p.unlock()
		select {
		case <-room:
			p.mu.Lock()
		case <-ctx.Done():
			p.mu.Lock()
			return notSent(fmt.Errorf("the producer's buffer is full: %w", ctx.Err()))
		}
	}
}

func (p *Producer) announceRoom() {
	if p.room != nil {
		close(p.room)
		p.room = nil
	}
}

// joinable returns a waiting batch that can take the draft, or nil. It looks
// past the last, so that a mix of codecs still batches, but never past a
// message that has to be stored first.
func (p *Producer) joinable(d *draft) *batch {
	if d.class.alone() {
		return nil
	}
	l := d.lane
	for b, n := l.waiting.last, 0; b != nil && n < lookBack; b, n = b.previous, n+1 {
		if b.class == d.class && (l.topic.keyRule != oneKeyPerBatch || b.entries[0].key == d.key) {
			// A batch times out as a whole, so an old one would cut the message's time short.
			if !b.sealed && len(b.entries) < p.batchLimit.messages && len(b.body)+d.Size() <= p.batchLimit.bytes &&
				time.Since(b.bornAt) <= p.sendTimeout/20 {
				return b
			}
			return nil
		}
		if l.ordered() && slices.ContainsFunc(b.entries, func(e entry) bool { return e.key == d.key }) {
			return nil
		}
	}
	return nil
}
