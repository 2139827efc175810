package broker

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	replicaID = 1
	// idleLimit ends a silent connection, and a membership without heartbeats.
	idleLimit  = 120 * time.Second
	sweepEvery = 10 * time.Second
)

// Server is one process of the cluster: a name server, a master or a replica.
type Server struct {
	cluster *Cluster
	name    string
	broker  *Broker // nil for a name server
	id      int64
	addr    string // fixed by the first start
	host    netip.AddrPort

	listener  net.Listener // nil while stopped
	startedAt time.Time
	listed    bool          // the name servers know it
	resumed   chan struct{} // non-nil while it does not read
	goingAway bool
	sessions  []*session
	groups    map[string]*liveGroup
	locks     map[string]map[rocketmq.Queue]queueLock
}

// Name returns the broker's name, or namesrv-0 and so on.
func (s *Server) Name() string { return s.name }

// Addr returns the server's address, which survives a restart.
func (s *Server) Addr() string { return s.addr }

// Start starts a stopped server again. It does nothing to one that runs.
func (s *Server) Start() error {
	c := s.cluster
	defer c.lock()()
	select {
	case <-c.closed:
		return rocketmq.ErrClosed
	default:
	}
	if s.listener != nil {
		return nil
	}
	listen := net.Listen
	if c.config.Network != nil {
		listen = c.config.Network.Listen
	}
	listener, err := listen("tcp", cmp.Or(s.addr, "127.0.0.1:0"))
	if err != nil {
		return fmt.Errorf("starting %s: %w", s.name, err)
	}
	if s.addr == "" {
		s.addr = listener.Addr().String()
		s.host = netip.MustParseAddrPort(s.addr)
	}
	s.listener, s.listed, s.startedAt = listener, true, time.Now()
	s.groups, s.locks = map[string]*liveGroup{}, map[string]map[rocketmq.Queue]queueLock{}
	c.work.Go(func() { s.accept(listener) })
	return nil
}

// Stop ends the server as a kill would: its connections close and it leaves the
// routes. Messages, offsets and settings stay; members, subscriptions and locks
// are forgotten. A hook may call it.
func (s *Server) Stop() { s.stop(false) }

// StopListed is like Stop, but the name servers do not notice: routes stay stale.
func (s *Server) StopListed() { s.stop(true) }

func (s *Server) stop(listed bool) {
	defer s.cluster.lock()()
	s.listed = listed
	if s.listener == nil {
		return
	}
	_ = s.listener.Close()
	s.listener, s.groups, s.locks, s.goingAway = nil, nil, nil, false
	s.cutConnections()
	s.resumeReading()
}

// Restart is Stop, then Start.
func (s *Server) Restart() error {
	s.Stop()
	return s.Start()
}

// CutConnections closes the server's connections. It goes on accepting new ones.
func (s *Server) CutConnections() {
	defer s.cluster.lock()()
	s.cutConnections()
}

func (s *Server) cutConnections() {
	sessions := s.sessions
	s.sessions = nil
	for _, session := range sessions {
		session.end()
	}
}

// Connections returns how many connections are open.
func (s *Server) Connections() int {
	defer s.cluster.inspect()()
	return len(s.sessions)
}

// StopReading makes the server accept connections and keep them open, but read
// nothing from them, until ResumeReading or a restart.
func (s *Server) StopReading() {
	defer s.cluster.lock()()
	if s.resumed == nil {
		s.resumed = make(chan struct{})
	}
}

// ResumeReading undoes StopReading. Requests that piled up are carried out.
func (s *Server) ResumeReading() {
	defer s.cluster.lock()()
	s.resumeReading()
}

func (s *Server) resumeReading() {
	if s.resumed != nil {
		close(s.resumed)
		s.resumed = nil
	}
}

// SetGoingAway makes the server answer GO_AWAY, as 5.x does to recent clients
// while it shuts down. A restart ends it.
func (s *Server) SetGoingAway(on bool) {
	defer s.cluster.lock()()
	s.goingAway = on
}

func (s *Server) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		s.open(listener, socket)
	}
}

func (s *Server) open(listener net.Listener, socket net.Conn) {
	c := s.cluster
	defer c.lock()()
	if s.listener != listener {
		_ = socket.Close()
		return
	}
	remote := socket.RemoteAddr().String()
	gated := &gatedSocket{Conn: socket, server: s, closed: make(chan struct{})}
	peer := &session{server: s, origin: listener, socket: gated, host: netip.MustParseAddrPort(remote), active: time.Now()}
	socket = gated
	if c.config.TLS != nil {
		socket = tls.Server(gated, c.config.TLS)
	}
	peer.conn = remoting.NewConn(socket, remote, remoting.ConnConfig{
		StallTimeout: idleLimit,
		Handler: func(conn *remoting.Conn, command *remoting.Command) {
			c.work.Go(func() { (&call{Command: command, session: peer, conn: conn}).serve() })
		},
	})
	s.sessions = append(s.sessions, peer)
	c.work.Go(func() {
		<-peer.conn.Done()
		peer.conn.Close()
		defer c.lock()()
		peer.end()
	})
}

// gatedSocket holds back what it reads while its server does not read.
type gatedSocket struct {
	net.Conn
	server    *Server
	closeOnce sync.Once
	closed    chan struct{}
}

func (g *gatedSocket) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	unlock := g.server.cluster.inspect()
	resumed := g.server.resumed
	unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-g.closed:
		}
	}
	select {
	case <-g.closed:
		return 0, net.ErrClosed
	default:
		return n, err
	}
}

func (g *gatedSocket) Close() error {
	g.closeOnce.Do(func() { close(g.closed) })
	return g.Conn.Close()
}
