package remoting

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq"
)

const defaultDialTimeout = 3 * time.Second

// DialFunc opens a connection, as [net.Dialer.DialContext] does.
type DialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

// Config is how a [Client] connects. The zero value is usable.
type Config struct {
	ConnConfig
	// Dial defaults to a plain [net.Dialer].
	Dial DialFunc
	// TLS, if set, secures every connection. ServerName defaults to the host dialled.
	TLS *tls.Config
	// DialTimeout bounds connecting and the TLS handshake. The default is 3 s.
	DialTimeout time.Duration
}

// Client keeps one connection per address and replaces those that end.
type Client struct {
	config  Config
	life    context.Context
	endLife context.CancelFunc
	owners  sync.WaitGroup

	mu    sync.RWMutex
	links map[linkKey]*link
}

// linkKey names a connection. side is "" for an address's main one.
type linkKey struct{ addr, side string }

// link is one attempt to connect, and the connection that came of it.
type link struct {
	dialled chan struct{}
	conn    *Conn
	err     error
	retired chan struct{}
}

// NewClient returns a client that connects on first use.
func NewClient(config Config) *Client {
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	config.DialTimeout = cmp.Or(config.DialTimeout, defaultDialTimeout)
	life, endLife := context.WithCancel(context.Background())
	return &Client{config: config, life: life, endLife: endLife, links: make(map[linkKey]*link)}
}

// Conn returns the connection to addr, and dials if there is none. Concurrent
// callers share one dial. Its errors match [ErrNotSent].
func (c *Client) Conn(ctx context.Context, addr string) (*Conn, error) {
	return c.SideConn(ctx, addr, "")
}

// SideConn is like [Client.Conn], for a further connection to addr that only
// callers with the same name share.
func (c *Client) SideConn(ctx context.Context, addr, name string) (*Conn, error) {
	l, err := c.link(linkKey{addr, name})
	if err != nil {
		return nil, notSent(err)
	}
	select {
	case <-l.dialled:
		return l.conn, l.err
	case <-ctx.Done():
		return nil, notSent(fmt.Errorf("connecting to %s: %w", addr, ctx.Err()))
	}
}

// Invoke sends a request to addr and waits for the answer, whatever its status.
func (c *Client) Invoke(ctx context.Context, addr string, request *Command) (*Command, error) {
	conn, err := c.Conn(ctx, addr)
	if err != nil {
		return nil, err
	}
	return conn.Invoke(ctx, request)
}

// Retire has the next call to conn's address dial anew, as a server asks for
// with [rocketmq.CodeGoAway]. conn ends when its open calls have their answers,
// and at the latest after the dial timeout.
func (c *Client) Retire(conn *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, l := range c.links {
		select {
		case <-l.dialled:
			if l.conn == conn {
				delete(c.links, key)
				close(l.retired)
			}
		default:
		}
	}
}

// Close ends every connection and waits for their goroutines.
func (c *Client) Close() {
	c.mu.Lock()
	c.endLife()
	clear(c.links)
	c.mu.Unlock()
	c.owners.Wait()
}

func (l *link) usable() bool {
	if l == nil {
		return false
	}
	select {
	case <-l.dialled:
		return l.err == nil && l.conn.Alive()
	default:
		return true
	}
}

func (c *Client) link(key linkKey) (*link, error) {
	c.mu.RLock()
	l := c.links[key]
	c.mu.RUnlock()
	if l.usable() {
		return l, nil
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return nil, rocketmq.ErrClosed
	}
	if l = c.links[key]; !l.usable() {
		l = &link{dialled: make(chan struct{}), retired: make(chan struct{})}
		c.links[key] = l
		c.owners.Go(func() { c.own(key, l) })
	}
	return l, nil
}

// own dials, and then waits for the connection's end.
func (c *Client) own(key linkKey, l *link) {
	addr := key.addr
	socket, err := c.dial(addr)
	switch {
	case err == nil:
		l.conn = NewConn(socket, addr, c.config.ConnConfig)
	case c.life.Err() != nil:
		l.err = notSent(rocketmq.ErrClosed)
	default:
		l.err = notSent(fmt.Errorf("connecting to %s: %w", addr, err))
	}
	close(l.dialled)
	if l.conn != nil {
		select {
		case <-l.conn.Done():
		case <-l.retired:
			l.conn.drain(c.life, c.config.DialTimeout)
		case <-c.life.Done():
		}
		l.conn.Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links[key] == l {
		delete(c.links, key)
	}
}

func (c *Client) dial(addr string) (net.Conn, error) {
	addr, err := NormalizeAddr(addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.life, c.config.DialTimeout)
	defer cancel()
	socket, err := c.config.Dial(ctx, "tcp", addr)
	if err != nil || c.config.TLS == nil {
		return socket, err
	}
	config := c.config.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return secured, nil
}
