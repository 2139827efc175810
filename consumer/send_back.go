package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	err := s.sendBack(ctx, f)
	if err != nil && ctx.Err() == nil {
		if fallbackErr := s.sendCopy(ctx, f); fallbackErr != nil {
			return fmt.Errorf("rocketmq: storing a failed message of %s: %w; and as a copy: %w", f.delivery.Queue, err, fallbackErr)
		}
		return nil
	}
	return err
}

// errNoSendBack is for a static topic's record, which may be on a broker that
// the queue has left, and for a POP retry, whose copy would name the wrong topic.
var errNoSendBack = errors.New("the broker cannot copy this record")

// sendBack has the broker copy its own record.
func (s *sendBackService) sendBack(ctx context.Context, f failure) error {
	m, d := s.member, f.delivery
	ns, q := m.instance.Namespace, m.clusterQueue(d.chunk.queue.queue)
	if leases := d.chunk.leases; protocol.IsLogical(q) || leases != nil && leases[d.slot].handle.IsRetry() {
		return errNoSendBack
	}
	route := m.instance.CachedRoute(protocol.RetryTopic(m.group))
	if route == nil || len(route.Broker(q.Broker).Addrs) == 0 {
		defer m.expectRetryTopic()
	} else if !slices.ContainsFunc(route.Readable, func(retry rocketmq.Queue) bool { return retry.Broker == q.Broker }) {
		// The broker would report success and store nothing.
		return fmt.Errorf("group %s has no retry queue on %s", m.group, q.Broker)
	}
	request := protocol.SendBack{
		Group: m.group, Broker: q.Broker, Topic: ns.Wrap(d.Topic), ID: d.ID, LogOffset: d.LogOffset,
		DelayLevel: delayLevel(f.verdict, d.Retries), MaxRetries: m.settings.maxRetries,
	}
	if f.deadLetter {
		request.DelayLevel = -1
	}
	_, err := m.instance.CallMaster(ctx, q, request.Command())
	return err
}

// sendCopy is the fallback: an ordinary send to the retry topic, on any broker.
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
		if _, err = m.instance.CallMaster(ctx, q, send.Command()); err == nil {
			break
		}
	}
	return err
}

// retryCopy returns a send that has the effect of a send-back. Its queue is not set.
func (m *member) retryCopy(f failure) (*protocol.Send, error) {
	d := f.delivery
	// Both versions dead-letter above MaxRetries, and neither does below it.
	send := &protocol.Send{
		Group:  m.group, // 4.9's ACL wants the right to subscribe as the sender's group
		BornAt: d.BornAt, Flag: d.Flag, Body: d.Body,
		Retries: d.Retries + 1, MaxRetries: d.Retries + 2,
	}
	properties := d.Properties.Map()
	for _, name := range []string{
		protocol.PropTransaction, protocol.PropDelayLevel, protocol.PropTimerDelaySec, protocol.PropTimerDelayMs,
		protocol.PropTimerDeliverMs, "TIMER_OUT_MS", protocol.PropRealTopic, protocol.PropRealQueueID, protocol.PropPopHandle,
	} {
		delete(properties, name)
	}
	properties[protocol.PropRetryTopic] = m.instance.Namespace.Wrap(d.Topic)
	properties[protocol.PropUniqueKey] = d.ID
	if properties[protocol.PropOriginID] == "" {
		properties[protocol.PropOriginID] = d.ID
	}
	if f.deadLetter {
		send.MaxRetries = d.Retries
	} else {
		properties[protocol.PropDelayLevel] = strconv.Itoa(delayLevel(f.verdict, d.Retries))
	}
	for name, value := range properties {
		send.Properties = protocol.AppendProperty(send.Properties, name, value)
	}

	var err error
	if broken, ok := errors.AsType[*undecodable](f.cause); ok {
		send.SysFlag = protocol.SysFlag(broken.codec)
	} else if len(d.Body) >= compressFrom {
		send.SysFlag = protocol.SysFlag(protocol.Zlib)
		send.Body, err = protocol.Zlib.Compress(nil, d.Body)
	}
	return send, err
}
