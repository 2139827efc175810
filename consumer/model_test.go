package consumer

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
)

// modelEntry is an unfinished message. It waits to be taken unless one of its last three fields is set.
type modelEntry struct {
	lane      int
	retries   int
	open      *Delivery
	storing   *Delivery
	restsTill time.Time
}

func (e *modelEntry) resting() bool { return time.Now().Before(e.restsTill) }
func (e *modelEntry) waiting() bool { return e.open == nil && e.storing == nil && !e.resting() }

// queueModel is what a process queue must do, as a plain map. It is also the queue's source.
type queueModel struct {
	t      *testing.T
	random *rand.Rand
	engine *engine
	queue  *processQueue
	intake *intake

	entries        map[int64]*modelEntry
	next, finished int64 // after the newest offset that was fetched, and finished
	cut            int64 // nothing is delivered from here on
	paused         bool
	ended          []*Delivery
	// toldOfRoom is false while the source has been told that there is none.
	toldOfRoom bool
}

func (m *queueModel) hasRoom()                     { m.toldOfRoom = true }
func (m *queueModel) ranDry()                      {}
func (m *queueModel) holdsLock() bool              { return true }
func (m *queueModel) store(d *Delivery, _ verdict) { m.entries[d.Offset].storing = d }

func TestProcessQueueFollowsItsModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(150) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newQueueModel(t, seed).play() })
		})
	}
}

func newQueueModel(t *testing.T, seed uint64) *queueModel {
	random := rand.New(rand.NewPCG(seed, 0))
	s, err := newSettings(pushKind, []Option{
		WithOrder(Order(seed % 3)), WithMaxRetries(2),
		WithFlowControl(FlowControl{QueueMessages: 4 + random.IntN(30), QueueSpan: 4 + random.IntN(60)}),
	})
	require.NoError(t, err)
	start := random.Int64N(1000)
	m := &queueModel{
		t: t, random: random, engine: newEngine(nil, s), entries: make(map[int64]*modelEntry),
		next: start, finished: start, cut: math.MaxInt64, toldOfRoom: true,
	}
	m.engine.wakeTaker = func() {}
	m.engine.feeds[testTopic] = &feed{batchSize: 1}
	m.queue = m.engine.newProcessQueue(context.Background(), m, queue0, start)
	m.intake = &intake{queue: m.queue, filter: new(Tags("wanted")), decoder: protocol.RecordDecoder{Inflater: &m.engine.inflater}}
	return m
}

func (m *queueModel) play() {
	steps := []func(){m.fetch, m.fetch, m.take, m.take, m.take, m.ack, m.ack, m.ack, m.ack, m.nack, m.answerStore, m.repeatDecision, m.wait, m.pause}
	for step := range 240 {
		if step == 200 {
			m.stopDelivering()
		}
		steps[m.random.IntN(len(steps))]()
		m.check()
	}
	offset, _ := m.queue.revoke(nil)
	require.Equal(m.t, m.oldest(), offset)
	for _, e := range m.entries {
		if e.open != nil {
			require.ErrorIs(m.t, e.open.Ack(), ErrRevoked)
		}
	}
	m.cut = -1
	m.wait()
	m.take()
	require.Equal(m.t, offset, m.queue.commitOffset())
	require.Zero(m.t, m.engine.bytes)
}

func (m *queueModel) offsets() []int64 { return slices.Sorted(maps.Keys(m.entries)) }
func (m *queueModel) oldest() int64    { return append(m.offsets(), m.next)[0] }
func (m *queueModel) draining() bool   { return m.cut != math.MaxInt64 }
func (m *queueModel) ordered() bool    { return m.engine.settings.order != Unordered }

func (m *queueModel) check() {
	require.Equal(m.t, m.oldest(), m.queue.commitOffset())
	m.engine.change(func() {
		require.Equal(m.t, len(m.entries) == 0, m.engine.bytes == 0, "bytes count while anything is unfinished")
		if m.draining() {
			waitsFor := slices.ContainsFunc(m.offsets(), func(offset int64) bool {
				e := m.entries[offset]
				return offset < m.cut || e.open != nil || e.storing != nil
			})
			require.Equal(m.t, !waitsFor, m.queue.drained())
		}
	})
	if len(m.entries) == 0 && !m.paused {
		require.True(m.t, m.toldOfRoom, "an empty queue is fetched for")
	}
}

// fetch offers messages with gaps between them, as a broker's filter leaves, and some with another tag.
func (m *queueModel) fetch() {
	limits, offsets := m.engine.settings.flow, m.offsets()
	room := limits.QueueMessages - len(offsets)
	if len(offsets) > 0 {
		room = min(room, limits.QueueSpan-int(offsets[len(offsets)-1]-offsets[0]))
	}
	if m.paused {
		room = 0
	}
	actual, _ := m.intake.Room()
	require.Equal(m.t, max(room, 0), actual)
	if m.toldOfRoom = room > 0; room <= 0 {
		return
	}

	var body []byte
	next := m.next
	for range m.random.IntN(min(room, 8) + 1) {
		next += m.random.Int64N(2)
		key, tag := m.random.IntN(3), []string{"wanted", "wanted", "other"}[m.random.IntN(3)]
		properties := protocol.AppendProperty(protocol.AppendProperty(nil, protocol.PropTags, tag), protocol.PropShardingKey, []string{"", "a", "b"}[key])
		body = wiretest.AppendRecord(body, rocketmq.Record{Queue: queue0, Offset: next, Properties: rocketmq.Properties(properties)}, 0)
		if m.engine.settings.order != ByKey {
			key = 0
		}
		if tag == "wanted" && !m.draining() {
			m.entries[next] = &modelEntry{lane: key}
		}
		next++
	}
	next += m.random.Int64N(3)
	messages, err := protocol.AppendStored(nil, body)
	require.NoError(m.t, err)
	require.Equal(m.t, len(messages), m.intake.Accept(messages, next, next))
	if !m.draining() {
		m.next = next
	}
}

