package consumer

import (
	"slices"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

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
