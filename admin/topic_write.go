package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	// routePatience covers a broker that missed its name server, and tells it at
	// its next regular registration, at most a minute later.
	routePatience = 70 * time.Second
	// announceInterval is how long a route may lag before its broker is prompted.
	announceInterval = 2 * time.Second
)

// CreateTopic creates a topic on every broker, or on those that a [Placement]
// chooses. It returns once the name server routes to it, so the client's
// producers and consumers can use it at once.
//
// It never changes a topic that a broker already has, so a service may call it
// at every start. If that topic contradicts an option, the error is [ErrExists].
func (a *Admin) CreateTopic(ctx context.Context, topic string, options ...TopicOption) error {
	c, name, err := a.openTopic(topic)
	if err != nil {
		return err
	}
	s, err := newTopicSettings(options)
	if err != nil {
		return err
	}
	fresh, err := s.create(name)
	if err != nil {
		return err
	}
	brokers, err := c.brokers(ctx, s.Placement)
	if err != nil {
		return err
	}
	route, err := c.route(ctx, name)
	if err != nil && !errors.Is(err, rocketmq.ErrTopicNotFound) {
		return err
	}
	configs, err := gather(c, "create topic "+topic, brokers, func(m master) (protocol.TopicConfig, error) {
		// Looking is costly on 4.9, which only lists all its topics at once.
		if len(s.attributes) > 0 || route != nil && route.Has(m.Name) {
			if old, err := m.topicToChange(ctx, name, s); !errors.Is(err, rocketmq.ErrTopicNotFound) {
				if _, changed, _ := s.update(old); err == nil && changed {
					err = fmt.Errorf("%w: %+v", ErrExists, newTopicConfig(old))
				}
				return old, err
			}
		}
		_, err := m.call(ctx, fresh.Command())
		return fresh, err
	})
	return errors.Join(err, c.awaitRoute(ctx, name, configs))
}

// UpdateTopic changes what the options name and keeps the rest, on every broker
// that has the topic or on those that a [Placement] chooses. It returns once
// the name server's route shows the change.
func (a *Admin) UpdateTopic(ctx context.Context, topic string, options ...TopicOption) error {
	c, name, err := a.openTopic(topic)
	if err != nil {
		return err
	}
	s, err := newTopicSettings(options)
	if err != nil {
		return err
	}
	route, err := c.route(ctx, name)
	if err != nil {
		return err
	}
	brokers, err := c.brokers(ctx, s.Placement)
	if err != nil {
		return err
	}
	if len(s.brokers) == 0 {
		brokers = slices.DeleteFunc(brokers, func(b protocol.BrokerData) bool { return !route.Has(b.Name) })
	}
	if len(brokers) == 0 {
		return fmt.Errorf("%w: %s is on none of the chosen brokers", rocketmq.ErrTopicNotFound, topic)
	}
	configs, err := gather(c, "update topic "+topic, brokers, func(m master) (protocol.TopicConfig, error) {
		return m.updateTopic(ctx, name, s)
	})
	return errors.Join(err, c.awaitRoute(ctx, name, configs))
}

func (m master) updateTopic(ctx context.Context, topic string, s *topicSettings) (protocol.TopicConfig, error) {
	old, err := m.topicToChange(ctx, topic, s)
	if err != nil {
		return old, err
	}
	config, changed, err := s.update(old)
	if changed {
		_, err = m.call(ctx, config.Command())
	}
	return config, err
}

// topicToChange refuses attributes on 4.9, which would drop them in silence.
func (m master) topicToChange(ctx context.Context, topic string, s *topicSettings) (protocol.TopicConfig, error) {
	config, version, err := m.topicConfig(ctx, topic)
	if len(s.attributes) > 0 && version != 0 && version < instance.FirstVersion5 {
		err = fmt.Errorf("%w: message types and other topic attributes need RocketMQ 5", rocketmq.ErrUnsupported)
	}
	return config, err
}

