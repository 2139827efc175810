package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// window is how much a writer can get ahead of its reader.
const window = 1 << 20

// pipe is one direction of a connection.
type pipe struct {
	mu             sync.Mutex
	data           bytes.Buffer
	reader, writer end
	changed        chan struct{} // closed and replaced at each change
}

type end struct {
	closed   bool
	deadline time.Time
}

func newPipe() *pipe { return &pipe{changed: make(chan struct{})} }

// signal wakes both ends. p.mu is held.
func (p *pipe) signal() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.signal()
}

// await waits until ready reports true, or e is closed or past its deadline. p.mu is held.
func (p *pipe) await(e *end, ready func() bool) error {
	for {
		switch {
		case e.closed:
			return net.ErrClosed
		case !e.deadline.IsZero() && !time.Now().Before(e.deadline):
			return os.ErrDeadlineExceeded
		case ready():
			return nil
		}
		var expired <-chan time.Time
		if !e.deadline.IsZero() {
			expired = time.After(time.Until(e.deadline))
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-expired:
		}
		p.mu.Lock()
	}
}

type conn struct {
	local, remote net.Addr
	in, out       *pipe
}

func (c *conn) Read(b []byte) (int, error) {
	p := c.in
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.await(&p.reader, func() bool { return p.data.Len() > 0 || p.writer.closed }); err != nil {
		return 0, err
	}
	p.signal()
	return p.data.Read(b)
}

func (c *conn) Write(b []byte) (written int, err error) {
	p := c.out
	p.mu.Lock()
	defer p.mu.Unlock()
	for written < len(b) {
		if err := p.await(&p.writer, func() bool { return p.data.Len() < window || p.reader.closed }); err != nil {
			return written, err
		}
		if p.reader.closed {
			return written, io.ErrClosedPipe
		}
		n, _ := p.data.Write(b[written:min(len(b), written+window-p.data.Len())])
		written += n
		p.signal()
	}
	return written, nil
}

func (c *conn) Close() error {
	c.in.update(func() { c.in.reader.closed = true })
	c.out.update(func() { c.out.writer.closed = true })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.reader.deadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writer.deadline = t })
	return nil
}
