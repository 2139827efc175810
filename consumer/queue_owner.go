package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// revokingGrace is how long the Revoking hook waits for running handlers, so
// that a flush in the hook finds all that a manual handler was given.
const revokingGrace = 200 * time.Millisecond

// queueOwner is the goroutine that sees one queue through its time with this
// member: lock, load the offset, pull and commit, drain, commit, unlock.
type queueOwner struct {
	member       *member
	queue        rocketmq.Queue
	subscription *subscription
	puller       *instance.Puller
	pulled       protocol.Subscription // the filter that its pulls carry
	lock         queueLock
	commits

	// owned ends when the queue is released, filling when its drain must start no
	// more deliveries, and patience when the drain must end.
	owned, filling, patience            context.Context
	disown, endOfFilling, endOfPatience context.CancelFunc
	awaited                             atomic.Bool // somebody waits for err
	contested                           atomic.Bool
	absentSince                         time.Time // guarded by member.mu

	moves   chan move
	current atomic.Pointer[processQueue]

	done chan struct{}
	err  error

	mu         sync.Mutex
	stopTimers []func() bool
}

// move restarts the queue at another offset.
type move struct {
	offset int64
	// commit is false for a seek, which is committed like any other progress.
	commit bool
	done   chan struct{}
}

func (m *member) newQueueOwner(q rocketmq.Queue, s *subscription, contested bool) *queueOwner {
	o := &queueOwner{
		member: m, queue: q, subscription: s,
		pulled:  s.Subscription,
		lock:    queueLock{needed: s.assigned == nil && !m.settings.broadcast && !m.pops(q.Topic), lost: instance.NewSignal(), mu: instance.NewTurn()},
		commits: commits{commitNow: instance.NewSignal(), commitSoon: instance.NewSignal(), committing: instance.NewTurn()},
		moves:   make(chan move), done: make(chan struct{}),
	}
	o.contested.Store(contested)
	o.puller = m.instance.Pulls.NewPuller(m.group, q, &o.pulled)
	o.owned, o.disown = context.WithCancel(m.life)
	o.patience, o.endOfPatience = context.WithCancel(m.life)
	o.filling, o.endOfFilling = context.WithCancel(o.patience)
	return o
}

// release has the queue given up within the drain timeout.
func (o *queueOwner) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.owned.Err() == nil {
		o.stopTimers = append(o.stopTimers, time.AfterFunc(o.member.settings.drainTimeout, o.endOfPatience).Stop)
		o.limitFilling(o.member.settings.drainTimeout)
	}
	o.disown()
}

// releaseWithin has the queue given up by the time drain ends, for a caller who reads o.err.
func (o *queueOwner) releaseWithin(drain context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.awaited.Store(true)
	o.stopTimers = append(o.stopTimers, context.AfterFunc(drain, o.endOfPatience))
	if deadline, ok := drain.Deadline(); ok {
		o.limitFilling(time.Until(deadline))
	}
	o.disown()
}

// limitFilling leaves the last quarter of a drain to the deliveries that are open
// by then. One that is open at the end would cost an ordered queue its lock's life.
// o.mu is held.
func (o *queueOwner) limitFilling(drain time.Duration) {
	o.stopTimers = append(o.stopTimers, time.AfterFunc(drain-drain/4, o.endOfFilling).Stop)
}

func (o *queueOwner) run() {
	m := o.member
	if m.pops(o.queue.Topic) {
		o.err = o.pop()
	}
	handedOver := false
	for o.acquireLock() {
		offset, ok := o.startingOffset()
		if !ok {
			break
		}
		pq, lost := o.consume(o.tellAssigned(offset))
		if !lost {
			o.err, handedOver = o.handOver(pq), true
			break
		}
		m.instance.Report(fmt.Errorf("%w: group %s has lost its lock on %s", ErrRevoked, m.group, o.queue))
		m.callHook(o.patience, m.settings.hooks.Lost, o.queue)
	}
	if o.lock.needed && !handedOver && m.engine.hasStraggler(m.appQueue(o.queue)) {
		o.err = fmt.Errorf("%w: a handler of %s has not returned", ErrNotDrained, o.queue)
	}
	if !o.awaited.Load() {
		m.instance.Report(o.err)
	}
	// An ordered handler may still be running, so its lock is left to lapse.
	o.releaseLock(errors.Is(o.err, ErrNotDrained) && m.settings.order != Unordered)

	o.mu.Lock()
	for _, stop := range o.stopTimers {
		stop()
	}
	o.mu.Unlock()
	o.endOfPatience()
	m.mu.Lock()
	delete(m.owners, o.queue)
	m.mu.Unlock()
	close(o.done)
	m.membership.Rebalance()
}

// startingOffset asks until it knows. An error never counts as "no offset".
func (o *queueOwner) startingOffset() (int64, bool) {
	m := o.member
	for backoff := instance.Reconnecting(); ; {
		offset, found, err := m.loadOffset(o.owned, o.queue)
		if err == nil && !found {
			offset, err = m.instance.MinOffset(o.owned, o.queue)
		}
		if err == nil {
			err = m.fitFilter(o.owned, &o.pulled, o.queue)
		}
		if err == nil {
			// 4.9 also answers 0 when it has no offset.
			o.resetCommits(offset, found && offset > 0)
			return offset, true
		}
		m.instance.ReportUnlessDone(o.owned, fmt.Errorf("rocketmq: starting to read %s from %s for %s: %w", o.queue.Topic, o.queue.Broker, m.group, err))
		if !instance.Sleep(o.owned, backoff.Next()) {
			return 0, false
		}
	}
}

