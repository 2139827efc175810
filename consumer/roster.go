package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// reminderPause spaces the heartbeats that a rebalance asks for. While the members'
// subscriptions differ, brokers answer each heartbeat with a call for a rebalance.
const reminderPause = 500 * time.Millisecond

// reconnectGrace is how long the other members have to follow this one back to a broker.
const reconnectGrace = time.Second

// rosterSource follows the connections that lists of members come on. A
// broker lists only who is connected, so the first member back after an outage
// sees itself alone. If it believed that, it would take the others' queues at
// every broker, and repeat all that they have not committed.
type rosterSource struct {
	mu        sync.Mutex
	conns     map[string]*remoting.Conn // the latest, by address: topics may ask different brokers
	changedAt time.Time
}

func (r *rosterSource) cameOn(conn *remoting.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conns[conn.Addr()] == conn {
		return
	}
	for _, earlier := range r.conns {
		if !earlier.Alive() {
			r.changedAt = time.Now()
		}
	}
	if r.conns == nil {
		r.conns = make(map[string]*remoting.Conn)
	}
	r.conns[conn.Addr()] = conn
}

// justReconnected reports whether a list from that time may lack members that are alive.
func (r *rosterSource) justReconnected(at time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return at.Sub(r.changedAt) < reconnectGrace
}

// withMissing returns members and those of before that it lacks, in order.
func withMissing(members, before []string) []string {
	missing := slices.DeleteFunc(slices.Clone(before), func(id string) bool { return slices.Contains(members, id) })
	return slices.SortedFunc(slices.Values(slices.Concat(members, missing)), protocol.JavaCompare)
}

var errUnlisted = errors.New("does not list this member")

// fetchMembers asks the first broker of a route that answers, so that all
// members work from the same list.
func (m *member) fetchMembers(ctx context.Context, route *protocol.Route, known map[string][]string) (members []string, err error) {
	err = rocketmq.ErrNoBroker
	for _, broker := range route.Brokers {
		addr := broker.Addr(protocol.MasterID)
		if members, asked := known[addr]; asked {
			if members == nil {
				continue
			}
			return members, nil
		}
		known[addr] = nil
		answer, callErr := m.instance.Call(ctx, addr, protocol.MembersRequest(m.group))
		if err = callErr; err == nil {
			members, err = protocol.ParseMembers(answer.Body)
		}
		if err == nil && slices.Contains(members, m.instance.ID) {
			known[addr] = members
			if conn, err := m.instance.Remoting.Conn(ctx, addr); err == nil {
				m.roster.cameOn(conn)
			}
			return members, nil
		}
		if answer != nil {
			// The broker has forgotten this member, or has yet to hear of it.
			if time.Since(m.remindedAt.Load()) >= reminderPause {
				m.remindedAt.Store(time.Now())
				m.membership.Changed()
			}
			err = errors.Join(fmt.Errorf("%s %w", broker.Name, errUnlisted), err)
		}
	}
	return nil, err
}
