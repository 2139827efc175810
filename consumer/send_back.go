package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	maxSendBacks = 16
	// After a broker has refused to store a retry, the handler gets another try
	// at the message. A dead letter is offered to the broker again.
	refusedRetryDelay      = 5 * time.Second
	refusedDeadLetterDelay = time.Second
	// firstRetryLevel is the delay level that brokers give a first retry.
	firstRetryLevel = 3
	compressFrom    = 4 << 10
)

// defaultDelayLevels is a broker's messageDelayLevel unless it is set otherwise.
var defaultDelayLevels = [...]time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 6 * time.Minute,
	7 * time.Minute, 8 * time.Minute, 9 * time.Minute, 10 * time.Minute, 20 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour,
}

// delayLevel returns the level for a message's next retry.
func delayLevel(v verdict, retries int) int {
	level := firstRetryLevel + max(retries, 0)
	if v.delay > 0 {
		index, _ := slices.BinarySearch(defaultDelayLevels[:], v.delay)
		level = index + 1
	}
	return min(level, len(defaultDelayLevels))
}

// sendBackService stores failed messages in the group's retry or dead-letter
// topic. They stay unfinished until that has worked, so flow control bounds the backlog.
type sendBackService struct {
	member *member

	// Guarded by engine.mu.
	backlog fifo[failure]
	senders int
}

type failure struct {
	delivery *Delivery
	verdict
}

// enqueue is called under the engine's lock.
func (s *sendBackService) enqueue(f failure) {
	if s.backlog.push(f); s.senders < maxSendBacks {
		s.senders++
		s.member.spawn(s.send)
	}
}

func (s *sendBackService) send() {
	e := s.member.engine
	for {
		e.mu.Lock()
		if s.backlog.size == 0 {
			s.senders--
			e.unlock()
			return
		}
		f := s.backlog.pop()
		e.unlock()

		d, life := f.delivery, f.delivery.chunk.queue.life
		if life.Err() != nil {
			continue
		}
		err := s.store(life, f)
		e.instance.ReportUnlessDone(life, err)
		e.change(func() {
			switch {
			case err == nil:
				e.finish(d)
			case f.deadLetter || d.lane == nil:
				e.after(refusedDeadLetterDelay, func() {
					if life.Err() == nil {
						s.enqueue(f)
					}
				})
			default:
				e.retryLocally(d, refusedRetryDelay)
			}
		})
	}
}

func (s *sendBackService) store(ctx context.Context, f failure) error {
	ways := []func(context.Context, failure) error{s.sendBack, s.sendCopy}
	switch l := s.layoutOf(ctx, f.delivery); {
	case l == compacted, l == unasked:
		ways = ways[1:]
	case l == undisclosed, s.member.namesAnotherTopic(f.delivery):
		// Behind a proxy there is no retry topic to send to before the first send-back.
		slices.Reverse(ways)
	}
	var errs []error
	for _, way := range ways {
		err := way(ctx, f)
		if err == nil || ctx.Err() != nil {
			return err
		}
		errs = append(errs, err)
	}
	return fmt.Errorf("rocketmq: storing a failed message of %s: %w", f.delivery.Queue, errors.Join(errs...))
}

// namesAnotherTopic is true of a dead letter, and of a retry that was forwarded with
// its properties. A broker's copy would keep that name and go to the wrong handler.
func (m *member) namesAnotherTopic(d *Delivery) bool {
	named := d.Property(protocol.PropRetryTopic)
	return named != "" && m.instance.Namespace.Strip(named) != d.Topic
}