// awaitRoute refreshes the client's route until it shows the brokers' settings.
func (c cluster) awaitRoute(ctx context.Context, topic string, configs map[string]protocol.TopicConfig) error {
	ctx, cancel := context.WithTimeout(ctx, routePatience)
	defer cancel()
	announced := time.Now()
	for pause := instance.Reconnecting(); len(configs) > 0; {
		route, err := c.RefreshRoute(ctx, topic)
		if errors.Is(err, rocketmq.ErrClosed) {
			return err
		}
		maps.DeleteFunc(configs, func(broker string, config protocol.TopicConfig) bool {
			return err == nil && slices.Contains(route.Data.Queues, routed(config, broker))
		})
		if err == nil && time.Since(announced) >= announceInterval {
			for broker := range configs {
				master{c, route.Broker(broker)}.announce(ctx, topic)
			}
			announced = time.Now()
		}
		if len(configs) > 0 && !instance.Sleep(ctx, pause.Next()) {
			return fmt.Errorf("admin: the name server does not yet show the topic as it is on %q: %w", slices.Sorted(maps.Keys(configs)), ctx.Err())
		}
	}
	return nil
}

// announce has a RocketMQ 5 broker register a topic again. A name server ignores a
// change for good if another topic's registration has brought the same table version.
func (m master) announce(ctx context.Context, topic string) {
	config, version, err := m.topicConfig(ctx, topic)
	if err != nil || version < instance.FirstVersion5 {
		return
	}
	// The broker skips a request that equals what it has, so this one leaves out
	// the attributes or, where there are none, spells out a default.
	if len(config.Attributes) > 0 {
		config.Attributes = nil
	} else {
		config.Attributes = map[string]string{attributeMessageType: string(Normal)}
	}
	_, _ = m.call(ctx, config.Command()) // the route shows whether it worked
}

// DeleteTopic deletes a topic with its messages and its groups' offsets from
// every broker, and then its route from every name server. Stop its producers
// first, since by default a broker creates a topic that is sent to.
func (a *Admin) DeleteTopic(ctx context.Context, topic string) error {
	c, name, err := a.openTopic(topic)
	if err != nil {
		return err
	}
	route, err := c.route(ctx, name)
	if err != nil {
		return err
	}
	return c.deleteTopic(ctx, name, route.Brokers)
}

func (c cluster) deleteTopic(ctx context.Context, topic string, brokers []protocol.BrokerData) error {
	op := "delete topic " + c.Namespace.Strip(topic)
	// After a failure the route stays, so that the next attempt finds the brokers.
	if err := c.each(op, brokers, func(m master) error { return m.dropTopic(ctx, topic) }); err != nil {
		return err
	}
	addrs, err := c.NameServers(ctx)
	if err != nil {
		return err
	}
	var nameServers []protocol.BrokerData
	for _, addr := range addrs {
		nameServers = append(nameServers, protocol.BrokerData{Name: addr, Addrs: map[int64]string{protocol.MasterID: addr}})
	}
	return c.tell(ctx, op, nameServers, protocol.TopicRequest(protocol.ReqDeleteRoute, topic))
}

func (m master) dropTopic(ctx context.Context, topic string) error {
	config, version, err := m.topicConfig(ctx, topic)
	if errors.Is(err, rocketmq.ErrTopicNotFound) {
		return nil
	}
	if err == nil && version < instance.FirstVersion5 {
		err = m.rewindGroups(ctx, config)
	}
	if err == nil {
		_, err = m.call(ctx, protocol.TopicRequest(protocol.ReqDeleteTopic, topic))
	}
	return err
}

// rewindGroups zeroes the offsets that 4.9 keeps for a deleted topic. They
// would make groups skip the first messages of a new topic with that name.
func (m master) rewindGroups(ctx context.Context, topic protocol.TopicConfig) error {
	readers, err := ask[protocol.TopicGroups](ctx, m, protocol.TopicRequest(protocol.ReqTopicGroups, topic.Name))
	if err != nil {
		return err
	}
	var commits []*remoting.Command
	for _, group := range readers.Groups {
		for _, q := range m.firstQueues(topic.Name, topic.ReadQueues) {
			commits = append(commits, protocol.UpdateOffsetRequest(group, q, 0))
		}
	}
	return m.callAll(ctx, commits)
}
