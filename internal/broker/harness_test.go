package broker_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const topic, group = "orders", "billing"

var queue = rocketmq.Queue{Topic: topic, Broker: "broker-a"}

// rig is a cluster on fake time, and a connection to broker-a.
type rig struct {
	*peer
	cluster *broker.Cluster
	network *memnet.Network
	v4      bool
}

// peer is a raw connection.
type peer struct {
	t    *testing.T
	conn *remoting.Conn
	// requests are those that the server sent.
	requests chan *remoting.Command
}

func run(t *testing.T, config broker.Config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		config.Network = new(memnet.Network)
		r := &rig{peer: &peer{t: t}, cluster: broker.Start(t, config), network: config.Network, v4: config.Version == broker.V4}
		r.cluster.CreateTopic(topic, 2)
		r.peer = r.connect(r.cluster.Broker("broker-a").Server)
		test(t, r)
	})
}

func runBoth(t *testing.T, config broker.Config, test func(*testing.T, *rig)) {
	for name, version := range map[string]broker.Version{"4.9": broker.V4, "5.x": broker.V5} {
		config.Version = version
		t.Run(name, func(t *testing.T) { run(t, config, test) })
	}
}

// byVersion returns the value for the rig's version.
func byVersion[T any](r *rig, v4, v5 T) T {
	if r.v4 {
		return v4
	}
	return v5
}

func (r *rig) connect(s *broker.Server) *peer {
	socket, err := r.network.Dial(r.t.Context(), "tcp", s.Addr())
	require.NoError(r.t, err)
	p := &peer{t: r.t, requests: make(chan *remoting.Command, 100)}
	p.conn = remoting.NewConn(socket, s.Addr(), remoting.ConnConfig{
		Handler:      func(_ *remoting.Conn, c *remoting.Command) { p.requests <- c },
		StallTimeout: time.Hour,
	})
	r.t.Cleanup(p.conn.Close)
	return p
}

// command builds a request from alternating field names and values.
func command(code int32, fields ...any) *remoting.Command {
	c := &remoting.Command{Code: code}
	for i := 0; i < len(fields); i += 2 {
		c.Fields.Add(fmt.Sprint(fields[i]), fmt.Sprint(fields[i+1]))
	}
	return c
}

func withBody(code int32, body string) *remoting.Command {
	return &remoting.Command{Code: code, Body: []byte(body)}
}

func (p *peer) try(request *remoting.Command) (*remoting.Command, error) {
	ctx, cancel := context.WithTimeout(p.t.Context(), 30*time.Second)
	defer cancel()
	return p.conn.Invoke(ctx, request)
}

func (p *peer) expect(code rocketmq.Code, request *remoting.Command) *remoting.Command {
	p.t.Helper()
	answer, err := p.try(request)
	require.NoError(p.t, err)
	require.Equal(p.t, code, answer.Status(), answer.Remark)
	return answer
}

func (p *peer) do(request *remoting.Command) *remoting.Command {
	p.t.Helper()
	return p.expect(rocketmq.CodeSuccess, request)
}

// begin sends a request and returns where its answer will arrive.
func (p *peer) begin(request *remoting.Command) <-chan *remoting.Command {
	answers := make(chan *remoting.Command, 1)
	require.NoError(p.t, p.conn.Go(request, time.Minute, func(answer *remoting.Command, _ error) { answers <- answer }))
	synctest.Wait()
	return answers
}

// received returns the requests with that code that the server has sent since the last call.
func (p *peer) received(code int32) (found []*remoting.Command) {
	synctest.Wait()
	for len(p.requests) > 0 {
		if c := <-p.requests; c.Code == code {
			found = append(found, c)
		}
	}
	return found
}

func properties(pairs ...string) (b []byte) {
	for i := 0; i < len(pairs); i += 2 {
		b = protocol.AppendProperty(b, pairs[i], pairs[i+1])
	}
	return b
}

func send(q rocketmq.Queue, body string, pairs ...string) *protocol.Send {
	return &protocol.Send{Group: "shop", Queue: q, BornAt: time.Now(), Body: []byte(body), Properties: properties(pairs...)}
}

func (p *peer) send(body string, pairs ...string) *remoting.Command {
	p.t.Helper()
	return p.do(send(queue, body, pairs...).Command())
}

func batchEntry(body string, pairs ...string) []byte {
	be, props := binary.BigEndian, properties(pairs...)
	b := append(be.AppendUint32(nil, uint32(22+len(body)+len(props))), make([]byte, 12)...)
	b = append(be.AppendUint32(b, uint32(len(body))), body...)
	return append(be.AppendUint16(b, uint16(len(props))), props...)
}

func batch(entries []byte, pairs ...string) *remoting.Command {
	s := send(queue, string(entries), pairs...)
	s.Batch = true
	return s.Command()
}

func pull(offset int64, tags string) protocol.Pull {
	return protocol.Pull{Group: group, Queue: queue, Offset: offset, Count: 100, Subscription: &protocol.Subscription{Type: protocol.ExpressionTag, Expression: tags}}
}

func (p *peer) records(answer *remoting.Command) []rocketmq.Record {
	p.t.Helper()
	records, err := protocol.DecodeRecords(answer.Body, queue.Broker, "")
	require.NoError(p.t, err)
	return records
}

func bodies(records []rocketmq.Record) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Body))
	}
	return all
}

func heartbeat(clientID string, subscriptions ...protocol.Subscription) *remoting.Command {
	return protocol.Heartbeat{
		ClientID:  clientID,
		Producers: []protocol.ProducerData{{Group: "shop"}},
		Consumers: []protocol.ConsumerData{{Group: group, Type: protocol.ConsumePush, Model: protocol.ModelClustering, Subscriptions: subscriptions}},
	}.Command()
}

// pass lets fake time go by, and what falls due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
