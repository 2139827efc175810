// Package wiretest runs scripted servers on an in-memory network, for tests of
// the layers below the roles. It works inside a testing/synctest bubble.
package wiretest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Handler answers a request. If it returns nil, the server stays silent.
type Handler func(request *remoting.Command) *remoting.Command

// Accept answers every request with success.
func Accept(*remoting.Command) *remoting.Command { return &remoting.Command{} }

// Ignore answers nothing.
func Ignore(*remoting.Command) *remoting.Command { return nil }

// Refuse answers every request with code.
func Refuse(code rocketmq.Code, remark string) Handler {
	return func(*remoting.Command) *remoting.Command { return remoting.NewResponse(code, remark) }
}

// Routes is a name server that places every topic on the masters at addrs,
// each of which is named after its address.
func Routes(t testing.TB, addrs ...string) Handler {
	var route protocol.RouteData
	cluster := protocol.ClusterInfo{Brokers: make(map[string]protocol.BrokerData)}
	for _, addr := range addrs {
		broker := protocol.BrokerData{Name: addr, Addrs: map[int64]string{protocol.MasterID: addr}}
		cluster.Brokers[addr] = broker
		route.Brokers = append(route.Brokers, broker)
		route.Queues = append(route.Queues, protocol.QueueData{Broker: addr, ReadQueues: 1, WriteQueues: 1, Perm: protocol.PermRead | protocol.PermWrite})
	}
	return func(request *remoting.Command) *remoting.Command {
		body, err := json.Marshal(route)
		if request.Code == protocol.ReqClusterInfo {
			body, err = json.Marshal(cluster)
		}
		assert.NoError(t, err)
		return &remoting.Command{Body: body}
	}
}

// Network connects dialers to servers by address. Its servers end with the test.
type Network struct {
	t       testing.TB
	servers sync.Map
}

// NewNetwork returns a network without servers.
func NewNetwork(t testing.TB) *Network { return &Network{t: t} }

// Dial is a [remoting.DialFunc].
func (n *Network) Dial(_ context.Context, _, addr string) (net.Conn, error) {
	found, _ := n.servers.Load(addr)
	s, ok := found.(*Server)
	if !ok {
		return nil, fmt.Errorf("dial %s: %w", addr, syscall.ECONNREFUSED)
	}
	near, far := net.Pipe()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, remoting.NewConn(far, "client", remoting.ConnConfig{Handler: s.serve}))
	return near, nil
}

// Server records its requests and answers each on a goroutine of its own.
type Server struct {
	work sync.WaitGroup

	mu       sync.Mutex
	handler  Handler
	conns    []*remoting.Conn
	requests []*remoting.Command
}

// Listen starts a server at addr.
func (n *Network) Listen(addr string, handler Handler) *Server {
	s := &Server{handler: handler}
	n.servers.Store(addr, s)
	n.t.Cleanup(func() {
		n.servers.Delete(addr)
		s.HangUp()
		s.work.Wait()
	})
	return s
}

func (s *Server) serve(conn *remoting.Conn, request *remoting.Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	handler := s.handler
	s.work.Go(func() {
		if answer := handler(request); answer != nil {
			conn.Reply(request, answer)
		}
	})
}

// Handle replaces the server's handler.
func (s *Server) Handle(handler Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

// Requests returns the requests with that code so far.
func (s *Server) Requests(code int32) []*remoting.Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(c *remoting.Command) bool { return c.Code != code })
}

// Conns returns the server's side of the connections that are open.
func (s *Server) Conns() []*remoting.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.conns), func(c *remoting.Conn) bool { return !c.Alive() })
}

// HangUp closes every connection. The server goes on listening.
func (s *Server) HangUp() {
	for _, conn := range s.Conns() {
		conn.Close()
	}
}
