package simulation

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/instance"
)

var (
	errHandler = errors.New("the handler failed")
	errPanic   = errors.New("the handler panics")
)

// job is what the application does with one delivery.
type job struct {
	history.Delivery
	takes time.Duration
	// stubborn work goes on when its context ends.
	stubborn bool
	err      error
}

// begin records a handler's call and decides its work, from the seed, the message and the attempt.
func (m *member) begin(ds ...*consumer.Delivery) []job {
	w, r := m.world, m.reader
	jobs, seen := make([]job, len(ds)), make([]history.Delivery, len(ds))
	for index, d := range ds {
		seen[index] = deliveryOf(&d.Record)
		w.retained.watch(d)
		r.mu.Lock()
		r.attempts[seen[index].Message]++
		attempt := r.attempts[seen[index].Message]
		r.mu.Unlock()
		jobs[index] = w.jobFor(seen[index], attempt)
	}
	r.busy.Add(int64(len(ds)))
	r.Delivered(m.name, seen...)
	return jobs
}

func (w *world) jobFor(d history.Delivery, attempt uint64) job {
	random := rand.New(rand.NewPCG(w.seed, uint64(d.Message)<<8|attempt))
	// In a calm run even one worker gets through its whole share within the drain timeout.
	j := job{Delivery: d, takes: upTo(random, pick(random, 0, 0, 40*time.Millisecond))}
	if attempt > 2 || !w.mayFail() {
		return j
	}
	switch roll := random.IntN(200); {
	case roll < 6:
		j.err = errHandler
	case roll < 8:
		j.err = consumer.RetryAfter(upTo(random, 5*time.Second), errHandler)
	case roll < 10:
		j.err = consumer.DeadLetter(errHandler)
	case roll < 12:
		j.err = errPanic
	case roll < 14 && w.stormy:
		j.takes, j.stubborn = pick(random, ackDeadline/4, ackDeadline*3/2), random.IntN(2) == 0
	}
	return j
}

// work does the jobs in turn until one fails, records their ends, and returns how many succeeded.
func (m *member) work(ctx context.Context, jobs ...job) (done int, err error) {
	defer m.reader.busy.Sub(int64(len(jobs)))
	for ; done < len(jobs); done++ {
		j, until := jobs[done], ctx
		if j.stubborn {
			until = m.alive
		}
		if takes := j.takes + max(time.Until(m.world.stalledUntil.Load()), 0); takes > 0 && !instance.Sleep(until, takes) {
			err = until.Err()
		}
		if err = errors.Join(err, j.err, m.alive.Err()); err != nil {
			break
		}
	}
	if errors.Is(err, errPanic) {
		done = 0
	}
	for index, j := range jobs {
		if index < done {
			m.reader.Acked(m.name, j.Delivery)
		} else {
			m.reader.Refused(m.name, j.Delivery)
		}
	}
	return done, err
}

// enter checks that an ordered handler has its queue or key to itself in this
// process, even against a call whose delivery has been revoked.
func (m *member) enter(ds ...*consumer.Delivery) (exit func()) {
	lanes := make(map[string]bool)
	for _, d := range ds {
		switch m.world.order {
		case consumer.ByQueue:
			lanes[d.Queue.String()] = true
		case consumer.ByKey:
			lanes[d.Queue.String()+" key "+d.ShardingKey()] = true
		}
	}
	for lane := range lanes {
		if _, taken := m.handling.LoadOrStore(lane, true); taken {
			m.world.history.Broke(history.InOrder, "%s runs two handlers at once for %s", m.name, lane)
		}
	}
	return func() {
		for lane := range lanes {
			m.handling.Delete(lane)
		}
	}
}

func (m *member) handleOne(ctx context.Context, d *consumer.Delivery) error {
	defer m.enter(d)()
	_, err := m.work(ctx, m.begin(d)...)
	if errors.Is(err, errPanic) {
		panic(err)
	}
	return err
}

func (m *member) handleBatch(ctx context.Context, ds []*consumer.Delivery) error {
	defer m.enter(ds...)()
	done, err := m.work(ctx, m.begin(ds...)...)
	switch {
	case errors.Is(err, errPanic):
		panic(err)
	case err != nil:
		return consumer.AckThrough(done-1, err)
	}
	return nil
}

func (m *member) takeOver(ctx context.Context, d *consumer.Delivery) {
	jobs := m.begin(d)
	m.mu.Lock()
	m.open[d] = ctx
	m.mu.Unlock()
	m.world.processes.Go(func() {
		if _, err := m.work(ctx, jobs...); err != nil {
			_ = d.Nack(err)
		} else {
			_ = d.Ack()
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.open, d)
	})
}

// mostOpen returns the greatest number of manual deliveries that one queue has open.
func (m *member) mostOpen() (most int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	byQueue := make(map[rocketmq.Queue]int)
	for d, ctx := range m.open {
		if ctx.Err() == nil {
			byQueue[d.Queue]++
			most = max(most, byQueue[d.Queue])
		}
	}
	return most
}

func (m *member) poll(c *consumer.DefaultPullConsumer) {
	for polls := 0; ; polls++ {
		ds, err := c.Poll(m.wanted, m.world.batchSize)
		if err != nil {
			return
		}
		for index, j := range m.begin(ds...) {
			if _, err := m.work(m.alive, j); err != nil {
				_ = ds[index].Nack(err)
			}
		}
		if polls%8 == 0 {
			_ = c.Commit(m.alive)
		}
	}
}
