package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Topic is a topic as its brokers describe it. They need not agree.
type Topic struct {
	Name string
	// Brokers holds the settings by broker name.
	Brokers map[string]TopicConfig
}

// TopicConfig is a topic's settings on one broker.
type TopicConfig struct {
	// Queues take messages, and ReadQueues are consumed.
	Queues, ReadQueues int
	Permission         Permission
	// Type is [Normal] unless it was set, and always on 4.9.
	Type MessageType
	// Attributes holds those of RocketMQ 5's attributes that differ from their defaults.
	Attributes map[string]string
}

func newTopicConfig(config protocol.TopicConfig) TopicConfig {
	public := TopicConfig{
		Queues:     config.WriteQueues,
		ReadQueues: config.ReadQueues,
		Permission: Permission(config.Perm) & ReadWrite,
		Type:       cmp.Or(MessageType(config.Attributes[attributeMessageType]), Normal),
	}
	attributes := maps.Clone(config.Attributes)
	maps.DeleteFunc(attributes, func(name, value string) bool { return value == attributeDefaults[name] })
	if len(attributes) > 0 {
		public.Attributes = attributes
	}
	return public
}

// DescribeTopic returns a topic's settings, or [rocketmq.ErrTopicNotFound].
func (a *Admin) DescribeTopic(ctx context.Context, topic string) (Topic, error) {
	c, name, err := a.openTopic(topic)
	if err != nil {
		return Topic{}, err
	}
	route, err := c.route(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	configs, err := gather(c, "describe topic "+topic, route.Brokers, func(m master) (TopicConfig, error) {
		config, _, err := m.topicConfig(ctx, name)
		return newTopicConfig(config), err
	})
	return Topic{Name: c.Namespace.Strip(name), Brokers: configs}, err
}

// ListTopics returns the topics of the client's namespace in name order. It
// leaves out RocketMQ's own, and the retry and dead-letter topics of groups.
func (a *Admin) ListTopics(ctx context.Context) ([]Topic, error) {
	c, err := a.open()
	if err != nil {
		return nil, err
	}
	return list(ctx, c, "list topics", func(m master) (map[string]TopicConfig, error) {
		all, err := ask[protocol.TopicConfigs](ctx, m, &remoting.Command{Code: protocol.ReqAllTopicConfigs})
		configs := make(map[string]TopicConfig)
		for name, config := range all.Topics {
			if !protocol.IsSystemTopic(name, m.BrokerData) {
				configs[name] = newTopicConfig(config)
			}
		}
		return configs, err
	}, func(name string, brokers map[string]TopicConfig) Topic { return Topic{name, brokers} })
}

// topicConfig also returns the broker's version, if it answered at all.
func (m master) topicConfig(ctx context.Context, topic string) (config protocol.TopicConfig, version int32, err error) {
	answer, err := m.call(ctx, protocol.TopicRequest(protocol.ReqTopicConfig, topic))
	if answer == nil {
		return config, 0, err
	}
	switch {
	case err == nil:
		config, err = protocol.Unmarshal[protocol.TopicConfig](answer.Body)
	case errors.Is(err, rocketmq.ErrUnsupported):
		var all protocol.TopicConfigs
		all, err = ask[protocol.TopicConfigs](ctx, m, &remoting.Command{Code: protocol.ReqAllTopicConfigs})
		if config = all.Topics[topic]; err == nil && config.Name == "" {
			err = fmt.Errorf("%w: %s", rocketmq.ErrTopicNotFound, m.Namespace.Strip(topic))
		}
	}
	return config, answer.Version, err
}
