// Package broker is an in-memory RocketMQ cluster that speaks the real protocol,
// with the real servers' limits and quirks, and with hooks that inject faults.
// Package rocketmqtest is its public face.
//
// One mutex guards the whole cluster. Handlers and timers run under it and never
// block; hooks run outside it. Each request has a goroutine of its own, so that,
// as on a real broker, neither execution nor answers keep their order.
package broker

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Cluster is a set of name servers and brokers. It is safe for concurrent use.
type Cluster struct {
	config      Config
	nameServers []*Server
	brokers     []*Broker

	mu      sync.Mutex
	clock   clock
	hooks   []*Hook
	stored  int64          // messages so far
	seeded  map[string]int // keyless messages so far, by topic
	changed chan struct{}  // closed at the next change of state; nil if nobody waits

	closeOnce sync.Once
	closed    chan struct{}
	work      sync.WaitGroup
}

// New starts a cluster.
func New(config Config) (*Cluster, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config, seeded: map[string]int{}, closed: make(chan struct{}), clock: clock{wake: make(chan struct{}, 1)}}
	for i := range config.NameServers {
		c.nameServers = append(c.nameServers, &Server{cluster: c, name: fmt.Sprintf("namesrv-%d", i)})
	}
	for i := range config.Brokers {
		c.brokers = append(c.brokers, newBroker(c, fmt.Sprintf("broker-%c", 'a'+i)))
	}
	for _, name := range config.Replicas {
		b := c.Broker(name)
		if b == nil {
			return nil, protocol.Invalid("replica", "there is no broker %q", name)
		}
		b.Replica = &Server{cluster: c, name: name, broker: b, id: replicaID}
	}
	for _, s := range c.Servers() {
		if err := s.Start(); err != nil {
			c.Close()
			return nil, err
		}
	}
	c.clock.after(sweepEvery, c.sweep)
	c.work.Go(c.runClock)
	return c, nil
}

// TB is the part of testing.TB that [Start] needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Start starts a cluster that ends with the test.
func Start(t TB, config Config) *Cluster {
	t.Helper()
	c, err := New(config)
	if err != nil {
		t.Fatalf("starting the embedded cluster: %v", err)
	}
	t.Cleanup(c.Close)
	return c
}

// Handle lets a type in another package carry a cluster without exposing it.
type Handle struct{ inner *Cluster }

// Handle returns a value to embed, from which [Of] recovers c.
func (c *Cluster) Handle() Handle { return Handle{c} }

func (h Handle) unwrap() *Cluster { return h.inner }

// Of returns the cluster behind a *rocketmqtest.Cluster.
func Of(face interface{ unwrap() *Cluster }) *Cluster { return face.unwrap() }

// Close stops every server and waits for the cluster's goroutines, hooks included.
func (c *Cluster) Close() {
	c.closeOnce.Do(func() { close(c.closed) })
	for _, s := range c.Servers() {
		s.Stop()
	}
	c.work.Wait()
}

// NameServers returns the name servers' addresses.
func (c *Cluster) NameServers() []string {
	addrs := make([]string, len(c.nameServers))
	for i, s := range c.nameServers {
		addrs[i] = s.Addr()
	}
	return addrs
}

// NameServer returns the name server at position i of [Cluster.NameServers].
func (c *Cluster) NameServer(i int) *Server { return c.nameServers[i] }

// Brokers returns the brokers in name order: broker-a, broker-b and so on.
func (c *Cluster) Brokers() []*Broker { return slices.Clone(c.brokers) }

// Broker returns the named broker, or nil.
func (c *Cluster) Broker(name string) *Broker {
	for _, b := range c.brokers {
		if b.name == name {
			return b
		}
	}
	return nil
}

// Servers returns all name servers, masters and replicas.
func (c *Cluster) Servers() []*Server {
	servers := slices.Clone(c.nameServers)
	for _, b := range c.brokers {
		servers = append(servers, b.servers()...)
	}
	return servers
}

// lock takes the cluster's mutex for a change, and returns the function that
// releases it and wakes whoever waits for a change.
func (c *Cluster) lock() (unlock func()) {
	c.mu.Lock()
	return c.unlock
}

func (c *Cluster) unlock() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
	c.mu.Unlock()
}

// inspect is like lock, for a caller that changes nothing.
func (c *Cluster) inspect() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}

func (c *Cluster) isV4() bool { return c.config.Version == V4 }