// layoutOf tells whether d's log offset can be trusted. A compaction topic's
// records bear their place in its own log. A send-back would look that up in the
// commit log, and report success for a copy of whichever message is there.
func (s *sendBackService) layoutOf(ctx context.Context, d *Delivery) (l layout) {
	m, q := s.member, d.chunk.queue
	if protocol.IsRetryTopic(d.Queue.Topic) || d.Property(protocol.PropKeys) == "" {
		return ordinary // a compaction topic keeps nothing without keys
	}
	m.engine.change(func() { l = q.layout })
	if l == unasked {
		l, _ = m.layoutOf(ctx, m.clusterQueue(q.queue))
		m.engine.change(func() { q.layout = l })
	}
	return l
}

// errNoSendBack is for a static topic's record, which may be on a broker that
// the queue has left, and for a POP retry, whose copy would name the wrong topic.
var errNoSendBack = errors.New("the broker cannot copy this record")

// sendBack has the broker copy its own record.
func (s *sendBackService) sendBack(ctx context.Context, f failure) error {
	m, d := s.member, f.delivery
	q := m.clusterQueue(d.chunk.queue.queue)
	if leases := d.chunk.leases; protocol.IsLogical(q) || leases != nil && leases[d.slot].handle.IsRetry() {
		return errNoSendBack
	}
	route := m.instance.CachedRoute(protocol.RetryTopic(m.group))
	if route == nil || !route.Has(q.Broker) {
		defer m.expectRetryTopic()
	} else if !slices.ContainsFunc(route.Readable, func(retry rocketmq.Queue) bool { return retry.Broker == q.Broker }) {
		// The broker would report success and store nothing.
		return fmt.Errorf("group %s has no retry queue on %s", m.group, q.Broker)
	}
	_, err := m.instance.CallMaster(ctx, q, m.sendBackRequest(f).Command())
	return err
}

func (m *member) sendBackRequest(f failure) protocol.SendBack {
	d := f.delivery
	request := protocol.SendBack{
		Group: m.group, Broker: d.chunk.queue.queue.Broker, Topic: m.instance.Namespace.Wrap(d.Topic), ID: d.ID, LogOffset: d.LogOffset,
		DelayLevel: delayLevel(f.verdict, d.Retries), MaxRetries: m.settings.maxRetries,
	}
	if f.deadLetter {
		request.DelayLevel = -1
	}
	return request
}

// sendCopy is an ordinary send to the retry topic, on any broker.
func (s *sendBackService) sendCopy(ctx context.Context, f failure) error {
	m := s.member
	route, err := m.instance.Route(ctx, protocol.RetryTopic(m.group))
	if err != nil {
		return err
	}
	send, err := m.retryCopy(f)
	if err != nil {
		return err
	}
	err = rocketmq.ErrNoBroker
	for index, q := range route.Writable {
		if index > 0 && route.Writable[index-1].Broker == q.Broker {
			continue
		}
		send.Queue = q
		if _, err = m.instance.CallMaster(ctx, q, send.Command()); err == nil || storedUnconfirmed(err) {
			return nil
		}
	}
	return err
}

// storedUnconfirmed is as good as a send-back, which waits for no disk or
// replica. Taken for a failure, it would leave another copy at every try.
func storedUnconfirmed(err error) bool {
	refusal, ok := errors.AsType[*rocketmq.BrokerError](err)
	return ok && protocol.IsUnconfirmed(refusal.Code)
}

// retryCopy returns the fallback's send, with its body packed. Its queue is not set.
func (m *member) retryCopy(f failure) (*protocol.Send, error) {
	d := f.delivery
	send := m.sendBackRequest(f).Copy(&d.Record)
	var err error
	if broken, ok := errors.AsType[*undecodable](f.cause); ok {
		send.SysFlag = protocol.SysFlag(broken.codec)
	} else if len(d.Body) >= compressFrom {
		// A body that does not shrink would grow, perhaps past the broker's limit.
		var compressed []byte
		if compressed, err = protocol.Zlib.Compress(nil, d.Body); len(compressed) < len(d.Body) {
			send.SysFlag, send.Body = protocol.SysFlag(protocol.Zlib), compressed
		}
	}
	return send, err
}
