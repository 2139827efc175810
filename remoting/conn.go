package remoting

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
)

const (
	defaultStallTimeout = 5 * time.Second
	readBufferSize      = 256 << 10
	// writeStep is how much a peer must accept within the stall timeout.
	writeStep = 512 << 10
	// keptWriteBuffer is the largest buffer that a connection holds on to.
	keptWriteBuffer = 2 << 20
)

var (
	// ErrNotSent is joined to the error of a request that never reached the
	// socket. After any other error the server may have carried the request out.
	ErrNotSent = errors.New("remoting: request not sent")
	// ErrConnLost means that the connection ended.
	ErrConnLost = errors.New("remoting: connection lost")
)

// ConnConfig is how one connection behaves. The zero value is usable.
type ConnConfig struct {
	// Handler gets the peer's requests and answers them with [Conn.Reply], now
	// or later. It runs on the read loop and must not block. Without one,
	// requests are refused as unsupported.
	Handler func(conn *Conn, request *Command)
	// Prepare may add fields to each outgoing request, to sign it for instance.
	// It gets a copy and runs on the caller's goroutine.
	Prepare func(request *Command) error
	// OnRefusal sees each answer that is not a success, before its caller does.
	// It runs on the read loop and must not block.
	OnRefusal func(answer *Command)
	// OnClose is called once, when the connection has ended and failed its calls.
	OnClose func(conn *Conn, cause error)
	// StallTimeout closes a connection whose peer accepts no bytes for this
	// long, or stays silent this long after a request that timed out. The
	// default is 5 s.
	StallTimeout time.Duration
}

// Conn carries any number of concurrent requests, in both directions, over one
// socket. Frames that are queued during a write leave together in the next.
type Conn struct {
	socket net.Conn
	addr   string
	config ConnConfig

	born    time.Time       // the zero of the connection's clock
	heardAt atomic.Duration // the last socket read: the peer's sign of life
	suspect atomic.Bool     // a read deadline is set, because a request met silence

	mu       sync.Mutex
	outgoing []byte
	written  chan struct{} // closed once outgoing is written; nil if nobody waits
	calls    map[int32]call
	expiry   expiry
	opaque   int32
	cause    error // why the connection ended

	wakeWriter chan struct{}
	ended      chan struct{}
	work       sync.WaitGroup // the two loops and every open call
}

// NewConn takes over socket and starts serving it. addr names the peer in errors.
func NewConn(socket net.Conn, addr string, config ConnConfig) *Conn {
	config.StallTimeout = cmp.Or(config.StallTimeout, defaultStallTimeout)
	c := &Conn{
		socket:     socket,
		addr:       addr,
		config:     config,
		calls:      make(map[int32]call),
		born:       time.Now(),
		wakeWriter: make(chan struct{}, 1),
		ended:      make(chan struct{}),
	}
	c.work.Go(c.readLoop)
	c.work.Go(c.writeLoop)
	return c
}

// Addr returns the address that the connection was made for.
func (c *Conn) Addr() string { return c.addr }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.ended }

// Alive reports whether the connection still takes requests.
func (c *Conn) Alive() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// Suspect reports whether a request has timed out while the peer was silent.
// Unless it is heard from, the connection ends at the stall timeout.
func (c *Conn) Suspect() bool { return c.suspect.Load() }

// Close ends the connection, fails its open calls with [rocketmq.ErrClosed] and
// waits for its goroutines. It must not be called from the connection's callbacks.
func (c *Conn) Close() {
	c.end(rocketmq.ErrClosed)
	c.work.Wait()
}

// drain ends the connection once no call is open, or when the limit has passed.
func (c *Conn) drain(ctx context.Context, limit time.Duration) {
	const poll = 20 * time.Millisecond
	for busy, deadline := true, time.Now().Add(limit); busy && time.Now().Before(deadline); {
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		busy = len(c.calls) > 0
		c.mu.Unlock()
	}
	c.lose(errors.New("the server asked for a new connection"))
}

func (c *Conn) end(cause error) {
	c.mu.Lock()
	first := c.cause == nil
	if first {
		c.cause = cause
		close(c.ended)
	}
	c.mu.Unlock()
	if !first {
		return
	}
	socket := c.socket
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn() // TLS would wait 5 s to say goodbye to a peer that does not read
	}
	_ = socket.Close()
}

func (c *Conn) lose(err error) { c.end(fmt.Errorf("%w: %s: %w", ErrConnLost, c.addr, err)) }

func (c *Conn) readLoop() {
	r := bufio.NewReaderSize(lifeSigns{c}, readBufferSize)
	for {
		command, err := ReadFrame(r)
		if err != nil {
			c.lose(err)
			break
		}
		switch {
		case command.IsResponse():
			if command.Status() != rocketmq.CodeSuccess && c.config.OnRefusal != nil {
				c.config.OnRefusal(command)
			}
			c.finish(command.Opaque, command, nil)
		case c.config.Handler != nil:
			c.config.Handler(c, command)
		default:
			c.Reply(command, NewResponse(rocketmq.CodeUnsupported, "this peer takes no requests"))
		}
	}
	cause := c.failCalls()
	if c.config.OnClose != nil {
		c.config.OnClose(c, cause)
	}
}

// lifeSigns reads the socket and notes that the peer is alive.
type lifeSigns struct{ *Conn }

func (c lifeSigns) Read(p []byte) (int, error) {
	n, err := c.socket.Read(p)
	c.heardAt.Store(c.clock())
	if c.suspect.Load() {
		c.mu.Lock()
		c.suspect.Store(false)
		_ = c.socket.SetReadDeadline(time.Time{})
		c.mu.Unlock()
	}
	return n, err
}

// enqueue adds a frame to the next write. c.mu is held.
func (c *Conn) enqueue(command *Command) (err error) {
	if c.cause != nil {
		return c.cause
	}
	wasEmpty := len(c.outgoing) == 0
	if c.outgoing, err = AppendFrame(c.outgoing, command); err == nil && wasEmpty {
		select {
		case c.wakeWriter <- struct{}{}:
		default:
		}
	}
	return err
}

func (c *Conn) writeLoop() {
	var frames []byte
	for {
		select {
		case <-c.wakeWriter:
		case <-c.ended:
			return
		}
		c.mu.Lock()
		frames, c.outgoing = c.outgoing, frames[:0]
		written := c.written
		c.written = nil
		c.mu.Unlock()

		if err := c.write(frames); err != nil {
			c.lose(err)
			return
		}
		if written != nil {
			close(written)
		}
		if cap(frames) > keptWriteBuffer {
			frames = nil
		}
	}
}

func (c *Conn) write(frames []byte) error {
	for len(frames) > 0 {
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.config.StallTimeout))
		n, err := c.socket.Write(frames[:min(len(frames), writeStep)])
		if err != nil {
			return err
		}
		frames = frames[n:]
	}
	return nil
}
