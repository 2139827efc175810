//go:build unix

package chaos

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"

	"go.uber.org/atomic"
)

const everyPort = 0

var errCut = errors.New("chaos: the link is cut")

// links is a worker's network. One fault at a time holds for one port, or for all.
type links struct {
	mu     sync.Mutex
	open   map[*link]struct{}
	fault  kind // orderCut, orderSilence or zero
	port   uint16
	mended chan struct{}
}

// link is a connection that can be silenced.
type link struct {
	net.Conn
	links  *links
	port   uint16
	silent atomic.Bool
}

func (n *links) afflicts(port uint16) bool {
	return n.fault != 0 && (n.port == everyPort || n.port == port)
}

// dial is refused during a cut, and hangs during a silence.
func (n *links) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	target, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	silenced, mended := n.afflicts(target.Port()) && n.fault == orderSilence, n.mended
	n.mu.Unlock()
	if silenced {
		select {
		case <-mended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.afflicts(target.Port()) {
		return nil, errors.Join(errCut, conn.Close())
	}
	l := &link{Conn: conn, links: n, port: target.Port()}
	n.open[l] = struct{}{}
	return l, nil
}

// afflict closes connections for a cut. For a silence it has them drop all bytes.
func (n *links) afflict(fault kind, port uint16) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.fault, n.port, n.mended = fault, port, make(chan struct{})
	for l := range n.open {
		switch {
		case !n.afflicts(l.port):
		case fault == orderCut:
			_ = l.Conn.Close()
		default:
			l.silent.Store(true)
		}
	}
}

// mend closes the silenced connections, whose streams have gaps.
func (n *links) mend() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.open {
		if l.silent.Load() {
			_ = l.Conn.Close()
		}
	}
	n.fault = 0
	close(n.mended)
}

// count returns the connections that the client has not closed.
func (n *links) count() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.open)
}

func (l *link) Read(p []byte) (int, error) {
	for {
		n, err := l.Conn.Read(p)
		if err != nil || !l.silent.Load() {
			return n, err
		}
	}
}

func (l *link) Write(p []byte) (int, error) {
	if l.silent.Load() {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

func (l *link) Close() error {
	l.links.mu.Lock()
	delete(l.links.open, l)
	l.links.mu.Unlock()
	return l.Conn.Close()
}
