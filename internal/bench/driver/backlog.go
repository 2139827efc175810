package driver

import (
	"context"
	"fmt"
	"math"

	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

// A broker serves a message "from disk", in pulls a quarter of the size, once it is 40% of the machine's memory
// behind the end of the log. Backlogs stay well clear of that.
const (
	windowShare  = 0.35
	backlogShare = 0.25
)

// backlog makes sure that the last perQueue messages of every queue exist and are in the broker's memory window.
func (t *trial) backlog(ctx context.Context, perQueue int) ([]admin.QueueRange, error) {
	// One fill may add what is missing, and a second replace what that pushed out of the window.
	for fills := 0; ; fills++ {
		ranges, err := t.broker.ranges(ctx, t.topics)
		if err != nil {
			return nil, err
		}
		held := math.MaxInt
		for _, r := range ranges {
			held = min(held, int(r.End-r.First))
		}
		missing := perQueue - held
		if missing <= 0 {
			oldest, err := t.broker.admin.MessageAt(ctx, ranges[0].Queue, ranges[0].End-int64(perQueue))
			if err != nil {
				return nil, err
			}
			if float64(t.broker.logEnd-oldest.LogOffset) < windowShare*t.memory {
				return ranges, nil
			}
			missing = perQueue
		}
		if fills == 2 {
			return nil, fmt.Errorf("a backlog of %d messages a queue does not fit the broker's memory window", perQueue)
		}
		if t.Kind != job.Blocked {
			missing += perQueue / 8 // so that a slightly faster run needs no fill of its own
		}
		if err := t.fill(ctx, missing); err != nil {
			return nil, fmt.Errorf("fill the backlog: %w", err)
		}
	}
}

// fill adds at least perQueue messages to every queue. With a filter, each batch is one stride.
func (t *trial) fill(ctx context.Context, perQueue int) error {
	batch := min(100, max(1, 256<<10/t.Size))
	j := t.newJob()
	j.Kind, j.Tuning = job.Async, suite.Replay(t.Workload, batch, 4)
	j.Count = (perQueue + batch - 1) / batch * batch * t.Queues * t.Topics
	if _, err := t.execute(ctx, suite.Ceiling, t.Name, j); err != nil {
		return err
	}
	return t.broker.settle(ctx)
}
