package instance

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
	"github.com/rocketmq/rocketmq/remoting"
)

var modelSeeds = flag.Uint64("seeds", 150, "how many seeds the read-ahead model runs")

var modelQueue = rocketmq.Queue{Topic: "t", Broker: "broker:1"}

// queueModel is a broker's side of one queue.
type queueModel struct {
	life    context.Context
	matches []bool // by offset: whether the filter lets the message through
	// An answer holds up to one of caps messages, out of up to scan offsets.
	caps    []int
	scan    int64
	latency func(*rand.Rand) time.Duration

	mu             sync.Mutex
	random         *rand.Rand
	min, max       int64
	grown          chan struct{}
	faultRate      float64
	resetTo        int64 // announced by the next answer, if positive
	requests       int
	open, mostOpen int
}

func newQueueModel(t *testing.T, seed uint64, size int, matchRate float64) *queueModel {
	m := &queueModel{
		life: t.Context(), random: rand.New(rand.NewPCG(seed, 0)), grown: make(chan struct{}), caps: []int{32}, scan: 800,
		latency: func(*rand.Rand) time.Duration { return time.Millisecond },
	}
	for range size {
		m.matches = append(m.matches, m.random.Float64() < matchRate)
	}
	return m
}

func (m *queueModel) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
	close(m.grown)
	m.grown = make(chan struct{})
}

func (m *queueModel) serve(request *remoting.Command) *remoting.Command {
	offset, _ := request.Fields.Int("queueOffset")
	count, _ := request.Fields.Int("maxMsgNums")
	suspend, _ := request.Fields.Int("suspendTimeoutMillis")
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	m.open++
	m.mostOpen = max(m.mostOpen, m.open)
	defer func() { m.open-- }()

	for until := time.Now().Add(time.Duration(suspend) * time.Millisecond); offset == m.max && time.Now().Before(until) && m.life.Err() == nil; {
		m.pause(m.grown, time.Until(until))
	}
	answer := m.read(offset, int(count))
	m.pause(nil, m.latency(m.random))
	if m.random.Float64() >= m.faultRate {
		return answer
	}
	switch m.random.IntN(8) {
	case 0:
		return nil
	case 1, 2, 3:
		if len(answer.Body) > 0 { // cut inside a record
			answer.Body = answer.Body[:m.random.IntN(len(answer.Body))|1]
			return answer
		}
	}
	return remoting.NewResponse(rocketmq.CodeBusy, "busy")
}

func (m *queueModel) pause(wake Signal, d time.Duration) {
	m.mu.Unlock()
	defer m.mu.Lock()
	wake.Wait(m.life, d)
}

func (m *queueModel) read(offset int64, count int) *remoting.Command {
	answer, next := remoting.NewResponse(rocketmq.CodePullRetry, ""), offset
	switch {
	case m.resetTo > 0:
		answer, next, m.resetTo = remoting.NewResponse(rocketmq.CodePullOffsetMoved, "OFFSET_RESET"), m.resetTo, 0
	case offset < m.min || offset > m.max:
		answer.Code, next = int32(rocketmq.CodePullOffsetMoved), min(max(offset, m.min), m.max)
	case offset == m.max:
		answer.Code = int32(rocketmq.CodePullNothingNew)
	default:
		for left := min(count, m.caps[m.random.IntN(len(m.caps))]); left > 0 && next < min(m.max, offset+m.scan); next++ {
			if m.matches[next] {
				answer.Code, left = 0, left-1
				// The size is even, so an odd cut never falls between records.
				answer.Body = wiretest.AppendRecord(answer.Body, rocketmq.Record{Queue: modelQueue, Offset: next, Body: []byte("ok")}, 0)
			}
		}
	}
	answer.Fields.AddInt("nextBeginOffset", next)
	answer.Fields.AddInt("minOffset", m.min)
	answer.Fields.AddInt("maxOffset", m.max)
	answer.Fields.AddInt("suggestWhichBrokerId", 0)
	return answer
}

// sinkModel checks what it is offered against the queue.
type sinkModel struct {
	t       *testing.T
	queue   *queueModel
	partial bool
	done    context.CancelFunc

	// Guarded by queue.mu.
	room int
	next int64
}

func (s *sinkModel) Room() (messages, bytes int) {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return s.room, s.room * 200
}

func (s *sinkModel) Accept(messages []protocol.Stored, next, _ int64) int {
	m := s.queue
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := min(len(messages), s.room)
	if s.partial && taken > 0 {
		taken = 1 + m.random.IntN(taken)
	}
	if s.room -= taken; taken < len(messages) {
		next = messages[taken].Offset
	}
	for _, message := range messages[:taken] {
		s.passTo(message.Offset)
		s.next++
	}
	if s.passTo(next); s.next == int64(len(m.matches)) {
		s.done()
	}
	return taken
}

func (s *sinkModel) passTo(offset int64) {
	if offset < s.next || offset > s.queue.max {
		s.t.Errorf("offset %d came after %d, with the queue's end at %d", offset, s.next-1, s.queue.max)
		s.done()
		return
	}
	for ; s.next < offset; s.next++ {
		if s.queue.matches[s.next] && s.next >= s.queue.min {
			s.t.Errorf("offset %d was skipped", s.next)
			s.done()
		}
	}
}

