// Package memnet is a network in memory. Its connections are buffered, have
// deadlines, and block only on channels, so they work in a testing/synctest bubble.
package memnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
)

const (
	firstPort = 10000
	backlog   = 1024
)

var (
	errRefused = errors.New("connection refused")
	errInUse   = errors.New("address already in use")
)

// Network connects dialers to listeners. The zero value is ready for use.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	ports     int
}

// newAddr returns an address that looks like loopback. n.mu is held.
func (n *Network) newAddr() *net.TCPAddr {
	n.ports++
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: firstPort + n.ports%(1<<16-firstPort)}
}

// Listen is like [net.Listen]. The host must be an IP address.
func (n *Network) Listen(network, address string) (net.Listener, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	addr := net.TCPAddrFromAddrPort(parsed)
	if addr.Port == 0 {
		addr = n.newAddr()
	}
	if n.listeners[addr.String()] != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: addr, Err: errInUse}
	}
	if n.listeners == nil {
		n.listeners = map[string]*listener{}
	}
	l := &listener{network: n, addr: addr, incoming: make(chan net.Conn, backlog)}
	n.listeners[addr.String()] = l
	return l, nil
}

// Dial is like [net.Dialer.DialContext].
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[address]
	if l == nil || len(l.incoming) == backlog {
		return nil, &net.OpError{Op: "dial " + address, Net: network, Err: errRefused}
	}
	local, up, down := n.newAddr(), newPipe(), newPipe()
	l.incoming <- &conn{local: l.addr, remote: local, in: up, out: down}
	return &conn{local: local, remote: l.addr, in: down, out: up}, nil
}

type listener struct {
	network  *Network
	addr     net.Addr
	incoming chan net.Conn
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	if c, open := <-l.incoming; open {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr.String()] != l {
		return net.ErrClosed
	}
	delete(l.network.listeners, l.addr.String())
	close(l.incoming)
	for c := range l.incoming {
		_ = c.Close()
	}
	return nil
}
