package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	// ackLinger gathers acks. Each entry of a batch costs the broker a write.
	ackLinger = 5 * time.Millisecond
	// handleAge keeps a change out of the millisecond in which its lease began.
	// The broker would take the two leases for one, and acknowledge both.
	handleAge = 2 * time.Millisecond
	// maxBatchAck keeps a request quick and far below the frame limit.
	maxBatchAck = 2048
)

// leaseFate is what the broker must be told of a lease.
type leaseFate uint8

const (
	held      leaseFate = iota // renew it
	acked                      // finish the message
	failed                     // deliver it again after lease.delay
	givenBack                  // deliver it again at once: nobody has seen it
	ended                      // nothing more
)

// lease is a member's hold on one popped message. It is guarded by engine.mu.
type lease struct {
	keeper *leaseKeeper
	handle protocol.PopHandle
	// poppedAt and expires are by the local clock, and never later than the truth.
	poppedAt, expires time.Time
	fate              leaseFate
	delay             time.Duration
}

// decide fixes a lease's fate. Only the first decision counts.
func (l *lease) decide(fate leaseFate) {
	if k := l.keeper; l.fate == held {
		l.fate = fate
		k.held--
		k.decided++
		if k.untold++; k.untold == 1 || k.held == 0 {
			k.wake.Raise()
		}
		k.popper.wake.Raise()
	}
}

// leaseKeeper tells the broker about one queue's leases. It works in rounds, one
// at a time, so an ack always has the handle that the last renewal gave.
type leaseKeeper struct {
	popper *popper
	wake   instance.Signal
	// singleAcks is set once the broker has refused a batch.
	singleAcks bool

	// Guarded by engine.mu.
	leases  []*lease
	held    int // not yet decided
	untold  int // decided, but the broker does not know
	decided int // since the start
	// safeUntil is when the first held lease lapses.
	safeUntil time.Time
	closing   bool
}

// errand is one lease's part of a round, which runs without the lock.
type errand struct {
	lease
	of  *lease
	err error
}

// add starts to keep the leases of popped messages. engine.mu is held.
func (k *leaseKeeper) add(popped protocol.Popped, askedAt time.Time) []lease {
	leases := make([]lease, len(popped.Messages))
	expires := askedAt.Add(k.popper.settings.lease)
	for index := range leases {
		leases[index] = lease{keeper: k, handle: popped.Handle, poppedAt: askedAt, expires: expires}
		leases[index].handle.Offset = popped.Messages[index].Offset
		k.leases = append(k.leases, &leases[index])
	}
	if k.held == 0 || expires.Before(k.safeUntil) {
		k.safeUntil = expires
		k.wake.Raise()
	}
	k.held += len(leases)
	return leases
}

// decideAll gives one fate to every lease that has none. engine.mu is held.
func (k *leaseKeeper) decideAll(fate leaseFate) {
	for _, l := range k.leases {
		l.decide(fate)
	}
}

// run returns when ctx ends, or when the keeper is closing and has nothing left to tell.
func (k *leaseKeeper) run(ctx context.Context) (lastErr error) {
	p := k.popper
	backoff := instance.Reconnecting()
	for {
		errands, pause, done := k.plan()
		if done {
			return nil
		}
		if len(errands) == 0 {
			if !k.wake.Wait(ctx, pause) || !k.linger(ctx) {
				break
			}
			continue
		}
		k.tell(ctx, errands)
		if err := k.record(errands); err != nil && ctx.Err() == nil {
			lastErr = fmt.Errorf("rocketmq: keeping the leases of %s on %s: %w", p.member.group, p.queue, err)
			p.member.instance.Report(lastErr)
			instance.Sleep(ctx, backoff.Next())
		} else {
			backoff.Reset()
		}
		if !k.linger(ctx) {
			break
		}
	}
	return errors.Join(lastErr, context.Cause(ctx))
}

// linger waits for more acks, unless none can come.
func (k *leaseKeeper) linger(ctx context.Context) bool {
	e := k.popper.member.engine
	e.mu.Lock()
	moreToCome := k.held > 0
	e.mu.Unlock()
	if moreToCome {
		k.wake.Wait(ctx, ackLinger)
	}
	return ctx.Err() == nil
}

