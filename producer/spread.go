package producer

import (
	"math/rand/v2"
	"time"
)

// How many requests one topic's keyless messages have in flight at one broker.
const (
	// batchWindow is small, so that batches fill while they wait. A broker
	// takes its commit-log lock once per request.
	batchWindow = 2
	// maxBatchWindow is for batches that have nothing to gain by waiting.
	maxBatchWindow = 8
	// singleWindow is for messages that cannot be batched.
	singleWindow = 64
)

// window is what an unordered lane has in flight at one broker.
type window struct{ requests, messages int }

func (w *window) add(b *batch)    { w.requests, w.messages = w.requests+1, w.messages+len(b.entries) }
func (w *window) remove(b *batch) { w.requests, w.messages = w.requests-1, w.messages-len(b.entries) }

// admits keeps a few messages from taking up a request while many are in
// flight: their answer will soon bring more.
func (w *window) admits(b *batch, limit load) bool {
	switch l := b.lane; {
	case l == &l.topic.singles:
		return w.requests < singleWindow
	case b.ample(limit):
		return w.requests < maxBatchWindow
	}
	return w.requests < batchWindow && (b.sealed || len(b.entries) >= w.messages)
}

func (k *link) window(l *lane) *window {
	if l == &l.topic.singles {
		return &k.singlesFlying
	}
	return &k.sharedFlying
}

// spread chooses the queue for a batch that may go anywhere, among the brokers
// in the best health. It returns nil while those have enough in flight.
func (p *Producer) spread(b *batch, now time.Time) (*lane, error) {
	l, t := b.lane, b.lane.topic
	if len(t.open) == 0 {
		return nil, t.unwritable()
	}
	best, found := t.bestHealth(now), false
	for _, k := range t.links {
		k.eligible = k.health(now) == best && k.window(l).admits(b, p.batchLimit)
		found = found || k.eligible
		if k.state != lost && len(t.links) > 1 {
			p.probeIfDue(k, now)
		}
	}
	if !found {
		return nil, nil
	}
	if p.randomSpread {
		for {
			if target := t.open[rand.IntN(len(t.open))]; target.link.eligible {
				target.ahead = 0
				return target, nil
			}
		}
	}
	// Round robin by message: a queue that took n sits out n-1 turns.
	for {
		if t.turn++; t.turn >= len(t.open) {
			t.turn = 0
		}
		if target := t.open[t.turn]; target.link.eligible {
			if target.ahead == 0 {
				return target, nil
			}
			target.ahead--
		}
	}
}

func (t *topic) bestHealth(now time.Time) health {
	best := absent
	for _, k := range t.links {
		best = min(best, k.health(now))
	}
	return best
}

func (k *link) health(now time.Time) health {
	switch {
	case k.state == lost:
		return absent
	case now.Before(k.misroutedUntil):
		return max(refusing, k.broker.health(now))
	}
	return k.broker.health(now)
}
