package instance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// ErrGroupInUse means that the instance already has a consumer of that group.
var ErrGroupInUse = errors.New("rocketmq: this client already has a consumer of the group")

// Role is a producer or a consumer, as the instance sees it. All names are the
// cluster's, with their namespace.
type Role interface {
	Group() string
	// Topics lists the topics whose routes are kept fresh and whose brokers get heartbeats.
	Topics() []string
	// Describe adds the role to a heartbeat.
	Describe(heartbeat *protocol.Heartbeat)
	// Serve answers a broker's request, or returns nil if it is not for this
	// role. It runs on a goroutine of its own.
	Serve(ctx context.Context, conn *remoting.Conn, request *remoting.Command) *remoting.Command
}

// RouteWatcher is a [Role] that is told when any topic's route has changed.
type RouteWatcher interface {
	// RouteChanged must neither block nor fetch a route.
	RouteChanged(topic string)
}

// Membership keeps one role registered with the brokers of its topics.
type Membership struct {
	instance *Instance
	role     Role
	// consumer and rebalancer are nil for a producer.
	consumer   Consumer
	rebalancer *RebalanceService

	life    context.Context
	endLife context.CancelFunc
	// revision counts the changes to what the role's heartbeat says.
	revision atomic.Uint64

	mu      sync.Mutex
	beaters map[string]*beater // by address
	work    sync.WaitGroup
}

// Join registers a role with the instance. Heartbeats go to each broker of its
// topics as their routes become known.
func (i *Instance) Join(role Role) (*Membership, error) {
	m := &Membership{instance: i, role: role, beaters: make(map[string]*beater)}
	if m.consumer, _ = role.(Consumer); m.consumer != nil {
		m.rebalancer = &RebalanceService{wake: NewSignal()}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.life.Err() != nil {
		return nil, rocketmq.ErrClosed
	}
	for _, other := range i.memberships {
		if m.consumer != nil && other.consumer != nil && other.role.Group() == role.Group() {
			return nil, ErrGroupInUse
		}
	}
	m.life, m.endLife = context.WithCancel(i.life)
	i.memberships = append(slices.Clip(i.memberships), m)
	return m, nil
}

// roles returns a list that is never changed in place.
func (i *Instance) roles() []*Membership {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.memberships
}

// Changed says that the role's topics or heartbeat have changed. The brokers
// are told in the background.
func (m *Membership) Changed() {
	m.revision.Inc()
	for _, b := range m.followRoutes() {
		b.wake.Raise()
	}
}

// Announce is like [Membership.Changed], but waits until every broker has been
// tried. It returns the brokers' refusals. One that does not answer is tried
// again in the background, so that one dead broker stops nobody from starting.
func (m *Membership) Announce(ctx context.Context) error {
	m.revision.Inc()
	refusals := Each(m.followRoutes(), func(_ int, b *beater) error {
		_, err := b.beat(ctx)
		if err != nil {
			b.wake.Raise()
		}
		if IsFirmRefusal(err) {
			return err
		}
		return nil
	})
	return errors.Join(refusals, ctx.Err())
}

func (m *Membership) routeChanged(topic string) {
	if watcher, ok := m.role.(RouteWatcher); ok {
		watcher.RouteChanged(topic)
	}
	if slices.Contains(m.role.Topics(), topic) {
		m.followRoutes()
		m.Rebalance()
	}
}

// followRoutes gives each broker of the role's topics a beater, and returns them.
func (m *Membership) followRoutes() []*beater {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return nil
	}
	wanted := make(map[string]bool)
	for _, topic := range m.role.Topics() {
		route := m.instance.CachedRoute(topic)
		if route == nil {
			continue
		}
		for _, broker := range route.Brokers {
			for id, addr := range broker.Addrs {
				if id == protocol.MasterID || m.consumer != nil {
					wanted[addr] = true
				}
			}
		}
	}
	for addr, b := range m.beaters {
		if !wanted[addr] {
			b.unwanted.Store(true)
		}
	}
	for addr := range wanted {
		if m.beaters[addr] == nil {
			b := newBeater(m, addr)
			m.beaters[addr] = b
			m.goLocked(b.run)
		}
		m.beaters[addr].unwanted.Store(false)
	}
	return slices.Collect(maps.Values(m.beaters))
}

// retire forgets a beater whose broker has left the routes, and reports whether it did.
func (m *Membership) retire(b *beater) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b.unwanted.Load() {
		delete(m.beaters, b.addr)
	}
	return b.unwanted.Load()
}

// goLocked starts a goroutine that Leave waits for. m.mu is held.
func (m *Membership) goLocked(f func()) {
	m.work.Add(1)
	m.instance.Go(func() {
		defer m.work.Done()
		f()
	})
}

// Leave stops the role's background work and unregisters it, within the request
// timeout. A broker that does not hear of it forgets the role after two minutes.
func (m *Membership) Leave() {
	i := m.instance
	m.mu.Lock()
	m.endLife()
	m.mu.Unlock()
	m.work.Wait()

	sharedGroup := slices.ContainsFunc(i.roles(), func(other *Membership) bool {
		return other != m && other.consumer == nil && other.role.Group() == m.role.Group() && other.life.Err() == nil
	})
	if m.consumer != nil {
		m.unregister(protocol.UnregisterRequest(i.ID, "", m.role.Group()))
	} else if !sharedGroup {
		m.unregister(protocol.UnregisterRequest(i.ID, m.role.Group(), ""))
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	i.memberships = slices.DeleteFunc(slices.Clone(i.memberships), func(other *Membership) bool { return other == m })
}

func (m *Membership) unregister(request *remoting.Command) {
	m.mu.Lock()
	beaters := slices.Collect(maps.Values(m.beaters))
	m.mu.Unlock()
	m.instance.Report(Each(beaters, func(_ int, b *beater) error { return b.unregister(request) }))
}
