package simulation

import (
	"bytes"
	"runtime"
	"sync"
	"testing/synctest"
	"time"
	"weak"

	"github.com/rocketmq/rocketmq/consumer"
)

const (
	// pullAnswer is by how much one answer can overshoot the limit at which pulling pauses.
	pullAnswer = 32
	// goroutinesPerHost has room for 128 workers, as many of the application's, and the servers' side.
	goroutinesPerHost = 1000
	// A connection that a server has sent away lingers beside its successors, for its open calls.
	mostDismissed = 200
	lingering     = 4 * time.Second
)

// measure checks the limits that hold at all times.
func (w *world) measure() {
	synctest.Wait()
	hosts, connections := 1, len(w.cluster.Servers())
	if time.Now().Before(w.dismissedUntil) {
		connections = mostDismissed
	}
	for _, h := range w.hosts {
		open := h.connections()
		w.history.Measured("connections of one client", open, connections)
		hosts += min(open, 1)
	}
	w.history.Measured("goroutines", runtime.NumGoroutine(), goroutinesPerHost*(hosts+len(w.members())))
	for _, m := range w.members() {
		w.history.Measured("open deliveries of one queue", m.mostOpen(), w.flow.QueueMessages+pullAnswer)
	}
	if w.sender != nil {
		w.history.Measured("buffered sends", w.sender.Stats().Buffered, max(w.bufferedSends, largestBurst))
	}
}

// measureAtRest checks that running clients with nothing to do hold no messages.
func (w *world) measureAtRest() {
	stats := w.sender.Stats()
	w.history.Measured("what an idle producer counts as buffered", max(stats.Buffered, stats.BufferedBytes, -stats.Buffered, -stats.BufferedBytes), 0)
	// Repeats and the timers of retries may be under way, so this has to settle.
	held := w.retained.count()
	for try := 0; held > 0 && try < 12; try++ {
		time.Sleep(15 * time.Second)
		held = w.retained.count()
	}
	w.history.Measured("finished deliveries that are still in memory", held, 0)
}

// pace finds loops that do not pause. They would stop fake time, and so hang the run.
type pace struct {
	mu       sync.Mutex
	moment   time.Time
	requests int
}

// mostRequestsAtOnce is more than one for each step of each message of a run.
const mostRequestsAtOnce = 10_000

func (p *pace) isBusyLoop() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); now.After(p.moment) {
		p.moment, p.requests = now, 0
	}
	p.requests++
	return p.requests > mostRequestsAtOnce
}

// retention finds out which deliveries cannot be collected.
type retention struct {
	mu         sync.Mutex
	deliveries []weak.Pointer[consumer.Delivery]
}

func (r *retention) watch(d *consumer.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deliveries = append(r.deliveries, weak.Make(d))
}

func (r *retention) count() (held int) {
	synctest.Wait()
	runtime.GC()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.deliveries {
		if d.Value() != nil {
			held++
		}
	}
	return held
}

// measureGoroutinesLeft looks for goroutines of this run, beyond the caller and the two of synctest itself.
func (w *world) measureGoroutinesLeft() {
	synctest.Wait()
	stacks := make([]byte, 256<<10)
	stacks = stacks[:runtime.Stack(stacks, true)]
	header, _, _ := bytes.Cut(stacks, []byte("\n"))
	_, bubble, _ := bytes.Cut(header, []byte(", synctest"))
	left := 0
	for _, stack := range bytes.Split(stacks, []byte("\n\n"))[1:] {
		if bytes.Contains(stack, bubble) && !bytes.Contains(stack, []byte("testing/synctest.Test(")) && !bytes.Contains(stack, []byte("synctest.testingSynctestTest(")) {
			left++
			w.history.Note("left behind: %s", stack)
		}
	}
	w.history.Measured("goroutines left behind", left, 0)
}
