package realcluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// ConsumerConfig describes a Java push consumer in clustering mode.
type ConsumerConfig struct {
	Group string
	Topic string
	// Tags is a tag expression such as "paid || sent". Empty means all.
	Tags       string
	Orderly    bool
	FromFirst  bool
	Allocation Allocation
	// InstanceName makes the client id "127.0.0.1@InstanceName". The default is unique.
	InstanceName string
	// ReplyPrefix, if set, makes the consumer a replier: it answers each request with this text and the request's body.
	ReplyPrefix string
}

// Consumer is a running Java push consumer. It acknowledges every message and keeps it for the test to look at.
type Consumer struct {
	jvm      *peerJVM
	id       int64
	clientID string

	mu       sync.Mutex
	received []Received
	grown    chan struct{} // closed and replaced when received grows
}

// Consume starts a push consumer. It may own no queue yet on return: see Consumer.Queues.
func (p *Peer) Consume(ctx context.Context, cfg ConsumerConfig) (*Consumer, error) {
	c := &Consumer{jvm: p.jvm, id: p.jvm.lastID.Inc(), grown: make(chan struct{})}
	p.jvm.mu.Lock()
	p.jvm.consumers[c.id] = c
	p.jvm.mu.Unlock()
	var err error
	if c.clientID, err = call[string](ctx, p.jvm, command{Op: "consume", Access: p.access, Consumer: c.id, Config: cfg}); err != nil {
		c.forget()
		return nil, err
	}
	return c, nil
}

// ClientID returns the id that brokers know this member by.
func (c *Consumer) ClientID() string { return c.clientID }

// Queues returns the queues of its topic that the consumer owns now, sorted.
func (c *Consumer) Queues(ctx context.Context) ([]Queue, error) {
	return call[[]Queue](ctx, c.jvm, command{Op: "queues", Consumer: c.id})
}

// Received returns every message so far, in the order of the listener's calls.
func (c *Consumer) Received() []Received {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.received)
}

// Wait returns Received once it holds at least n messages. With an error it returns those that did arrive.
func (c *Consumer) Wait(ctx context.Context, n int) ([]Received, error) {
	for {
		c.mu.Lock()
		count, grown := len(c.received), c.grown
		c.mu.Unlock()
		if count >= n {
			return c.Received(), nil
		}
		var err error
		select {
		case <-grown:
			continue
		case <-c.jvm.ended:
			err = c.jvm.readErr
		case <-ctx.Done():
			err = ctx.Err()
		}
		return c.Received(), c.jvm.failure(fmt.Sprintf("received %d of %d messages", count, n), err)
	}
}

// Stop shuts the consumer down as Java does: it commits, unlocks and leaves its group.
func (c *Consumer) Stop(ctx context.Context) error {
	defer c.forget()
	_, err := call[bool](ctx, c.jvm, command{Op: "stop", Consumer: c.id})
	return err
}

func (c *Consumer) add(message Received) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, message)
	close(c.grown)
	c.grown = make(chan struct{})
}

func (c *Consumer) forget() {
	c.jvm.mu.Lock()
	defer c.jvm.mu.Unlock()
	delete(c.jvm.consumers, c.id)
}
