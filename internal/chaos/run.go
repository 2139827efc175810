//go:build unix

package chaos

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

const (
	// patience bounds every wait. It outlasts the locks of a killed member.
	patience = 3 * time.Minute
	// maxOutstanding is below a producer's buffer, so that a worker is always free to take orders.
	maxOutstanding = 50_000
	keyCount       = 1000
	logTime        = "15:04:05.000"
)

// load is how fast the two producers together send.
type load struct {
	perSecond float64
	tick      time.Duration
}

// run is one cluster with its workers, from boot to verdict.
type run struct {
	*judge
	out     io.Writer
	log     *os.File // of the clients, with the faults in between
	began   time.Time
	abort   context.CancelCauseFunc
	cluster *realcluster.Cluster
	admin   *admin.Admin
	events  *os.File // the end that all workers write to
	workers [len(crew)]*process

	// hurry lifts the limit on the rate.
	hurry atomic.Bool
	// lockedUntil is when a broker drops the locks that an ordered member could not give back.
	lockedUntil [len(brokerNames)]time.Time
	faults      int
	recoveries  []recovery
}

// conduct keeps a load going while disturb runs, lets it drain, and checks the
// history. The clients' log is kept if that fails.
func conduct(ctx context.Context, version realcluster.Version, l load, out io.Writer, disturb func(context.Context, *run) error) (*run, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	log, err := os.CreateTemp("", "rocketmq-chaos-*.log")
	if err != nil {
		return nil, err
	}
	r := &run{judge: newJudge(), out: out, log: log, began: time.Now(), abort: abort}
	r.say("RocketMQ %s; the clients log to %s", version, log.Name())
	r.cluster, err = realcluster.Start(ctx, realcluster.Config{
		Version: version, BrokerNames: brokerNames[:], NameServers: 2, Replica: true, SyncFlush: true,
	})
	if err == nil {
		err = errors.Join(r.work(ctx, l, disturb), r.cluster.Close())
	}
	if violations := r.history.Check(); err == nil && len(violations) > 0 {
		err = errors.New(violations.String())
	}
	if err = errors.Join(err, log.Close()); err != nil {
		return r, fmt.Errorf("RocketMQ %s: %w", version, errors.Join(err, context.Cause(ctx)))
	}
	return r, os.Remove(log.Name())
}

func (r *run) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	_, _ = fmt.Fprintf(r.out, "%6.1fs  %s\n", time.Since(r.began).Seconds(), line)
	_, _ = fmt.Fprintf(r.log, "%s %s\n", time.Now().Format(logTime), line)
}

func (r *run) work(ctx context.Context, l load, disturb func(context.Context, *run) error) error {
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	c, err := client.New(client.WithNameServers(r.cluster.NameServers()...), client.WithLogger(quiet),
		client.WithRequestTimeout(10*time.Second)) // for brokers that have just started
	if err != nil {
		return err
	}
	defer c.Close()
	r.admin = admin.New(c)
	if err := r.admin.CreateTopic(ctx, topic, admin.WithQueues(queuesPerBroker)); err != nil {
		return err
	}
	dismiss, err := r.hire(ctx)
	defer dismiss()
	if err != nil {
		return err
	}

	loading, stopLoad := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { r.produce(loading, keyed, l) })
	background.Go(func() { r.produce(loading, keyless, l) })
	background.Go(func() { r.followCommits(loading) })
	err = disturb(ctx, r)
	stopLoad()
	background.Wait()
	if err != nil {
		return err
	}
	if err := r.drain(ctx); err != nil {
		return err
	}
	return instance.Each(r.workers[:], func(_ int, p *process) error { return p.Stop(ctx) })
}

// hire starts the workers. dismiss kills those that are left, and waits for their last events.
func (r *run) hire(ctx context.Context) (dismiss func(), err error) {
	heard, events, err := os.Pipe()
	if err != nil {
		return func() {}, err
	}
	r.events = events
	for id := range r.workers {
		r.workers[id] = &process{run: r, id: uint8(id), ready: make(chan struct{}, 1)}
	}
	var listener sync.WaitGroup
	listener.Go(func() {
		readRecords(bufio.NewReaderSize(heard, 64<<10), func(e record) {
			if e.kind == eventReady {
				r.workers[e.worker].ready <- struct{}{}
			} else {
				r.hear(e)
			}
		})
	})
	return func() {
		for _, p := range r.workers {
			p.Kill()
		}
		_ = events.Close()
		listener.Wait()
		_ = heard.Close()
	}, instance.Each(r.workers[:], func(_ int, p *process) error { return p.start(ctx) })
}

