package simulation

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	topic = "orders"
	group = "billing"
	steps = 24
	// patience outlasts a dead member's two minutes in its group, its locks, and slow handlers.
	patience = 15 * time.Minute
)

// world is one run. Unless a field says otherwise, it belongs to the goroutine in play.
type world struct {
	plan
	planted plant
	t       *testing.T
	random  *rand.Rand
	history *history.History
	network *memnet.Network
	cluster *broker.Cluster

	readers []*reader
	sender  *sender
	weather atomic.Pointer[weather]
	// stalledUntil is when the application goes on with its work.
	stalledUntil atomic.Time
	// storm ends when the faults must.
	storm      context.Context
	mostQueues int
	// dismissedUntil is when the last connection that a server has sent away must be gone.
	dismissedUntil time.Time

	// faults and processes count the goroutines that undo faults, and all others.
	faults, processes sync.WaitGroup
	memberAt          sync.Map // *member by the address of a connection
	hosts             []*host
	pace              pace
	retained          retention
}

// plant is a bug that a test puts into a run. The zero value is none.
type plant struct {
	// lie answers in a broker's place.
	lie broker.Hook
	// options come after a consumer's own.
	options func(*member) []consumer.Option
}

// run plays a plan and returns its history.
func run(t *testing.T, p plan, planted plant) (h *history.History) {
	h = new(history.History)
	defer func() {
		// synctest panics if goroutines are left behind.
		if leak := recover(); leak != nil {
			h.Measured(fmt.Sprint(leak), 1, 0)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		h.KeepTranscript(20_000)
		w := &world{plan: p, planted: planted, t: t, random: rand.New(rand.NewPCG(p.seed, 1)), history: h, network: new(memnet.Network)}
		w.play()
	})
	return h
}

func (w *world) play() {
	w.build()
	storm, endStorm := context.WithCancel(context.Background())
	if w.storm = storm; w.stormy {
		w.history.Disturb()
	}
	for range steps {
		w.step()
		time.Sleep(upTo(w.random, pick(w.random, 0, 50*time.Millisecond, 2*time.Second, 8*time.Second)))
		w.measure()
	}

	w.history.Note("faults stop")
	endStorm()
	w.heal()
	if w.drain() {
		// Whatever has drained must also still work.
		w.sender.bursts <- burst{size: 12, mustBeStored: true}
		if w.drain() {
			w.measureAtRest()
		}
	}
	w.noteCopies()
	w.close()
}

func (w *world) build() {
	config := broker.Config{Version: w.version, Brokers: w.brokers, NameServers: 2, Network: w.network}
	for range 18 {
		config.DelayLevels = append(config.DelayLevels, time.Second)
	}
	if w.replica {
		config.Replicas = []string{"broker-a"}
	}
	w.cluster = broker.Start(w.t, config)
	w.cluster.CreateTopic(topic, w.queues)
	w.mostQueues = w.queues
	w.weather.Store(new(weather))
	w.cluster.Intercept(w.intercept)

	// Where a new group starts and where keys go are settled before any fault.
	w.addReader(group)
	if w.broadcast {
		w.addReader(group + "-2")
	}
	for _, r := range w.readers {
		<-w.join(r).started
	}
	w.startSender()
	w.sender.bursts <- burst{size: 1, mustBeStored: true}
	w.await("the first send", w.sender.idle)
}

// connect returns a client on a host of its own.
func (w *world) connect(name string, dialled func(addr string)) (*client.Client, *host) {
	h := &host{network: w.network, history: w.history, dialled: dialled, links: make(map[*link]struct{})}
	w.hosts = append(w.hosts, h)
	log := &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}
	c, err := client.New(client.WithNameServers(w.cluster.NameServers()...), client.WithDialer(h.dial), client.WithLogger(log),
		client.WithInstanceName(name), client.WithErrorHook(func(err error) { w.history.Note("%s reports: %.200s", name, err) }))
	require.NoError(w.t, err)
	return c, h
}

// await lets time pass until a condition holds, and reports whether it came to that.
func (w *world) await(what string, done func() bool) bool {
	backoff := instance.Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}
	for start := time.Now(); time.Since(start) < patience; time.Sleep(backoff.Next()) {
		if synctest.Wait(); done() {
			return true
		}
		w.measure()
	}
	w.history.Stuck("waited %v for %s", patience, what)
	return false
}

func (w *world) awaitAll(what string, goroutines *sync.WaitGroup) {
	var ended atomic.Bool
	go func() {
		goroutines.Wait()
		ended.Store(true)
	}()
	w.await(what, ended.Load)
}

// drain waits until every send has its outcome, and every reader has finished and committed everything.
func (w *world) drain() bool {
	drained := w.await("everything to drain", func() bool {
		done := w.sender.idle()
		for _, r := range w.readers {
			w.noteDeadLetters(r)
			done = done && r.Missing() == 0 && r.busy.Load() == 0
			w.positions(r, func(committed history.Place, end int64) { done = done && committed.Offset == end })
		}
		return done && (w.kind != pop || w.cluster.Lag(group, topic) == 0)
	})
	for _, r := range w.readers {
		w.positions(r, r.Rests)
	}
	return drained
}

// positions shows the committed offset and the end of each queue that a reader reads.
func (w *world) positions(r *reader, show func(committed history.Place, end int64)) {
	if w.kind == pop {
		return
	}
	for _, name := range []string{topic, protocol.RetryTopic(group)} {
		committed := w.cluster.Committed(group, name)
		if w.broadcast {
			committed = r.store.all()
		}
		for _, q := range w.cluster.Queues(name) {
			_, end := w.cluster.Range(q)
			show(history.Place{Queue: q, Offset: committed[q]}, end)
		}
	}
}

func (w *world) noteDeadLetters(r *reader) {
	if count := w.cluster.Count(protocol.DeadLetterTopic(group)); count != r.deadLetters {
		r.deadLetters = count
		for _, record := range w.cluster.Records(protocol.DeadLetterTopic(group)) {
			r.DeadLettered(deliveryOf(&record).Message)
		}
	}
}

func (w *world) noteCopies() {
	for _, record := range w.cluster.Records(topic) {
		d := deliveryOf(&record)
		w.history.Copy(d.Message, d.Place)
	}
}

func (w *world) close() {
	close(w.sender.bursts)
	for _, m := range w.members() {
		m.leave()
	}
	w.awaitAll("every process to end", &w.processes)
	for _, h := range w.hosts {
		w.history.Measured("connections of a closed client", h.connections(), 0)
	}
	w.cluster.Close()
	w.measureGoroutinesLeft()
}

func (w *world) anyQueue() rocketmq.Queue { return pick(w.random, w.cluster.Queues(topic)...) }