// tellAssigned calls the Assigned hook, which may seek, and returns where to start.
func (o *queueOwner) tellAssigned(offset int64) int64 {
	m := o.member
	if m.settings.hooks.Assigned == nil {
		return offset
	}
	told := make(chan struct{})
	m.instance.Go(func() {
		defer close(told)
		m.callHook(o.owned, m.settings.hooks.Assigned, o.queue)
	})
	for {
		select {
		case <-told:
			return offset
		case next := <-o.moves:
			offset = next.offset
			o.resetCommits(offset, false)
			close(next.done)
		}
	}
}

// consume pulls and commits until the queue is released or its lock is lost.
func (o *queueOwner) consume(offset int64) (pq *processQueue, lost bool) {
	m := o.member
	for next := (move{offset: offset}); ; {
		pq = m.engine.newProcessQueue(m.life, o, m.appQueue(o.queue), next.offset)
		o.current.Store(pq)
		if next.commit {
			m.instance.Report(o.commit(m.life, true))
		}
		if next.done != nil {
			close(next.done)
		}
		var moved bool
		if next, moved, lost = o.pull(pq, next.offset); !moved && !lost {
			return pq, false
		}
		o.stopCommitting()
		pq.revoke(nil)
		if lost {
			return nil, true
		}
		o.recommit.Store(true)
	}
}

// pull feeds one process queue, and returns why that ended.
func (o *queueOwner) pull(pq *processQueue, offset int64) (next move, moved, lost bool) {
	m := o.member
	ctx, stop := context.WithCancel(o.owned)
	var byBroker move
	pulled := make(chan struct{})
	m.instance.Go(func() {
		defer close(pulled)
		byBroker.offset, byBroker.commit = o.puller.Run(ctx, offset, o.newIntake(pq))
	})
	defer func() {
		stop()
		if <-pulled; byBroker.commit && !moved && !lost {
			next, moved = byBroker, true
		}
	}()

	var soon <-chan time.Time
	for {
		select {
		case <-pulled:
			return next, false, false
		case next = <-o.moves:
			return next, true, false
		case <-o.lock.lost:
			return next, false, true
		case <-o.commitSoon:
			if soon == nil {
				soon = time.After(o.commitDelay())
			}
		case <-soon:
			soon = nil
			o.commitInBackground()
		case <-o.commitNow:
			o.commitInBackground()
		}
	}
}

func (o *queueOwner) newIntake(pq *processQueue) *intake {
	m := o.member
	return &intake{queue: pq, filter: &o.subscription.filter, decoder: protocol.RecordDecoder{Namespace: m.instance.Namespace, Inflater: &m.engine.inflater}}
}

// handOver drains the queue and makes its last commit.
func (o *queueOwner) handOver(pq *processQueue) error {
	m := o.member
	if closed := context.Cause(m.life); closed != nil {
		o.stopCommitting()
		pq.revoke(closed)
		return closed
	}
	notDrained := o.drain(pq)
	return errors.Join(notDrained, o.lastCommit(pq))
}

// drain waits for the queue's open deliveries, and then revokes it.
func (o *queueOwner) drain(pq *processQueue) (notDrained error) {
	m := o.member
	pq.stopDelivering()
	if hook := m.settings.hooks.Revoking; hook != nil {
		grace, cancel := context.WithTimeout(o.patience, revokingGrace)
		pq.await(grace, pq.handedOut)
		cancel()
		m.callHook(o.patience, hook, o.queue)
	}
	// A pull consumer's application is not going to poll again after it has asked for the end.
	willFinish := m.settings.kind != pullKind || !o.awaited.Load()
	if willFinish && !pq.await(o.filling, pq.drained) {
		m.engine.change(pq.dropAll)
		pq.await(o.patience, pq.drained)
	}
	if _, stillOpen := pq.revoke(context.Cause(m.life)); stillOpen > 0 && willFinish {
		notDrained = fmt.Errorf("%w, %d of them, when %s was given up: %w", ErrNotDrained, stillOpen, o.queue, context.DeadlineExceeded)
	}
	return notDrained
}

// moveTo restarts the queue at an offset, and returns when its earlier deliveries are revoked.
func (o *queueOwner) moveTo(ctx context.Context, offset int64, commit bool) error {
	request := move{offset: offset, commit: commit, done: make(chan struct{})}
	select {
	case o.moves <- request:
	case <-o.owned.Done():
		return fmt.Errorf("%w: %s", ErrNotOwned, o.queue)
	case <-ctx.Done():
		return ctx.Err()
	}
	<-request.done
	return nil
}

func (o *queueOwner) hasRoom() { o.puller.Wake() }
func (o *queueOwner) ranDry()  { o.commitSoon.Raise() }

func (o *queueOwner) store(d *Delivery, v verdict) { o.member.sendBacks.enqueue(failure{d, v}) }