// produce keeps a producer busy. It does not make up for time in which sends were stuck.
func (r *run) produce(ctx context.Context, j job, l load) {
	var orders []record
	for last := time.Now(); instance.Sleep(ctx, l.tick); {
		count := int64(time.Since(last).Seconds()*l.perSecond/2) + 1
		if last = time.Now(); r.hurry.Load() {
			count *= 4
		}
		orders = orders[:0]
		for range min(count, maxOutstanding-r.outstanding[j].Load()) {
			var key history.Key
			if j == keyed {
				key = 1 + rand.N[history.Key](keyCount)
			}
			orders = append(orders, record{kind: orderSend, message: r.history.Send(key), value: int64(key)})
		}
		r.outstanding[j].Add(int64(len(orders)))
		if err := r.workers[j].tell(orders...); err != nil {
			r.abort(err)
		}
	}
}

func (r *run) followCommits(ctx context.Context) {
	for instance.Sleep(ctx, time.Second) {
		_, _ = r.readCommits(ctx, manual) // fails while a broker is down
		_, _ = r.readCommits(ctx, ordered)
	}
}

// readCommits sends what it finds through the workers' pipe, behind the acks that led to it.
func (r *run) readCommits(ctx context.Context, group job) ([]admin.QueueLag, error) {
	lags, err := r.admin.Lag(ctx, group.String(), topic)
	var commits []record
	for _, lag := range lags {
		if lag.Committed != admin.NoOffset {
			commits = append(commits, recordAt(eventCommitted, 0, lag.Queue, lag.Committed))
		}
	}
	return lags, errors.Join(err, writeRecords(r.events, uint8(group), commits...))
}

// eventually reports whether done came true within the limit.
func eventually(ctx context.Context, limit, interval time.Duration, done func() bool) bool {
	for end := time.Now().Add(limit); !done(); {
		if time.Now().After(end) || !instance.Sleep(ctx, interval) {
			return false
		}
	}
	return true
}

// drain waits until all is sent, finished and committed. What is not is left for the history to name.
func (r *run) drain(ctx context.Context) error {
	since := time.Now()
	var lags [jobCount][]admin.QueueLag
	var err error
	drained := func(group job) bool {
		lags[group], err = r.readCommits(ctx, group)
		done := err == nil && len(lags[group]) == len(brokerNames)*queuesPerBroker
		for _, lag := range lags[group] {
			done = done && lag.Committed == lag.End
		}
		return done && r.groups[group].Missing() == 0
	}
	if eventually(ctx, patience, 200*time.Millisecond, func() bool {
		return r.outstanding[keyed].Load()+r.outstanding[keyless].Load() == 0 && drained(manual) && drained(ordered)
	}) {
		r.say("drained in %.1f s", time.Since(since).Seconds())
		return nil
	}
	r.history.Stuck("not drained %v after the last fault; the last error in reading commits: %v", patience, err)
	for group, lags := range lags {
		for _, lag := range lags {
			r.groups[group].Rests(history.Place{Queue: lag.Queue, Offset: lag.Committed}, lag.End)
		}
	}
	return context.Cause(ctx)
}

func (r *run) sayTotals() {
	_, _ = fmt.Fprintf(r.out, "%d faults in %.0f s; sends: %d stored, %d refused, %d of unknown outcome\n",
		r.faults, time.Since(r.began).Seconds(), r.stored.Load(), r.notStored.Load(), r.inDoubt.Load())
	for _, group := range []job{manual, ordered} {
		totals := r.groups[group].Totals()
		_, _ = fmt.Fprintf(r.out, "group %s: %d missing, %d deliveries, %d repeats\n", group, r.groups[group].Missing(), totals.Deliveries, totals.Repeats)
	}
}
