package consumer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	// lockLife is how long a broker keeps a lock.
	lockLife    = time.Minute
	lockRenewal = 20 * time.Second
	lockTrust   = 30 * time.Second
	// handOverMargin is what the old owner needs beyond its drain, to commit and unlock.
	handOverMargin = time.Second
)

// queueLock is an owner's hold on its queue at the broker. An ordered consumer
// must have it. For an unordered one it only keeps a new owner from reading the
// offset before the old one has committed.
type queueLock struct {
	needed bool
	lost   instance.Signal
	// trustedUntil counts from member.startedAt, on the monotonic clock.
	trustedUntil atomic.Duration

	// mu is held during each request, so that no renewal can follow the unlock.
	mu    instance.Turn
	renew bool
}

// lockName is the group under which queues are locked. Ordered consumers share
// it with Java's. Unordered ones must not use it: 5.x dead-letters the retries
// of a group that holds locks.
func (m *member) lockName() string {
	if m.settings.order != Unordered {
		return m.group
	}
	return "%HANDOVER%" + m.group
}

// requestLocks locks queues of one broker, and returns those that were granted.
// The owners' lock.mu are held. It is not cancelled when a queue is released,
// since an abandoned request could overtake the unlock.
func (m *member) requestLocks(owners ...*queueOwner) (granted map[rocketmq.Queue]bool, err error) {
	queues := make([]rocketmq.Queue, len(owners))
	for index, o := range owners {
		queues[index] = o.queue
	}
	asked := time.Since(m.startedAt)
	answer, err := m.instance.CallMaster(m.life, queues[0], protocol.LockRequest(protocol.ReqLock, m.lockName(), m.instance.ID, queues))
	if err != nil {
		return nil, fmt.Errorf("rocketmq: locking queues of %s for %s: %w", queues[0].Broker, m.group, err)
	}
	locked, err := protocol.Unmarshal[protocol.Locked](answer.Body)
	granted = make(map[rocketmq.Queue]bool, len(locked.Queues))
	for _, q := range locked.Queues {
		granted[rocketmq.Queue(q)] = true
	}
	for _, o := range owners {
		if granted[o.queue] {
			o.lock.trustedUntil.Store(asked + lockTrust)
		}
	}
	return granted, err
}

// acquireLock waits until the queue may be read, and returns false if it is released first.
func (o *queueOwner) acquireLock() bool {
	m := o.member
	ordered := m.settings.order != Unordered
	backoff := instance.Backoff{Min: 5 * time.Millisecond, Max: 200 * time.Millisecond}
	for since := time.Now(); o.lock.needed && o.owned.Err() == nil; instance.Sleep(o.owned, backoff.Next()) {
		o.lock.mu.Lock()
		// Read first: a member that leaves after refusing this request has also
		// unlocked, and going on without the lock would spoil the next hand-over.
		contested := o.contested.Load()
		granted, err := m.requestLocks(o)
		overdue := time.Since(since) > m.settings.drainTimeout+handOverMargin
		goOn := granted[o.queue] || !ordered && (refusesLocks(err) || overdue || !contested)
		o.lock.renew = goOn
		select {
		case <-o.lock.lost:
		default:
		}
		o.lock.mu.Unlock()
		if goOn {
			if err == nil && !granted[o.queue] {
				m.renewLocks.Raise()
			}
			break
		}
		if ordered && err == nil && overdue {
			err = fmt.Errorf("rocketmq: another member of %s still holds the lock on %s", m.group, o.queue)
		}
		if ordered {
			m.instance.ReportUnlessDone(o.owned, err)
		}
	}
	return o.owned.Err() == nil
}

// refusesLocks reports whether asking again is of no use.
func refusesLocks(err error) bool {
	return instance.IsFirmRefusal(err) || errors.Is(err, rocketmq.ErrNoBroker)
}

