// Package rocketmqtest runs a RocketMQ cluster inside a test: name servers and
// brokers that keep everything in memory and speak the real protocol over
// loopback. It starts in milliseconds and needs no Java. It is not for production.
package rocketmqtest

import (
	"context"
	"net"
	"sync"

	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// TB is the part of testing.TB that [Start] needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

type handle = broker.Handle

// Cluster is a running cluster. It is safe for concurrent use.
type Cluster struct {
	handle
	inner *broker.Cluster
	dial  func(ctx context.Context, network, addr string) (net.Conn, error)

	faultsMu sync.Mutex
	faults   []*activeFault
}

// Start starts a cluster that is closed when the test ends.
func Start(t TB, options ...Option) *Cluster {
	t.Helper()
	c, err := New(options...)
	if err != nil {
		t.Fatalf("rocketmqtest: %v", err)
	}
	t.Cleanup(c.Close)
	return c
}

// New starts a cluster, which the caller must close. By default it has one name
// server and two RocketMQ 5 brokers, broker-a and broker-b, in DefaultCluster.
func New(options ...Option) (*Cluster, error) {
	var config broker.Config
	for _, option := range options {
		if option.apply == nil {
			return nil, protocol.Invalid("option", "it was not made by a With function")
		}
		if err := option.apply(&config); err != nil {
			return nil, err
		}
	}
	inner, err := broker.New(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{handle: inner.Handle(), inner: inner, dial: new(net.Dialer).DialContext}
	if config.Network != nil {
		c.dial = config.Network.Dial
	}
	inner.Intercept(c.strike)
	return c, nil
}

// NameServers returns the addresses to give to a client.
func (c *Cluster) NameServers() []string { return c.inner.NameServers() }

// Dial connects to one of the cluster's servers. With [WithMemoryNetwork], pass
// it to client.WithDialer.
func (c *Cluster) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return c.dial(ctx, network, addr)
}

// Close stops the cluster and waits for its goroutines. It may be called again.
func (c *Cluster) Close() { c.inner.Close() }
