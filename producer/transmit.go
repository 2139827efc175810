package producer

import (
	"context"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// flight is one attempt to store a batch.
type flight struct {
	producer *Producer
	conn     *remoting.Conn // set without the lock, by whoever transmits
	link     *link
	broker   *broker
	queue    rocketmq.Queue
	since    time.Time
	// key goes into the header of a batch, for a proxy.
	key string
}

// unlock releases mu and transmits what was launched under it.
func (p *Producer) unlock() {
	if p.launched.first == nil {
		p.mu.Unlock()
		return
	}
	p.unlockAndTransmit(true)
}

// unlockAndTransmit hands each launched batch to its connection. That happens
// on the calling goroutine, if inline allows it and nothing has to be waited for.
func (p *Producer) unlockAndTransmit(inline bool) {
	type departure struct {
		batch *batch
		conn  *remoting.Conn
	}
	departures := make([]departure, 0, 4)
	for p.launched.first != nil {
		b := p.launched.pop()
		if conn := b.flight.broker.readyConn(b.class); conn != nil && inline {
			departures = append(departures, departure{b, conn})
		} else {
			p.spawn(func() { p.connectAndTransmit(b) })
		}
	}
	p.mu.Unlock()
	for _, d := range departures {
		p.transmit(d.batch, d.conn)
	}
}

// readyConn returns a connection that can take messages of the class at once, or nil.
func (b *broker) readyConn(c class) *remoting.Conn {
	conn := b.conn.Load()
	if conn == nil || !conn.Alive() || conn.Suspect() || c.effects&protocol.NeedsTimers != 0 && b.timerConn.Load() != conn {
		return nil
	}
	return conn
}

func (p *Producer) connectAndTransmit(b *batch) {
	conn := b.flight.broker.readyConn(b.class)
	if conn == nil {
		var err error
		if conn, err = p.connect(b.flight.broker, b.flight.queue, b.class); err != nil {
			p.land(b, nil, err)
			return
		}
	}
	p.transmit(b, conn)
}

// connect returns a connection for messages of the class. Its errors match
// [remoting.ErrNotSent].
func (p *Producer) connect(b *broker, queue rocketmq.Queue, c class) (*remoting.Conn, error) {
	ctx, cancel := context.WithTimeout(p.life, p.attemptTimeout)
	defer cancel()
	conn, err := p.instance.Remoting.Conn(ctx, b.addr)
	if err != nil {
		return nil, err
	}
	b.conn.Store(conn)
	needsTimers := c.effects&protocol.NeedsTimers != 0
	if !needsTimers && !conn.Suspect() {
		return conn, nil
	}
	// Ask before sending. An old broker would deliver a timed message at once, and a
	// half-open connection would use up one of the few attempts that may end in doubt.
	answer, err := conn.Invoke(ctx, protocol.PingRequest(queue))
	if err == nil && needsTimers && answer.Version < instance.FirstVersion5 {
		err = fmt.Errorf("%w: a delivery time needs RocketMQ 5, and %s is older; use DelayLevel", rocketmq.ErrUnsupported, b.name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", remoting.ErrNotSent, err)
	}
	if needsTimers {
		b.timerConn.Store(conn)
	}
	return conn, nil
}

func (p *Producer) transmit(b *batch, conn *remoting.Conn) {
	send := protocol.Send{Group: p.wireGroup, Queue: b.flight.queue, SysFlag: b.class.sysFlag(), BornAt: b.bornAt}
	send.Queue.Broker = b.flight.broker.name // a static topic's queue has a logical name
	if only, rest := protocol.CutEntry(b.body); len(rest) == 0 {
		send.Flag, send.Body, send.Properties = only.Flag, only.Body, only.Properties
	} else {
		send.Batch, send.Body = true, b.body
		send.Properties = protocol.AppendProperty(nil, protocol.PropShardingKey, b.flight.key)
	}
	if b.flight.conn = conn; b.land == nil {
		b.land = func(answer *remoting.Command, err error) { b.flight.producer.land(b, answer, err) }
	}
	if err := conn.Go(send.Command(), p.attemptTimeout, b.land); err != nil {
		p.land(b, nil, err)
	}
}

func (c class) sysFlag() protocol.SysFlag {
	if c.prepared {
		return protocol.SysFlag(c.codec) | protocol.FlagPrepared
	}
	return protocol.SysFlag(c.codec)
}

// land ends an attempt, with an answer or an error. It may run on an I/O loop.
func (p *Producer) land(b *batch, answer *remoting.Command, err error) {
	o, found := judge(b.flight.broker.addr, answer, err)
	if found == goAway {
		// Behind a load balancer, a new connection reaches another server.
		p.instance.Remoting.Retire(b.flight.conn)
		b.flight.broker.conn.CompareAndSwap(b.flight.conn, nil)
	}
	p.mu.Lock()
	if !p.aborted {
		l, now := b.lane, time.Now()
		delete(p.flying, b)
		if l.flying--; !l.ordered() {
			b.flight.link.window(l).remove(b)
		}
		b.flight.broker.noteLanding(now)
		p.conclude(b, o, found, now)
		p.pump(l, now)
	}
	// Signing is too slow for an I/O loop.
	p.unlockAndTransmit(p.instance.Credentials == nil)
}
