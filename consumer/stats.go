package consumer

import (
	"slices"
	"time"
)

// Stats is a snapshot of a consumer. Its totals never go down.
type Stats struct {
	Group string
	// Delivered counts the attempts that the application was given.
	Delivered int64
	// Acked, Retried and DeadLettered count outcomes as they are decided. A
	// delivery whose queue is revoked has none. A message that cannot be decoded,
	// or that no handler is subscribed to, has one without being delivered.
	Acked, Retried, DeadLettered int64
	// Queues is those that are being read, in order.
	Queues []QueueStats
}

// QueueStats is the state of one queue.
type QueueStats struct {
	// QueueLag has the End that the last fetch reported, which stands still while
	// flow control or Pause holds fetching. Under POP, Offset and End are -1.
	QueueLag
	// Unfinished counts the messages that are fetched and not yet acknowledged,
	// or stored for a retry or as a dead letter. BufferedBytes is what they hold.
	Unfinished, BufferedBytes int
	// OldestAge is the time since a broker stored the oldest of them, or zero.
	OldestAge time.Duration
}

// Stats returns the consumer's state without using the network. It works at
// any time, also after Shutdown.
func (c *DefaultPushConsumer) Stats() Stats { return c.member.engine.stats() }

// Stats is as [DefaultPushConsumer.Stats].
func (c *DefaultPullConsumer) Stats() Stats { return c.member.engine.stats() }

// counts is what has become of a queue's messages.
type counts struct{ delivered, acked, retried, deadLettered int64 }

func (c *counts) failed() int64 { return c.retried + c.deadLettered }

func (c *counts) add(more counts) {
	c.delivered += more.delivered
	c.acked += more.acked
	c.retried += more.retried
	c.deadLettered += more.deadLettered
}

func (e *engine) stats() Stats {
	now := time.Now()
	e.mu.Lock()
	total, queues := e.retired, make([]QueueStats, 0, len(e.queues))
	for q := range e.queues {
		total.add(q.activity.total.counts)
		queues = append(queues, q.stats(now))
	}
	e.mu.Unlock()
	slices.SortFunc(queues, func(a, b QueueStats) int { return a.Queue.Compare(b.Queue) })
	return Stats{
		Group: e.group, Queues: queues,
		Delivered: total.delivered, Acked: total.acked, Retried: total.retried, DeadLettered: total.deadLettered,
	}
}

func (q *processQueue) stats(now time.Time) QueueStats {
	s := QueueStats{QueueLag: QueueLag{Queue: q.queue, Offset: -1, End: -1}, Unfinished: q.unfinished, BufferedBytes: q.bytes}
	if !q.leased {
		s.Offset, s.End = q.oldest(), max(q.end, q.next)
	}
	for d := range q.all {
		// Only leased messages come out of order.
		if s.OldestAge = max(s.OldestAge, now.Sub(d.StoredAt)); !q.leased {
			break
		}
	}
	return s
}
