package consumer

import (
	"context"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
)

// QueueLag is how far a consumer is behind in one queue.
type QueueLag struct {
	Queue rocketmq.Queue
	// Offset is that of the oldest unfinished message, and End that of the next to be sent.
	// Under POP, Offset is that of the first message that no member has leased.
	Offset, End int64
}

// Messages returns the distance to the queue's end.
func (l QueueLag) Messages() int64 { return max(l.End-l.Offset, 0) }

// lag asks the brokers for the ends, since a paused queue learns nothing from pulls.
func (m *member) lag(ctx context.Context) ([]QueueLag, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	var lags []QueueLag
	for _, o := range m.ownersOf("") {
		if pq := o.current.Load(); pq != nil {
			lags = append(lags, QueueLag{Queue: pq.queue, Offset: pq.commitOffset()})
		} else if m.pops(o.queue.Topic) {
			lags = append(lags, QueueLag{Queue: m.appQueue(o.queue)})
		}
	}
	err := instance.Each(lags, func(index int, lag QueueLag) (err error) {
		q := m.clusterQueue(lag.Queue)
		if lags[index].End, err = m.instance.MaxOffset(ctx, q); err == nil && m.pops(q.Topic) {
			lags[index].Offset, err = m.leasedUpTo(ctx, q)
		}
		if err != nil {
			lags[index].End = -1
		}
		return err
	})
	return slices.DeleteFunc(lags, func(lag QueueLag) bool { return lag.End < 0 }), err
}