// plan returns what is due, or else the time until the next renewal.
func (k *leaseKeeper) plan() (errands []errand, pause time.Duration, done bool) {
	p := k.popper
	p.member.engine.mu.Lock()
	defer p.member.engine.unlock()
	now, half := time.Now(), p.settings.lease/2
	if k.held > 0 && k.safeUntil.Sub(now) <= half {
		p.review(now)
	}
	k.leases = slices.DeleteFunc(k.leases, func(l *lease) bool { return l.fate == ended })
	k.findSafeUntil(now)
	for _, l := range k.leases {
		if l.fate != held || l.expires.Sub(now) <= half {
			errands = append(errands, errand{lease: *l, of: l})
		}
	}
	if pause = k.safeUntil.Sub(now) - half; k.held == 0 {
		pause = time.Hour
	}
	return errands, pause, k.closing && len(k.leases) == 0
}

// tell makes a round's requests, and leaves the outcomes in the errands.
func (k *leaseKeeper) tell(ctx context.Context, errands []errand) {
	var batch, singles []*errand
	for index := range errands {
		if e := &errands[index]; e.fate == acked && !k.singleAcks && e.handle.FitsBatch() {
			batch = append(batch, e)
		} else {
			singles = append(singles, e)
		}
	}
	for part := range slices.Chunk(batch, maxBatchAck) {
		if !k.ackTogether(ctx, part) {
			singles = append(singles, part...)
		}
	}
	if len(singles) == 0 {
		return
	}
	instance.Sleep(ctx, handleAge)
	// A broker that does not answer one request is spared the rest of the round.
	round, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	_ = instance.Each(singles, func(_ int, e *errand) error {
		if e.err = context.Cause(round); e.err == nil {
			e.err = k.tellOne(ctx, e)
		}
		if e.err != nil && !instance.IsRefusal(e.err) {
			giveUp(e.err)
		}
		return nil
	})
}

// ackTogether returns false if the acks must be sent one by one.
func (k *leaseKeeper) ackTogether(ctx context.Context, errands []*errand) bool {
	p := k.popper
	handles := make([]protocol.PopHandle, len(errands))
	for index, e := range errands {
		handles[index] = e.handle
	}
	_, err := p.member.instance.CallMaster(ctx, p.queue, protocol.BatchAck(p.queue.Broker, handles))
	if errors.Is(err, rocketmq.ErrUnsupported) || errors.Is(err, rocketmq.ErrAccessDenied) {
		k.singleAcks = true
		return false
	}
	for _, e := range errands {
		e.err = err
	}
	return true
}

func (k *leaseKeeper) tellOne(ctx context.Context, e *errand) error {
	p, now := k.popper, time.Now()
	if e.fate == acked {
		_, err := p.member.instance.CallMaster(ctx, p.queue, e.handle.Ack())
		return err
	}
	if now.After(e.expires) {
		return nil // it is coming back already, and a change would make a second copy
	}
	if e.fate == held {
		e.delay = p.settings.lease
	}
	answer, err := p.member.instance.CallMaster(ctx, p.queue, e.handle.Change(e.delay, e.fate == failed))
	// A late answer proves nothing: the broker also confirms a lease that is no longer ours.
	if err != nil || e.fate != held || p.ordered() && time.Now().After(e.expires) {
		return err
	}
	handle, err := e.handle.Changed(answer)
	if err == nil {
		e.handle, e.expires = handle, now.Add(e.delay)
	}
	return err
}

// record applies a round's outcomes. It returns the first failure.
func (k *leaseKeeper) record(errands []errand) (first error) {
	p := k.popper
	p.member.engine.mu.Lock()
	defer p.member.engine.unlock()
	now := time.Now()
	for index := range errands {
		e, l := &errands[index], errands[index].of
		gone := instance.HasCode(e.err, rocketmq.CodeMessageNotFound) // deleted by the broker's retention
		if first == nil && !gone {
			first = e.err
		}
		if e.fate == held && e.err == nil {
			l.handle, l.expires = e.handle, e.expires
		} else if gone {
			k.end(l)
		}
		if e.fate != held && (e.err == nil || now.After(l.expires)) {
			k.end(l)
		}
	}
	k.findSafeUntil(now)
	p.wake.Raise()
	return first
}

func (k *leaseKeeper) findSafeUntil(now time.Time) {
	k.safeUntil = now.Add(k.popper.settings.lease)
	for _, l := range k.leases {
		if l.fate == held && l.expires.Before(k.safeUntil) {
			k.safeUntil = l.expires
		}
	}
}

// end forgets a lease. If the broker has not been told, it delivers the message again.
func (k *leaseKeeper) end(l *lease) {
	if l.decide(givenBack); l.fate != ended {
		l.fate = ended
		k.untold--
	}
}
