package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// refusedHeartbeatPause spares a broker that is up and says no.
const refusedHeartbeatPause = 2 * time.Second

// beater keeps one role registered at one broker. Each broker has its own, so
// that a frozen one delays no other.
type beater struct {
	membership *Membership
	addr       string
	wake       Signal
	// unwanted is set while the broker is in none of the role's routes. The
	// role stays registered there for as long as that works.
	unwanted atomic.Bool

	turn Turn // held during a request, and guards the rest
	// conn carried the last heartbeat. Membership belongs to a connection.
	conn     *remoting.Conn
	revision uint64
	due      time.Time
}

func newBeater(m *Membership, addr string) *beater {
	return &beater{membership: m, addr: addr, wake: NewSignal(), turn: NewTurn()}
}

func (b *beater) run() {
	m := b.membership
	backoff := Reconnecting()
	for m.life.Err() == nil {
		conn, err := b.beat(m.life)
		if err != nil {
			if m.retire(b) {
				return
			}
			m.instance.ReportUnlessDone(m.life, err)
			for _, topic := range m.role.Topics() {
				m.instance.RouteIsStale(topic)
			}
			pause := backoff.Next()
			if errors.Is(err, rocketmq.ErrAccessDenied) {
				pause = refusedHeartbeatPause
			}
			Sleep(m.life, pause)
			continue
		}
		backoff.Reset()
		select {
		case <-time.After(m.instance.HeartbeatInterval):
		case <-b.wake:
		case <-conn.Done():
			Sleep(m.life, backoff.Min) // in case the server hangs up on every connection
		case <-m.life.Done():
		}
	}
}

// beat sends a heartbeat, unless the broker's knowledge is current.
func (b *beater) beat(ctx context.Context) (*remoting.Conn, error) {
	m := b.membership
	if err := b.turn.LockWithin(ctx); err != nil {
		return nil, err
	}
	defer b.turn.Unlock()
	revision := m.revision.Load()
	if b.conn != nil && b.conn.Alive() && b.revision == revision && time.Now().Before(b.due) {
		return b.conn, nil
	}
	conn, err := m.instance.Remoting.Conn(ctx, b.addr)
	if err = errors.Join(err, m.life.Err()); err != nil {
		return nil, fmt.Errorf("rocketmq: heartbeat: %w", err)
	}
	heartbeat := protocol.Heartbeat{ClientID: m.instance.ID}
	m.role.Describe(&heartbeat)
	fresh := conn != b.conn || b.due.IsZero()
	b.conn, b.due = conn, time.Time{}
	if err := b.call(heartbeat.Command()); err != nil {
		return nil, fmt.Errorf("rocketmq: heartbeat of %s: %w", m.role.Group(), err)
	}
	b.revision, b.due = revision, time.Now().Add(m.instance.HeartbeatInterval/2)
	if fresh && m.consumer != nil {
		m.consumer.Reconnected()
		m.Rebalance()
	}
	return conn, nil
}

// call is not cancelled with the role: an abandoned heartbeat could be carried
// out after the role has unregistered, and leave a member that owns queues but
// reads none.
func (b *beater) call(request *remoting.Command) error {
	i := b.membership.instance
	ctx, cancel := context.WithTimeout(i.life, i.RequestTimeout)
	defer cancel()
	answer, err := b.conn.Invoke(ctx, request)
	if err != nil {
		return err
	}
	return answer.Err(b.addr)
}

func (b *beater) unregister(request *remoting.Command) error {
	b.turn.Lock()
	defer b.turn.Unlock()
	if b.conn == nil || !b.conn.Alive() {
		return nil
	}
	// Whoever may not unregister was not allowed to register either.
	if err := b.call(request); err != nil && !errors.Is(err, rocketmq.ErrAccessDenied) {
		return fmt.Errorf("rocketmq: leaving %s: %w", b.membership.role.Group(), err)
	}
	return nil
}
