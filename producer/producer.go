// Package producer sends messages to RocketMQ.
//
//	p, err := producer.New(c)
//	res, err := p.Send(ctx, &rocketmq.Message{Topic: "orders", ShardingKey: id, Body: body})
//	err = p.Shutdown(ctx)
//
// Sends batch themselves, without lingering: a message leaves at once when
// little is in flight, and those that arrive meanwhile leave together. Messages
// that share a sharding key go to one queue in call order. The others spread
// over the topic's queues and avoid brokers that are slow, busy or down.
package producer

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Producer sends to any number of topics. It is safe for concurrent use, and
// the more goroutines share one, the larger its batches.
type Producer struct {
	settings
	instance   *instance.Instance
	membership *instance.Membership
	wireGroup  string

	life    context.Context
	endLife context.CancelFunc
	work    sync.WaitGroup // every goroutine but run, which waits for them
	stopped chan struct{}

	topicsByName  sync.Map                 // the application's name to *topic, read without mu
	watched       atomic.Pointer[[]string] // the topics whose routes and brokers matter
	brokerLost    instance.Signal
	callbacksDue  instance.Signal
	reportFailure func(Result, error)
	// waiters is not global, since a channel cannot leave its testing/synctest bubble.
	waiters sync.Pool

	// mu guards the rest, and every topic, lane, link, broker and queued batch.
	// Release it with unlock wherever a batch may have been launched.
	mu               sync.Mutex
	closing, aborted bool
	ids              *protocol.UniqueIDs
	topics           map[string]*topic // by the cluster's name
	brokers          map[brokerKey]*broker
	buffered         load          // accepted and not settled
	backlog          load          // settled and not called back
	room             chan struct{} // closed when either shrinks; nil if nobody waits
	gathering        gathering
	launched         batchList // to be transmitted once mu is released
	flying           map[*batch]struct{}
	settled          batchList // waiting for their callbacks
	batches          tracker   // what Flush waits for
	calls            tracker   // transactions, requests and replies, which Shutdown waits for too
	stats            Stats
	localWork        map[string]struct{}         // ids of the transactions that are being decided
	replies          map[string]chan pushedReply // by correlation id
}

// New returns a producer that is ready to send. It does not wait for the network.
func New(c *client.Client, options ...Option) (*Producer, error) {
	inst, err := instance.Of((*instance.Handle)(c))
	if err != nil {
		return nil, err
	}
	s, err := newSettings(options)
	if err != nil {
		return nil, err
	}
	p := &Producer{
		settings:     s,
		instance:     inst,
		wireGroup:    inst.Namespace.Wrap(s.group),
		stopped:      make(chan struct{}),
		brokerLost:   instance.NewSignal(),
		callbacksDue: instance.NewSignal(),
		ids:          protocol.NewUniqueIDs(instance.LocalIP(), os.Getpid(), time.Now()),
		topics:       make(map[string]*topic),
		brokers:      make(map[brokerKey]*broker),
		flying:       make(map[*batch]struct{}),
		localWork:    make(map[string]struct{}),
		replies:      make(map[string]chan pushedReply),
	}
	p.waiters.New = func() any { return &waiter{done: make(chan struct{}, 1)} }
	p.reportFailure = func(_ Result, err error) {
		if err != nil {
			inst.Report(fmt.Errorf("rocketmq: one-way send: %w", err))
		}
	}
	if err := protocol.CheckGroup(p.wireGroup); err != nil {
		return nil, err
	}
	var checked []string
	for _, name := range s.checkedTopics {
		wire, err := p.wireTopic(name)
		if err != nil {
			return nil, err
		}
		checked = append(checked, wire)
	}
	p.watched.Store(&checked)
	if p.membership, err = inst.Join(role{p}); err != nil {
		return nil, err
	}
	p.life, p.endLife = context.WithCancel(inst.Context())
	p.spawn(p.runCallbacks)
	p.spawn(p.watchLostBrokers)
	if len(checked) > 0 {
		p.spawn(func() { p.register(checked) })
	}
	inst.Go(p.run)
	return p, nil
}

// run owns the producer's other goroutines.
func (p *Producer) run() {
	<-p.life.Done()
	p.abort()
	p.membership.Leave()
	p.work.Wait()
	close(p.stopped)
}

// spawn starts a goroutine that run waits for. After New, mu is held and the
// producer is not aborted, or the caller is itself such a goroutine.
func (p *Producer) spawn(f func()) { p.work.Go(f) }

// Flush waits until every message that was accepted before the call has its
// outcome and its callback has returned. Failed sends are reported there, not
// here. A callback must not call Flush, since it would wait for itself.
func (p *Producer) Flush(ctx context.Context) error {
	if err := p.await(ctx, &p.batches); err != nil {
		return fmt.Errorf("rocketmq: flush: %w", err)
	}
	if p.instance.Context().Err() != nil {
		return rocketmq.ErrClosed
	}
	return nil
}

// Shutdown refuses new sends, waits for transactions and requests under way,
// flushes, and leaves the brokers. If ctx ends first, what is left fails with
// [rocketmq.ErrClosed] and Shutdown returns the context's error. It may be
// called again, but like [Producer.Flush] not from a callback.
func (p *Producer) Shutdown(ctx context.Context) error {
	p.mu.Lock()
	p.closing = true
	p.announceRoom()
	p.mu.Unlock()

	err := p.await(ctx, &p.calls)
	if err == nil {
		err = p.Flush(ctx)
	}
	p.endLife()
	if err != nil {
		p.abort()
		return fmt.Errorf("rocketmq: shutdown: %w", err)
	}
	// Nothing can be lost any more, so running out of time is no error.
	select {
	case <-p.stopped:
	case <-ctx.Done():
	}
	return nil
}

// abort fails every message that has no outcome yet.
func (p *Producer) abort() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.aborted {
		return
	}
	p.closing, p.aborted = true, true
	for b := range p.flying {
		b.doubts++
		p.settle(b, b.failure(rocketmq.ErrClosed))
	}
	clear(p.flying)
	for _, t := range p.topics {
		for l := range t.allLanes() {
			p.failWaiting(l, rocketmq.ErrClosed)
		}
	}
	p.announceRoom()
	p.callbacksDue.Raise()
}

// closed reports whether new work is refused. mu is held.
func (p *Producer) closed() bool { return p.closing || p.life.Err() != nil }

// beginCall counts a call that Shutdown waits for, until end is called.
func (p *Producer) beginCall() (end func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed() {
		return nil, rocketmq.ErrClosed
	}
	return p.track(&p.calls), nil
}

// track opens an item that the returned function closes. mu is held now, and not then.
func (p *Producer) track(t *tracker) (end func()) {
	serial := t.open()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		t.close(serial)
	}
}

// await waits for the items that are open now.
func (p *Producer) await(ctx context.Context, t *tracker) error {
	p.mu.Lock()
	wait := t.wait()
	p.mu.Unlock()
	if wait == nil {
		return nil
	}
	select {
	case <-wait.done:
		return nil
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		t.forget(wait)
		return ctx.Err()
	}
}