type pullRig struct {
	instance *Instance
	broker   *wiretest.Server
	puller   *Puller
	sink     *sinkModel
	ctx      context.Context
}

func newPullRig(t *testing.T, m *queueModel, room int) pullRig {
	network := wiretest.NewNetwork(t)
	network.Listen("ns:1", wiretest.Routes(t, modelQueue.Broker))
	r := pullRig{broker: network.Listen(modelQueue.Broker, m.serve), instance: start(t, network, "ns:1")}
	_, err := r.instance.Route(t.Context(), modelQueue.Topic)
	require.NoError(t, err)
	r.puller = r.instance.Pulls.NewPuller("g", modelQueue, &protocol.Subscription{})
	r.sink = &sinkModel{t: t, queue: m, room: room}
	r.ctx, r.sink.done = context.WithTimeout(t.Context(), time.Hour)
	t.Cleanup(r.sink.done)
	return r
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestReadAheadModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runReadAheadModel(t, seed) })
		})
	}
}

func runReadAheadModel(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	size := 1 + random.Int64N(1500)
	m := newQueueModel(t, seed, int(size), pick(random, 1, 1, 0.9, 0.3, 0.02, 0))
	m.caps = pick(random, []int{32}, []int{8}, []int{8, 32}, []int{1, 3, 17, 32}, []int{1000}, []int{5, 200})
	m.scan, m.faultRate, m.max = pick[int64](random, 20, 100, 800), pick(random, 0, 0, 0.03, 0.2), pick(random, 0, size/2, size, size)
	m.latency = func(r *rand.Rand) time.Duration { return time.Duration(1 + r.Int64N(20e6)) }
	capacity, expires, hangsUp := pick(random, 5, 40, 100, 1000, 1000), random.IntN(3) == 0, random.IntN(3) == 0
	r := newPullRig(t, m, capacity)
	r.sink.partial = random.IntN(3) == 0
	// Other queues may hold all of the budget, or nearly.
	held := pick[int64](random, 0, 0, readAheadBudget-2*usualPullBytes, readAheadBudget)
	require.True(t, r.instance.Pulls.budget.TryAcquire(held))

	var world sync.WaitGroup
	var idle time.Duration // the longest that a sink with room went without messages that were there
	calm := m.faultRate == 0
	world.Go(func() {
		for last, since := int64(0), time.Now(); Sleep(r.ctx, time.Duration(1+random.Int64N(30e6))); {
			m.change(func() {
				if r.sink.next != last || r.sink.next == m.max || r.sink.room == 0 {
					last, since = r.sink.next, time.Now()
				}
				idle = max(idle, time.Since(since))
				m.max = min(size, m.max+random.Int64N(60))
				if expires && random.IntN(10) == 0 {
					m.min = min(m.max, m.min+random.Int64N(300))
				}
				r.sink.room = min(capacity, r.sink.room+random.IntN(capacity+1))
			})
			r.puller.Wake()
			if hangsUp && random.IntN(40) == 0 {
				r.broker.HangUp()
			}
		}
	})
	_, moved := r.puller.Run(r.ctx, 0, r.sink)
	r.sink.done()
	world.Wait()

	assert.False(t, moved)
	assert.Equal(t, size, r.sink.next, "the puller stalled")
	if calm {
		assert.Less(t, idle, time.Second)
	}
	assert.True(t, r.instance.Pulls.budget.TryAcquire(readAheadBudget-held), "the budget was not returned")
}

func TestBacklogIsReadAheadWithoutWaste(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newQueueModel(t, 0, 100*32, 1)
		m.max = 100 * 32
		r := newPullRig(t, m, 1<<20)
		roundTrips := elapsed(func() { r.puller.Run(r.ctx, 0, r.sink) }) / time.Millisecond
		assert.Equal(t, m.max, r.sink.next)
		assert.LessOrEqual(t, int(roundTrips), 6)
		m.change(func() {
			assert.LessOrEqual(t, m.requests, 101)
			assert.LessOrEqual(t, m.mostOpen, maxSpans+1)
		})
	})
}

func TestIdleQueueCostsOneLongPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newQueueModel(t, 0, 1, 1)
		r := newPullRig(t, m, 1000)
		time.AfterFunc(4*longPoll-time.Second, func() { m.change(func() { m.max = 1 }) })
		assert.Less(t, elapsed(func() { r.puller.Run(r.ctx, 0, r.sink) }), 4*longPoll)
		assert.EqualValues(t, 1, r.sink.next)
		m.change(func() { assert.LessOrEqual(t, m.requests, 5) })
	})
}

func TestBrokerMovesTheOffset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newQueueModel(t, 0, 5000, 1)
		m.max = 5000
		r := newPullRig(t, m, 1<<20)
		to, moved := r.puller.Run(r.ctx, 9000, r.sink)
		require.True(t, moved)
		assert.EqualValues(t, 5000, to, "an offset past the end")

		time.AfterFunc(3*time.Millisecond/2, func() { m.change(func() { m.resetTo = 7 }) })
		to, moved = r.puller.Run(r.ctx, 0, r.sink)
		require.True(t, moved)
		assert.EqualValues(t, 7, to, "a reset that a range far ahead of the sink hears of")
		assert.True(t, r.instance.Pulls.budget.TryAcquire(readAheadBudget))
	})
}
