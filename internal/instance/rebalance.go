package instance

import (
	"context"
	"time"
)

// Consumer is a role that shares queues with the other members of its group.
type Consumer interface {
	Role
	// Rebalance works out the consumer's share. It returns false to be called
	// again soon.
	Rebalance(ctx context.Context) (settled bool)
	// PersistOffsets asks for the offsets to be committed. It must not block.
	PersistOffsets()
	// Reconnected says that a broker may have forgotten the consumer's locks.
	// It must not block.
	Reconnected()
}

// RebalanceService runs one consumer's rebalances, one at a time: on a timer,
// and at once when the members or a route change.
type RebalanceService struct{ wake Signal }

// StartConsuming starts a consumer's rebalances and its timer for commits.
func (m *Membership) StartConsuming() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return
	}
	m.goLocked(func() { m.rebalancer.run(m.life, m.consumer, m.instance.RebalanceInterval) })
	m.goLocked(func() {
		for Sleep(m.life, m.instance.PersistInterval) {
			m.consumer.PersistOffsets()
		}
	})
}

// Rebalance asks for a consumer's rebalance, without waiting for it.
func (m *Membership) Rebalance() {
	if m.rebalancer != nil {
		m.rebalancer.wake.Raise()
	}
}

func (s *RebalanceService) run(ctx context.Context, consumer Consumer, interval time.Duration) {
	backoff := Backoff{Min: min(25*time.Millisecond, interval), Max: min(time.Second, interval)}
	for pause := time.Duration(0); s.wake.Wait(ctx, pause); {
		if consumer.Rebalance(ctx) {
			backoff.Reset()
			pause = interval
		} else {
			pause = backoff.Next()
		}
	}
}
