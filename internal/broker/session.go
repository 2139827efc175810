package broker

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/remoting"
)

// session is one client connection.
type session struct {
	server *Server
	origin net.Listener // tells one run of the server from the next
	socket *gatedSocket
	conn   *remoting.Conn
	host   netip.AddrPort

	active time.Time // the last request
	ended  bool

	// What heartbeats have said.
	clientID       string
	version        int32
	producerGroups []string
}

// end closes the connection and takes it out of every group.
func (s *session) end() {
	if s.ended {
		return
	}
	s.ended = true
	_ = s.socket.Close()
	s.server.sessions = slices.DeleteFunc(s.server.sessions, func(other *session) bool { return other == s })
	for group := range s.server.groups {
		s.server.leave(group, s)
	}
}

// stamp makes a command look as if this session's server wrote it.
func (s *session) stamp(command *remoting.Command) *remoting.Command {
	stamped := *command
	stamped.Version, _ = s.server.cluster.config.Version.release()
	stamped.Encoding = remoting.JSON
	return &stamped
}

// notify sends the client a one-way request.
func (s *session) notify(request *remoting.Command) {
	request = s.stamp(request)
	s.server.cluster.work.Go(func() { _ = s.conn.Oneway(context.Background(), request) })
}

// ask sends the client a request. done gets nil if there is no answer in time,
// and runs under the cluster's mutex.
func (s *session) ask(request *remoting.Command, timeout time.Duration, done func(answer *remoting.Command)) {
	c := s.server.cluster
	request = s.stamp(request)
	c.work.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		answer, _ := s.conn.Invoke(ctx, request)
		defer c.lock()()
		done(answer)
	})
}

// sweep drops silent connections and members whose heartbeats have stopped. It
// goes by the wall clock, since clients cannot be hurried.
func (c *Cluster) sweep() {
	for _, s := range c.Servers() {
		if s.resumed != nil {
			continue
		}
		var expired []*session
		for _, peer := range s.sessions {
			if time.Since(peer.active) > idleLimit {
				expired = append(expired, peer)
			}
		}
		for _, group := range s.groups {
			for _, m := range group.members {
				if time.Since(m.heartbeat) > idleLimit {
					expired = append(expired, m.session)
				}
			}
		}
		for _, peer := range expired {
			peer.end()
		}
	}
	c.clock.after(sweepEvery, c.sweep)
}
