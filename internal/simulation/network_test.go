package simulation

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/internal/history"
)

var errUnreachable = errors.New("no route to host")

// host is one process's place in the network.
type host struct {
	network *memnet.Network
	history *history.History
	// dialled is told the address by which servers know each new connection.
	dialled func(addr string)

	mu            sync.Mutex
	links         map[*link]struct{} // that the process has not closed
	isolatedUntil time.Time
}

func (h *host) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.history.Measured("connections of one client", len(h.links), mostDismissed)
	if time.Now().Before(h.isolatedUntil) || len(h.links) > mostDismissed {
		h.mu.Unlock()
		defer h.mu.Lock()
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
		return nil, errUnreachable
	}
	conn, err := h.network.Dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, host: h}
	l.void, _ = net.Pipe()
	h.links[l] = struct{}{}
	h.dialled(conn.LocalAddr().String())
	return l, nil
}

func (h *host) connections() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.links)
}

// sever ends the host's connections, and keeps it from making new ones for a time.
// A silent end tells neither side, and so leaves the connections half-open.
func (h *host) sever(silently bool, isolation time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if until := time.Now().Add(isolation); until.After(h.isolatedUntil) {
		h.isolatedUntil = until
	}
	for l := range h.links {
		if silently {
			l.halfOpen.Store(true)
			_ = l.Conn.SetReadDeadline(time.Now())
		} else {
			_ = l.Conn.Close()
		}
	}
}

// link is a client's end of a connection.
type link struct {
	net.Conn
	host     *host
	halfOpen atomic.Bool
	// void is read once the link is half-open. Nothing ever arrives there.
	void net.Conn
}

func (l *link) Read(p []byte) (int, error) {
	if !l.halfOpen.Load() {
		if n, err := l.Conn.Read(p); !l.halfOpen.Load() {
			return n, err
		}
	}
	return l.void.Read(p)
}

func (l *link) Write(p []byte) (int, error) {
	if l.halfOpen.Load() {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

func (l *link) SetReadDeadline(t time.Time) error {
	if !l.halfOpen.Load() {
		_ = l.Conn.SetReadDeadline(t)
	}
	return l.void.SetReadDeadline(t)
}

func (l *link) Close() error {
	l.host.mu.Lock()
	defer l.host.mu.Unlock()
	delete(l.host.links, l)
	if l.halfOpen.Load() {
		_ = l.Conn.SetReadDeadline(time.Now())
	} else {
		_ = l.Conn.Close()
	}
	return l.void.Close()
}
