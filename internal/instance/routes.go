package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	// urgentRefresh is the pace for a route that is stale or has lost a broker.
	urgentRefresh = 300 * time.Millisecond
	// outageWatch is how long a lost broker is expected back.
	outageWatch = 10 * time.Minute
	// idleRefreshes is how many regular refreshes an unused route is kept for.
	idleRefreshes = 10
)

type routeTable struct {
	mu      sync.RWMutex
	topics  map[string]*topicRoute
	brokers map[string]protocol.BrokerData // as last seen in any route
	wake    Signal
}

type topicRoute struct {
	route atomic.Pointer[protocol.Route]
	used  atomic.Bool
	stale atomic.Bool

	fetching  Turn // held during a fetch, so answers apply in order
	fetches   atomic.Uint64
	lastError error // of the latest fetch; guarded by fetching

	// Guarded by routeTable.mu.
	fetchedAt  time.Time
	lastUsed   time.Time
	fullSize   int // addresses in the route before its outage
	watchUntil time.Time
}

func (t *routeTable) init() {
	t.topics = make(map[string]*topicRoute)
	t.brokers = make(map[string]protocol.BrokerData)
	t.wake = NewSignal()
}

func (t *routeTable) find(topic string) *topicRoute {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.topics[topic]
}

func (t *routeTable) findOrAdd(topic string) *topicRoute {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.topics[topic] == nil {
		now := time.Now()
		t.topics[topic] = &topicRoute{fetching: NewTurn(), fetchedAt: now, lastUsed: now}
	}
	return t.topics[topic]
}

// CachedRoute returns the topic's last known route, or nil. The pointer changes
// only when the route does. Asking keeps the route fresh.
func (i *Instance) CachedRoute(topic string) *protocol.Route {
	entry := i.routes.find(topic)
	if entry == nil {
		return nil
	}
	if !entry.used.Load() {
		entry.used.Store(true)
	}
	return entry.route.Load()
}

// Route returns the topic's route, and fetches it if none is known.
func (i *Instance) Route(ctx context.Context, topic string) (*protocol.Route, error) {
	if route := i.CachedRoute(topic); route != nil {
		return route, nil
	}
	return i.RefreshRoute(ctx, topic)
}

// RefreshRoute returns a route that was fetched after the call began.
// Concurrent callers share fetches. After a failure the known route stays.
func (i *Instance) RefreshRoute(ctx context.Context, topic string) (*protocol.Route, error) {
	entry := i.routes.findOrAdd(topic)
	before := entry.fetches.Load()
	if err := entry.fetching.LockWithin(ctx); err != nil {
		return nil, fmt.Errorf("rocketmq: route of %s: %w", topic, err)
	}
	defer entry.fetching.Unlock()
	// Another caller's deadline says nothing about the topic.
	if entry.fetches.Load() == before || entry.lastError != nil && !IsRefusal(entry.lastError) {
		entry.fetches.Inc()
		entry.lastError = i.fetchRoute(ctx, topic, entry)
	}
	if entry.lastError != nil {
		return nil, fmt.Errorf("rocketmq: route of %s: %w", topic, entry.lastError)
	}
	return entry.route.Load(), nil
}

func (i *Instance) fetchRoute(ctx context.Context, topic string, entry *topicRoute) error {
	entry.stale.Store(false)
	var route *protocol.Route
	answer, err := i.CallNameServer(ctx, protocol.RouteRequest(topic))
	if err == nil {
		i.proxied.Store(protocol.FromProxy(answer))
		route, err = protocol.ParseRoute(topic, answer.Body)
	}
	if i.routes.store(entry, route, errors.Is(err, rocketmq.ErrTopicNotFound)) {
		i.Log.WithField("topic", topic).Debug("route changed")
		i.routes.wake.Raise()
		for _, m := range i.roles() {
			m.routeChanged(topic)
		}
	}
	return err
}

// store records a fetch, whose route is nil if it failed, and reports a change.
func (t *routeTable) store(entry *topicRoute, route *protocol.Route, gone bool) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry.fetchedAt = time.Now()
	if route == nil && !gone {
		return false
	}
	size := 0
	if route != nil {
		for _, broker := range route.Brokers {
			t.brokers[broker.Name] = broker
			size += len(broker.Addrs)
		}
	}
	switch {
	case size >= entry.fullSize, !entry.watchUntil.IsZero() && entry.fetchedAt.After(entry.watchUntil):
		entry.fullSize, entry.watchUntil = size, time.Time{}
	case entry.watchUntil.IsZero():
		entry.watchUntil = entry.fetchedAt.Add(outageWatch)
		t.wake.Raise()
	}
	if known := entry.route.Load(); route == nil || known != nil && reflect.DeepEqual(known.Data, route.Data) {
		return false
	}
	entry.route.Store(route)
	return true
}

// RouteIsStale asks for the topic's route to be refreshed soon. It is cheap
// enough to call on every failure.
func (i *Instance) RouteIsStale(topic string) {
	if entry := i.routes.find(topic); entry != nil && !entry.stale.Swap(true) {
		i.routes.wake.Raise()
	}
}

// Broker returns a broker's addresses as last seen, even if it has since left the routes.
func (i *Instance) Broker(name string) protocol.BrokerData {
	i.routes.mu.RLock()
	defer i.routes.mu.RUnlock()
	return i.routes.brokers[name]
}

// BrokerOf returns the broker that serves q, which for a static topic is not the one that q names.
func (i *Instance) BrokerOf(q rocketmq.Queue) protocol.BrokerData {
	if protocol.IsLogical(q) {
		if route := i.CachedRoute(q.Topic); route != nil {
			return i.Broker(route.Host(q))
		}
	}
	return i.Broker(q.Broker)
}

func (i *Instance) refreshRoutesLoop() {
	for {
		for _, m := range i.roles() {
			for _, topic := range m.role.Topics() {
				i.CachedRoute(topic)
			}
		}
		due, wait := i.routes.due(i.RouteInterval)
		_ = Each(due, func(_ int, topic string) error {
			// Those who need a missing topic report it themselves.
			if _, err := i.RefreshRoute(i.life, topic); !errors.Is(err, rocketmq.ErrTopicNotFound) {
				i.Report(err)
			}
			return nil
		})
		if len(due) > 0 {
			wait = 0
		}
		if !i.routes.wake.Wait(i.life, wait) {
			return
		}
	}
}

// due forgets the routes that nobody uses. It returns the topics to refresh
// now, and the time until the next one's turn.
func (t *routeTable) due(interval time.Duration) (topics []string, wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, wait := time.Now(), interval
	for _, topic := range slices.Sorted(maps.Keys(t.topics)) {
		entry := t.topics[topic]
		if entry.used.Swap(false) {
			entry.lastUsed = now
		}
		pace := interval
		if entry.stale.Load() || now.Before(entry.watchUntil) {
			pace = min(urgentRefresh, interval)
		}
		// A little early is fine, and lets routes share a wake-up.
		switch left := pace - now.Sub(entry.fetchedAt); {
		case now.Sub(entry.lastUsed) > max(idleRefreshes*interval, time.Minute):
			delete(t.topics, topic)
		case left <= pace/10:
			topics = append(topics, topic)
		default:
			wait = min(wait, left)
		}
	}
	return topics, wait
}

// Proxied reports whether the brokers are reached through the 5.x proxy. It is
// known once a route has been fetched.
func (i *Instance) Proxied() bool { return i.proxied.Load() }
