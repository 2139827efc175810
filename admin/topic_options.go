package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/setting"
)

const (
	defaultQueues = 8
	maxQueues     = 1 << 16

	attributeMessageType   = "message.type"
	attributeCleanupPolicy = "cleanup.policy"
	attributeQueueType     = "queue.type"
)

// attributeDefaults are what RocketMQ 5 takes an absent attribute for.
var attributeDefaults = map[string]string{
	attributeMessageType:   string(Normal),
	attributeCleanupPolicy: "DELETE",
	attributeQueueType:     "SimpleCQ",
}

// MessageType is the kind of message that a RocketMQ 5 topic is meant for. The
// proxy enforces it, and brokers do not.
type MessageType string

// The message types.
const (
	Normal      MessageType = "NORMAL"
	FIFO        MessageType = "FIFO"
	Delay       MessageType = "DELAY"
	Transaction MessageType = "TRANSACTION"
	// Mixed takes every kind, on brokers that set enableMixedMessageType.
	Mixed MessageType = "MIXED"
)

// Permission says whether a topic can be consumed from and sent to.
type Permission int

// The permissions.
const (
	NoAccess  Permission = 0
	WriteOnly Permission = protocol.PermWrite
	ReadOnly  Permission = protocol.PermRead
	ReadWrite            = ReadOnly | WriteOnly
)

// TopicOption is a setting for [Admin.CreateTopic] and [Admin.UpdateTopic].
type TopicOption interface{ applyToTopic(*topicSettings) error }

type topicOption func(*topicSettings) error

func (o topicOption) applyToTopic(s *topicSettings) error { return o(s) }

// topicSettings holds what was asked for. The rest is zero.
type topicSettings struct {
	Placement
	queues, readQueues int
	permission         *Permission
	attributes         map[string]string
}

// WithQueues sets the number of queues on each broker. The default is 8.
// Lowering it stops sends to the other queues but leaves them readable, so that
// nothing in them is stranded. Any change moves sharding keys to other queues.
func WithQueues(n int) TopicOption {
	return topicOption(func(s *topicSettings) error {
		return setting.Set(&s.queues, "WithQueues", n, 1, maxQueues)
	})
}

// WithReadQueues sets the number of queues on each broker that consumers read.
// It retires the queues that [WithQueues] has closed, once they are drained.
func WithReadQueues(n int) TopicOption {
	return topicOption(func(s *topicSettings) error {
		return setting.Set(&s.readQueues, "WithReadQueues", n, 1, maxQueues)
	})
}

// WithPermission opens or closes the topic. The default is [ReadWrite].
func WithPermission(p Permission) TopicOption {
	return topicOption(func(s *topicSettings) error {
		if s.permission = &p; p&^ReadWrite != 0 {
			return protocol.Invalid("WithPermission", "%d is not one of the permissions", p)
		}
		return nil
	})
}

// WithMessageType sets the topic's message type. It needs RocketMQ 5.
func WithMessageType(t MessageType) TopicOption {
	t = MessageType(strings.ToUpper(strings.TrimSpace(string(t))))
	if known := []MessageType{Normal, FIFO, Delay, Transaction, Mixed}; !slices.Contains(known, t) {
		return topicOption(func(*topicSettings) error { return protocol.Invalid("WithMessageType", "%q is not among %q", t, known) })
	}
	return WithAttribute(attributeMessageType, string(t))
}

// WithCompaction makes a new topic keep the latest message of each key, in
// place of expiring messages by age. It needs RocketMQ 5.
func WithCompaction() TopicOption { return WithAttribute(attributeCleanupPolicy, "COMPACTION") }

// WithAttribute sets any of RocketMQ 5's topic attributes, such as "reserve.time".
func WithAttribute(name, value string) TopicOption {
	name, value = strings.TrimPrefix(strings.TrimSpace(name), "+"), strings.TrimSpace(value)
	return topicOption(func(s *topicSettings) error {
		if name == "" || value == "" || strings.ContainsAny(name+value, ",=") {
			return protocol.Invalid("WithAttribute", "%q or %q is empty or contains , or =", name, value)
		}
		s.attributes[name] = value
		return nil
	})
}

func newTopicSettings(options []TopicOption) (*topicSettings, error) {
	s := &topicSettings{attributes: make(map[string]string)}
	return s, applyAll(options, s, TopicOption.applyToTopic)
}

func applyAll[Option comparable, Settings any](options []Option, s Settings, apply func(Option, Settings) error) error {
	var none Option
	for _, option := range options {
		if option == none {
			return setting.ErrNilOption
		}
		if err := apply(option, s); err != nil {
			return err
		}
	}
	return nil
}

// create returns the settings of a new topic.
func (s *topicSettings) create(topic string) (protocol.TopicConfig, error) {
	config, _, err := s.update(protocol.NewTopicConfig(topic, cmp.Or(s.queues, defaultQueues)))
	config.Attributes = s.attributes
	return config, err
}

// update returns the settings to send to a broker that has old. Of the
// attributes only the changed ones remain, as brokers refuse to be given some
// of them twice.
func (s *topicSettings) update(old protocol.TopicConfig) (config protocol.TopicConfig, changed bool, err error) {
	config = old
	config.WriteQueues = cmp.Or(s.queues, old.WriteQueues)
	config.ReadQueues = cmp.Or(s.readQueues, max(old.ReadQueues, s.queues))
	if s.readQueues != 0 && s.readQueues < config.WriteQueues {
		return config, false, protocol.Invalid("WithReadQueues", "%d would leave some of the %d queues that take messages unread", s.readQueues, config.WriteQueues)
	}
	if s.permission != nil {
		config.Perm = old.Perm&^int(ReadWrite) | int(*s.permission)
	}
	config.Attributes = maps.Clone(s.attributes)
	maps.DeleteFunc(config.Attributes, func(name, value string) bool {
		return value == cmp.Or(old.Attributes[name], attributeDefaults[name])
	})
	return config, routed(config, "") != routed(old, "") || len(config.Attributes) > 0, nil
}

// routed returns the part of a broker's settings that shows in the route.
func routed(config protocol.TopicConfig, broker string) protocol.QueueData {
	return protocol.QueueData{Broker: broker, ReadQueues: config.ReadQueues, WriteQueues: config.WriteQueues, Perm: config.Perm}
}