// take must give as many as are ready, each the oldest of its lane.
func (m *queueModel) take() {
	ready, busy, count := make(map[int][]int64), make(map[int]bool), 0
	for _, e := range m.entries {
		busy[e.lane] = busy[e.lane] || m.ordered() && !e.waiting()
	}
	for _, offset := range m.offsets() {
		if e := m.entries[offset]; e.waiting() && !busy[e.lane] && offset < m.cut && !m.paused {
			ready[e.lane] = append(ready[e.lane], offset)
			count++
		}
	}
	limit := 1 + m.random.IntN(4)
	var taken []*Delivery
	m.engine.change(func() { _, taken = m.engine.take(nil, limit) })
	require.Len(m.t, taken, min(count, limit))
	for _, d := range taken {
		e := m.entries[d.Offset]
		require.NotEmpty(m.t, ready[e.lane])
		require.Equal(m.t, ready[e.lane][0], d.Offset)
		require.Equal(m.t, e.retries, d.Retries)
		ready[e.lane], e.open = ready[e.lane][1:], d
	}
}

// anyEntry returns a random entry that matches, or nil.
func (m *queueModel) anyEntry(matches func(*modelEntry) bool) (int64, *modelEntry) {
	offsets := slices.DeleteFunc(m.offsets(), func(offset int64) bool { return !matches(m.entries[offset]) })
	if len(offsets) == 0 {
		return 0, nil
	}
	offset := offsets[m.random.IntN(len(offsets))]
	return offset, m.entries[offset]
}

func (m *queueModel) finish(offset int64) {
	delete(m.entries, offset)
	m.finished = max(m.finished, offset+1)
}

func (m *queueModel) rest(offset int64, delay time.Duration) {
	e := m.entries[offset]
	e.retries, e.restsTill = e.retries+1, time.Now().Add(delay)
	if m.draining() {
		m.cut, e.restsTill = min(m.cut, offset), time.Now().Add(time.Hour)
	}
}

func (m *queueModel) ack() {
	if offset, e := m.anyEntry(func(e *modelEntry) bool { return e.open != nil }); e != nil {
		require.NoError(m.t, e.open.Ack())
		m.ended = append(m.ended, e.open)
		m.finish(offset)
	}
}

func (m *queueModel) nack() {
	offset, e := m.anyEntry(func(e *modelEntry) bool { return e.open != nil })
	if e == nil {
		return
	}
	require.NoError(m.t, e.open.Nack(nil))
	m.ended, e.open = append(m.ended, e.open), nil
	inPlace := m.ordered() && e.retries < m.engine.settings.maxRetries
	require.Equal(m.t, inPlace, e.storing == nil)
	if inPlace {
		m.rest(offset, orderedRetryDelay)
	}
}

// answerStore has the broker keep a failed message, or refuse to.
func (m *queueModel) answerStore() {
	offset, e := m.anyEntry(func(e *modelEntry) bool { return e.storing != nil })
	if e == nil {
		return
	}
	if m.random.IntN(3) > 0 {
		m.engine.change(func() { m.engine.finish(e.storing) })
		m.finish(offset)
		return
	}
	m.engine.change(func() { m.engine.retryLocally(e.storing, refusedRetryDelay) })
	e.storing = nil
	m.rest(offset, refusedRetryDelay)
}

// repeatDecision must change nothing, not even for a later attempt at the same message.
func (m *queueModel) repeatDecision() {
	if len(m.ended) > 0 {
		d := m.ended[m.random.IntN(len(m.ended))]
		require.NoError(m.t, d.Ack())
		require.NoError(m.t, d.Nack(nil))
	}
}

func (m *queueModel) wait() { pass(time.Duration(m.random.IntN(3000)) * time.Millisecond) }

func (m *queueModel) pause() {
	m.paused = m.random.IntN(4) == 0
	m.engine.setPaused(m.paused, nil)
}

// stopDelivering still delivers the gaps before whatever has begun, up to the first message that cannot be.
func (m *queueModel) stopDelivering() {
	m.cut = m.finished
	for offset, e := range m.entries {
		if e.open != nil || e.storing != nil {
			m.cut = max(m.cut, offset+1)
		}
	}
	for offset, e := range m.entries {
		if e.resting() || e.waiting() && m.paused {
			m.cut = min(m.cut, offset)
		}
		if e.resting() {
			e.restsTill = time.Now().Add(time.Hour)
		}
	}
	m.queue.stopDelivering()
}
