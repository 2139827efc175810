package admin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// NoOffset stands for the committed offset of a group that has none.
const NoOffset = -1

// QueueRange is the offsets that a queue holds.
type QueueRange struct {
	Queue rocketmq.Queue
	// First is the oldest message's offset, and End the one that the next message will get.
	First, End int64
}

// QueueLag is how far a group is behind in one queue.
type QueueLag struct {
	QueueRange
	// Committed is the next offset that the group will read, or [NoOffset]. For
	// a young queue 4.9 reports 0 in place of that.
	Committed int64
	// Lag counts the stored messages from Committed on.
	Lag int64
}

// Offsets returns the range of each queue of a topic, in queue order.
func (a *Admin) Offsets(ctx context.Context, topic string) ([]QueueRange, error) {
	c, name, err := a.openTopic(topic)
	if err != nil {
		return nil, err
	}
	route, err := c.route(ctx, name)
	if err != nil {
		return nil, err
	}
	ranges, err := gather(c, "read offsets of "+topic, route.Brokers, func(m master) ([]QueueRange, error) {
		return mapAll(ctx, m.queuesOf(name, route), m.rangeOf)
	})
	return flatten(ranges), err
}

// Lag returns a group's lag in each queue of the given topics, in queue order.
// Without topics it takes all those that the group has offsets in, its retry
// topic included. The lag is that of the committed offsets, so it trails a live
// consumer by up to its commit interval.
func (a *Admin) Lag(ctx context.Context, group string, topics ...string) ([]QueueLag, error) {
	c, name, err := a.openGroup(group)
	if err != nil {
		return nil, err
	}
	op := "read lag of " + group
	var brokers []protocol.BrokerData
	var queuesOf func(master) ([]rocketmq.Queue, error)
	if len(topics) > 0 {
		var routes map[string]*protocol.Route
		routes, brokers, err = a.routes(ctx, topics)
		queuesOf = func(m master) (queues []rocketmq.Queue, _ error) {
			for topic, route := range routes {
				queues = append(queues, m.queuesOf(topic, route)...)
			}
			return queues, nil
		}
	} else if brokers, err = c.allBrokers(ctx); err == nil {
		queuesOf, err = c.findQueuesReadBy(ctx, name, brokers)
	}
	if err != nil {
		return nil, err
	}
	byBroker, err := gather(c, op, brokers, func(m master) ([]QueueLag, error) {
		queues, err := queuesOf(m)
		if err != nil {
			return nil, err
		}
		return mapAll(ctx, queues, func(ctx context.Context, q rocketmq.Queue) (QueueLag, error) { return m.lagOf(ctx, name, q) })
	})
	lags := flatten(byBroker)
	if err == nil && len(lags) == 0 {
		// A mistyped name must not pass for a group without lag.
		_, err = a.DescribeGroup(ctx, group)
	}
	slices.SortFunc(lags, func(a, b QueueLag) int { return a.Queue.Compare(b.Queue) })
	return lags, err
}

// routes returns the topics' routes by their names at the cluster, and every
// broker that is in one.
func (a *Admin) routes(ctx context.Context, topics []string) (map[string]*protocol.Route, []protocol.BrokerData, error) {
	routes, brokers := make(map[string]*protocol.Route), make(map[string]protocol.BrokerData)
	for _, topic := range topics {
		c, name, err := a.openTopic(topic)
		if err == nil {
			routes[name], err = c.route(ctx, name)
		}
		if err != nil {
			return nil, nil, err
		}
		for _, broker := range routes[name].Brokers {
			brokers[broker.Name] = broker
		}
	}
	return routes, slices.Collect(maps.Values(brokers)), nil
}

// queuesReadBy returns the master's own queues of the topics that a group has offsets in.
func (m master) queuesReadBy(ctx context.Context, group string) ([]rocketmq.Queue, error) {
	progress, err := ask[protocol.GroupProgress](ctx, m, protocol.GroupProgressRequest(group, m.Name))
	return slices.Collect(maps.Keys(progress.Queues)), err
}

// findQueuesReadBy asks all brokers for [master.queuesReadBy], and gives each its answer with logical queues put in.
func (c cluster) findQueuesReadBy(ctx context.Context, group string, brokers []protocol.BrokerData) (func(master) ([]rocketmq.Queue, error), error) {
	listed, err := gather(c, "list the topics of "+group, brokers, func(m master) ([]rocketmq.Queue, error) { return m.queuesReadBy(ctx, group) })
	partial, _ := errors.AsType[*PartialError](err)

	// Of a static topic, brokers list their own queues, and maybe only the broker that it has left.
	static, seen := make(map[string]*protocol.Route), make(map[string]bool)
	for _, q := range flatten(listed) {
		if seen[q.Topic] {
			continue
		}
		seen[q.Topic] = true
		if route, err := c.route(ctx, q.Topic); err == nil && route.IsStatic() {
			static[q.Topic] = route
		} else if err != nil && !errors.Is(err, rocketmq.ErrTopicNotFound) {
			return nil, err
		}
	}
	return func(m master) ([]rocketmq.Queue, error) {
		queues, answered := listed[m.Name]
		if !answered {
			return nil, partial.Failed[m.Name]
		}
		queues = slices.DeleteFunc(queues, func(q rocketmq.Queue) bool { return static[q.Topic] != nil })
		for topic, route := range static {
			queues = append(queues, m.queuesOf(topic, route)...)
		}
		return queues, nil
	}, nil
}

func (m master) lagOf(ctx context.Context, group string, q rocketmq.Queue) (lag QueueLag, err error) {
	// Read in this order, the committed offset is never past the end.
	if lag.Committed, err = m.offset(ctx, protocol.QueryOffsetRequest(group, q)); instance.HasCode(err, rocketmq.CodeQueryNotFound) {
		lag.Committed = NoOffset
	} else if err != nil {
		return lag, err
	}
	lag.QueueRange, err = m.rangeOf(ctx, q)
	lag.Lag = max(lag.End-max(lag.Committed, lag.First), 0)
	return lag, err
}

func (m master) rangeOf(ctx context.Context, q rocketmq.Queue) (r QueueRange, err error) {
	r.Queue = m.shown(q)
	if r.First, err = m.offset(ctx, protocol.MinOffsetRequest(q)); err == nil {
		r.End, err = m.offset(ctx, protocol.MaxOffsetRequest(q))
	}
	// Brokers answer -1 for a queue that has no files yet.
	r.First, r.End = max(r.First, 0), max(r.End, 0)
	return r, err
}

func (m master) offset(ctx context.Context, request *remoting.Command) (int64, error) {
	answer, err := m.call(ctx, request)
	if err != nil {
		return 0, err
	}
	return protocol.ParseOffset(answer)
}

// shown returns q as the application knows it.
func (c cluster) shown(q rocketmq.Queue) rocketmq.Queue {
	q.Topic = c.Namespace.Strip(q.Topic)
	return q
}
