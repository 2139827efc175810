// Package admin inspects and changes a cluster: its topics, groups, offsets and
// stored messages.
//
//	a := admin.New(c)
//	err := a.CreateTopic(ctx, "orders", admin.WithQueues(8))
//
// RocketMQ keeps these on each broker separately, so most calls ask several
// brokers side by side. If any of them fails, the error is a [PartialError],
// and a call that reads also returns what the others said.
//
// Names are those that the application uses: the client's namespace is added on
// the way out and removed on the way in. What a broker's version or the proxy
// cannot do gives an error that matches [rocketmq.ErrUnsupported].
package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Admin administers the cluster of one client. It is safe for concurrent use,
// and has nothing to start or shut down.
type Admin struct{ handle *instance.Handle }

// New returns an admin that uses c's connections, credentials and namespace.
func New(c *client.Client) *Admin { return &Admin{(*instance.Handle)(c)} }

// cluster is the inner side of an [Admin]. Its methods take and return the
// names that the brokers know.
type cluster struct{ *instance.Instance }

func (a *Admin) open() (cluster, error) {
	inst, err := instance.Of(a.handle)
	return cluster{inst}, err
}

// openTopic also returns the topic's name at the cluster.
func (a *Admin) openTopic(topic string) (cluster, string, error) {
	c, err := a.open()
	if err != nil {
		return c, "", err
	}
	topic = c.Namespace.Wrap(topic)
	return c, topic, protocol.CheckTopic(topic)
}

// openGroup also returns the group's name at the cluster.
func (a *Admin) openGroup(group string) (cluster, string, error) {
	c, err := a.open()
	if err != nil {
		return c, "", err
	}
	group = c.Namespace.Wrap(group)
	return c, group, protocol.CheckGroup(group)
}

// route bypasses the client's table, which would keep refreshing every topic
// that was ever looked at.
func (c cluster) route(ctx context.Context, topic string) (*protocol.Route, error) {
	answer, err := c.CallNameServer(ctx, protocol.RouteRequest(topic))
	if err != nil {
		return nil, fmt.Errorf("admin: route of %s: %w", c.Namespace.Strip(topic), err)
	}
	return protocol.ParseRoute(topic, answer.Body)
}

// master is the broker of a replica group that takes changes.
type master struct {
	cluster
	protocol.BrokerData
}

func (m master) addr() string { return m.Addrs[protocol.MasterID] }

func (m master) call(ctx context.Context, request *remoting.Command) (*remoting.Command, error) {
	if m.addr() == "" {
		return nil, fmt.Errorf("%w: the name server knows no master of %s", rocketmq.ErrNoBroker, m.Name)
	}
	return m.Call(ctx, m.addr(), request)
}

// ask returns the JSON body of the master's answer.
func ask[Body any](ctx context.Context, m master, request *remoting.Command) (body Body, err error) {
	answer, err := m.call(ctx, request)
	if err != nil {
		return body, err
	}
	return protocol.Unmarshal[Body](answer.Body)
}

// queuesOf returns the master's queues in a route, whatever the topic's permission.
func (m master) queuesOf(topic string, route *protocol.Route) []rocketmq.Queue {
	if route.IsStatic() {
		return slices.DeleteFunc(slices.Clone(route.Readable), func(q rocketmq.Queue) bool { return route.Host(q) != m.Name })
	}
	for _, data := range route.Data.Queues {
		if data.Broker == m.Name {
			return m.firstQueues(topic, data.ReadQueues)
		}
	}
	return nil
}

func (m master) firstQueues(topic string, count int) (queues []rocketmq.Queue) {
	for id := range min(count, protocol.MaxRouteQueues) {
		queues = append(queues, rocketmq.Queue{Topic: topic, Broker: m.Name, ID: id})
	}
	return queues
}
