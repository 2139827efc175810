package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/instance"
)

// longestShutdown is the drain timeout, and a request timeout for each of the steps after it.
const longestShutdown = 40 * time.Second

// reader is the group, or one broadcast consumer through all its restarts.
type reader struct {
	*history.Group
	members     []*member // that have not been told to go
	last        *member
	store       *offsetStore
	deadLetters int
	busy        atomic.Int64 // deliveries that the application is working on

	mu       sync.Mutex
	attempts map[history.Message]uint64
}

func (w *world) addReader(name string) {
	r := &reader{Group: w.history.Group(name, history.Order(w.order)), attempts: make(map[history.Message]uint64)}
	r.store = &offsetStore{world: w, reader: r, offsets: make(map[rocketmq.Queue]int64)}
	w.readers = append(w.readers, r)
}

func (w *world) members() (all []*member) {
	for _, r := range w.readers {
		all = append(all, r.members...)
	}
	return all
}

// role is what push, POP and pull consumers share.
type role interface {
	Start(context.Context) error
	Shutdown(context.Context) error
	Unsubscribe(ctx context.Context, topic string) error
	Pause(...rocketmq.Queue)
	Resume(...rocketmq.Queue)
}

// member is one consumer's process.
type member struct {
	role
	name   string
	world  *world
	reader *reader
	client *client.Client
	host   *host

	// grace, if set, is the deadline of a Shutdown in a stormy run.
	grace time.Duration

	started, ended chan struct{}
	// wanted ends when the process is to stop, and alive when it is killed.
	wanted, alive context.Context
	leave, kill   context.CancelFunc

	handling sync.Map // the ordered lanes that a handler is running for

	mu   sync.Mutex
	open map[*consumer.Delivery]context.Context // the manual deliveries
}

// join starts a consumer's process.
func (w *world) join(r *reader) *member {
	m := &member{
		name: fmt.Sprintf("c%d-%d", w.random.IntN(10), len(w.hosts)), world: w, reader: r,
		started: make(chan struct{}), ended: make(chan struct{}),
		open: make(map[*consumer.Delivery]context.Context),
	}
	m.alive, m.kill = context.WithCancel(context.Background())
	m.wanted, m.leave = context.WithCancel(m.alive)
	m.client, m.host = w.connect(m.name, func(addr string) { w.memberAt.Store(addr, m) })
	require.NoError(w.t, m.create())
	require.NoError(w.t, m.subscribe())
	m.grace = pick(w.random, 0, 0, time.Millisecond, time.Second)
	previous := r.last
	r.members, r.last = append(r.members, m), m
	w.history.Note("%s joins", m.name)
	w.processes.Go(func() {
		defer close(m.ended)
		defer m.client.Close()
		if w.broadcast && previous != nil {
			<-previous.ended // they share their offsets
		}
		m.run()
	})
	return m
}

func (m *member) options() []consumer.Option {
	w := m.world
	options := []consumer.Option{consumer.WithFlowControl(w.flow), consumer.WithAckDeadline(ackDeadline)}
	if !w.fromLast {
		options = append(options, consumer.WithStart(consumer.FromFirst))
	}
	if w.maxRetries >= 0 {
		options = append(options, consumer.WithMaxRetries(w.maxRetries))
	}
	if w.broadcast {
		options = append(options, consumer.WithBroadcast(), consumer.WithOffsetStore(m.reader.store))
	}
	if w.kind != pull {
		options = append(options, consumer.WithOrder(w.order), consumer.WithConcurrency(w.concurrency), consumer.WithBatch(w.batchSize, 10*time.Millisecond))
	}
	if w.planted.options != nil {
		options = append(options, w.planted.options(m)...)
	}
	return options
}

func (m *member) create() (err error) {
	switch m.world.kind {
	case pull:
		m.role, err = consumer.NewPull(m.client, group, m.options()...)
	case pop:
		m.role, err = consumer.NewPop(m.client, group, m.options()...)
	default:
		m.role, err = consumer.NewPush(m.client, group, m.options()...)
	}
	return err
}

func (m *member) subscribe() error {
	w, filter := m.world, consumer.All()
	if w.filtered {
		filter = consumer.Tags(wantedTag)
	}
	c, _ := m.role.(*consumer.DefaultPushConsumer)
	switch w.style {
	case single:
		return c.Subscribe(topic, filter, m.handleOne)
	case batch:
		return c.SubscribeBatch(topic, filter, m.handleBatch)
	case manual:
		return c.SubscribeManual(topic, filter, m.takeOver)
	}
	return m.role.(*consumer.DefaultPullConsumer).Subscribe(topic, filter)
}

// resubscribe drops the topic for a time.
func (m *member) resubscribe(after time.Duration) {
	if _ = m.Unsubscribe(m.wanted, topic); !instance.Sleep(m.wanted, after) {
		return
	}
	// ErrInvalid says that an overlapping call has subscribed already.
	for err := m.subscribe(); err != nil && !errors.Is(err, rocketmq.ErrInvalid) && instance.Sleep(m.wanted, time.Second); {
		err = m.subscribe()
	}
}

func (m *member) run() {
	w := m.world
	for err := m.Start(m.wanted); err != nil; err = m.Start(m.wanted) {
		if w.history.Note("%s fails to start: %v", m.name, err); !instance.Sleep(m.wanted, time.Second) {
			return
		}
	}
	close(m.started)
	if c, polled := m.role.(*consumer.DefaultPullConsumer); polled {
		m.poll(c)
	}
	if <-m.wanted.Done(); m.alive.Err() != nil {
		return
	}
	ctx, since := context.Background(), time.Now()
	if w.stormy && m.grace > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, m.grace)
		defer cancel()
	}
	err := m.Shutdown(ctx)
	if took := time.Since(since); took > longestShutdown {
		w.history.Stuck("Shutdown of %s took %v", m.name, took)
	}
	if w.history.Note("%s has left: %v", m.name, err); err != nil && !w.stormy {
		w.history.Stuck("Shutdown of %s, without any fault: %v", m.name, err)
	}
}

// crash kills the process. After a power loss, its peers are not even told.
func (m *member) crash(powerLoss bool) {
	m.host.sever(powerLoss, time.Hour)
	m.kill()
}

// offsetStore is a broadcast consumer's disk.
type offsetStore struct {
	world   *world
	reader  *reader
	mu      sync.Mutex
	offsets map[rocketmq.Queue]int64
}

func (s *offsetStore) Load(_ context.Context, q rocketmq.Queue) (int64, bool, error) {
	offset, found := s.all()[q]
	return offset, found, s.trouble()
}

func (s *offsetStore) Save(_ context.Context, q rocketmq.Queue, offset int64) error {
	s.reader.Committed(history.Place{Queue: q, Offset: offset})
	if err := s.trouble(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offsets[q] = offset
	return nil
}

func (s *offsetStore) trouble() error {
	if s.world.weather.Load().strikes() {
		return errors.New("the disk failed")
	}
	return nil
}

func (s *offsetStore) all() map[rocketmq.Queue]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.offsets)
}