// holdsLock is false once an ordered queue's lock can no longer be relied on.
func (o *queueOwner) holdsLock() bool {
	if !o.lock.needed || o.member.settings.order == Unordered || time.Since(o.member.startedAt) < o.lock.trustedUntil.Load() {
		return true
	}
	o.lock.lost.Raise()
	return false
}

func (o *queueOwner) releaseLock(leaveToLapse bool) {
	m := o.member
	o.lock.mu.Lock()
	defer o.lock.mu.Unlock()
	o.lock.renew = false
	if !o.lock.needed || leaveToLapse {
		return
	}
	// The next owner waits for the lock, so a broker that is out of reach is
	// tried until the lock lapses, unless the application is waiting too.
	for backoff, since := instance.Reconnecting(), time.Now(); ; {
		err := m.unlock(m.instance.ID, []rocketmq.Queue{o.queue})
		if err != nil && m.settings.order != Unordered {
			m.instance.ReportUnlessDone(m.life, fmt.Errorf("rocketmq: unlocking a queue of %s for %s: %w", o.queue.Broker, m.group, err))
		}
		if err == nil || refusesLocks(err) || o.awaited.Load() || time.Since(since) > lockLife || !instance.Sleep(m.life, backoff.Next()) {
			return
		}
	}
}

// unlock frees those of one broker's queues that holder has locked.
func (m *member) unlock(holder string, queues []rocketmq.Queue) error {
	_, err := m.instance.CallMaster(m.life, queues[0], protocol.LockRequest(protocol.ReqUnlock, m.lockName(), holder, queues))
	return err
}

// freeLocksOfDeparted ends the wait for members that crashed. It is not done
// for ordered queues, whose holder may only have lost its connection.
func (m *member) freeLocksOfDeparted(route *protocol.Route, before, now []string) {
	if m.settings.order != Unordered {
		return
	}
	for _, id := range before {
		if slices.Contains(now, id) {
			continue
		}
		for _, queues := range byBroker(route.Readable, route.Host) {
			m.instance.Go(func() {
				if m.unlock(id, queues) == nil {
					m.renewLocks.Raise()
				}
			})
		}
	}
}

func byBroker[T any](items []T, broker func(T) string) [][]T {
	groups := make(map[string][]T)
	for _, item := range items {
		groups[broker(item)] = append(groups[broker(item)], item)
	}
	return slices.Collect(maps.Values(groups))
}

// errReadWithoutLock has a lock asked for again soon. Left free, it would let the
// next owner start before this one has committed.
var errReadWithoutLock = errors.New("an unordered queue is read while another member has its lock")

func (m *member) renewLocksLoop() {
	for pause := lockRenewal; m.renewLocks.Wait(m.life, pause); {
		owners := byBroker(m.ownersOf(""), func(o *queueOwner) string { return m.instance.BrokerOf(o.queue).Name })
		err := instance.Each(owners, func(_ int, owners []*queueOwner) error { return m.renewLocksAt(owners) })
		if pause = lockRenewal; err != nil && m.settings.order != Unordered {
			m.instance.ReportUnlessDone(m.life, err)
			pause = time.Second
		} else if errors.Is(err, errReadWithoutLock) {
			pause = time.Second
		}
	}
}

// renewLocksAt renews the locks at one broker.
func (m *member) renewLocksAt(owners []*queueOwner) error {
	var holders []*queueOwner
	for _, o := range owners {
		// An owner that is busy with its lock is taking it or giving it up.
		if !o.lock.mu.TryLock() {
			continue
		}
		if o.lock.renew {
			holders = append(holders, o)
			defer o.lock.mu.Unlock()
		} else {
			o.lock.mu.Unlock()
		}
	}
	if len(holders) == 0 {
		return nil
	}
	granted, err := m.requestLocks(holders...)
	lacking := false
	for _, o := range holders {
		if err == nil && !granted[o.queue] {
			o.lock.trustedUntil.Store(0)
			lacking = true
		}
		o.holdsLock()
	}
	if lacking && m.settings.order == Unordered {
		return errReadWithoutLock
	}
	return err
}
