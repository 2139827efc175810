package broker

import (
	"maps"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	permReadWrite  = protocol.PermRead | protocol.PermWrite
	templateQueues = 8

	// Messages wait in these topics before they reach their own.
	scheduleTopic = "SCHEDULE_TOPIC_XXXX"
	halfTopic     = "RMQ_SYS_TRANS_HALF_TOPIC"
	timerTopic    = "rmq_sys_wheel_timer"

	// abandonedTopic keeps transactions that were never decided.
	abandonedTopic = "TRANS_CHECK_MAX_TIME_TOPIC"
	replyTopic     = ClusterName + "_REPLY_TOPIC"
)

// closedTopics take no sends.
var closedTopics = []string{scheduleTopic, halfTopic, "RMQ_SYS_TRANS_OP_HALF_TOPIC", abandonedTopic, "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT"}

type topicConfig struct {
	Name        string            `json:"topicName"`
	ReadQueues  int               `json:"readQueueNums"`
	WriteQueues int               `json:"writeQueueNums"`
	Perm        int               `json:"perm"`
	FilterType  string            `json:"topicFilterType"`
	SysFlag     int               `json:"topicSysFlag"`
	Order       bool              `json:"order"`
	Attributes  map[string]string `json:"attributes,omitempty"`

	unlisted bool // its route was deleted at the name servers
}

func (b *Broker) addSystemTopics() {
	if !b.cluster.config.NoAutoCreate {
		b.ensureTopic(protocol.TemplateTopic, templateQueues).Perm |= protocol.PermInherit
	}
	b.ensureTopic(ClusterName, 16).Perm |= protocol.PermInherit
	b.ensureTopic(scheduleTopic, len(b.cluster.config.DelayLevels))
	for _, name := range []string{b.name, protocol.TraceTopic, replyTopic} {
		b.ensureTopic(name, 1)
	}
}

func isSystemTopic(name string) bool {
	return name == protocol.TemplateTopic || name == protocol.TraceTopic || strings.HasPrefix(name, "rmq_sys_") || slices.Contains(closedTopics, name)
}

// ensureTopic returns the topic, which gets that many queues if it is new.
func (b *Broker) ensureTopic(name string, queues int) *topicConfig {
	if b.topics[name] == nil {
		b.topics[name] = &topicConfig{Name: name, ReadQueues: queues, WriteQueues: queues, Perm: permReadWrite, FilterType: "SINGLE_TAG"}
	}
	return b.topics[name]
}

// checkTopicName refuses a bad name. In 5.x, retry and dead-letter topics may be longer than others.
func (b *Broker) checkTopicName(name string) *remoting.Command {
	check := protocol.CheckTopic
	if !b.cluster.isV4() && (protocol.IsRetryTopic(name) || strings.HasPrefix(name, protocol.DeadLetterPrefix)) {
		check = protocol.CheckGroupTopic
	}
	if err := check(name); err != nil {
		return b.invalid("The specified topic is illegal: %v", err)
	}
	return nil
}

func (b *Broker) createTopic(r *call) *remoting.Command {
	name := r.text("topic")
	if refusal := b.checkTopicName(name); refusal != nil {
		return refusal
	}
	if isSystemTopic(name) {
		return b.refuseSystemTopic(name)
	}
	t := &topicConfig{
		Name:        name,
		ReadQueues:  int(r.number("readQueueNums")),
		WriteQueues: int(r.number("writeQueueNums")),
		Perm:        int(r.number("perm")),
		FilterType:  r.text("topicFilterType"),
		SysFlag:     int(r.number("topicSysFlag")),
		Order:       r.Fields.Bool("order"),
	}
	if !b.cluster.isV4() {
		var current map[string]string
		if old := b.topics[name]; old != nil {
			current = old.Attributes
		}
		var err error
		if t.Attributes, err = alter(topicAttributes, current, parseChanges(r.text("attributes")), b.topics[name] == nil); err != nil {
			return refuse(rocketmq.CodeSystemError, "%v", err)
		}
	}
	b.topics[name] = t
	return success()
}

// readableTopic returns the topic of a pull or a pop, or the refusal.
func (b *Broker) readableTopic(key queueKey) (*topicConfig, *remoting.Command) {
	t := b.topics[key.topic]
	switch {
	case t == nil:
		return nil, topicNotFound(key.topic)
	case t.Perm&protocol.PermRead == 0:
		return nil, refuse(rocketmq.CodeNoPermission, "the topic[%s] pulling message is forbidden", key.topic)
	case key.id >= t.ReadQueues:
		return nil, b.invalid("queueId[%d] is illegal, topic:[%s] topicConfig.readQueueNums:[%d]", key.id, key.topic, t.ReadQueues)
	}
	return t, nil
}

func topicNotFound(name string) *remoting.Command {
	return refuse(rocketmq.CodeTopicNotFound, "topic[%s] not exist, apply first please!", name)
}

func (b *Broker) refuseSystemTopic(name string) *remoting.Command {
	return b.invalid("The topic[%s] is conflict with system topic.", name)
}

// dataVersion goes with a table of settings. Java's tools expect one.
type dataVersion struct {
	Counter int `json:"counter"`
}

func (b *Broker) listTopics(*call) *remoting.Command {
	return jsonAnswer(struct {
		Topics  map[string]*topicConfig `json:"topicConfigTable"`
		Version dataVersion             `json:"dataVersion"`
	}{Topics: b.topics})
}

func (b *Broker) describeTopic(r *call) *remoting.Command {
	t := b.topics[r.text("topic")]
	if t == nil {
		return topicNotFound(r.text("topic"))
	}
	return jsonAnswer(t)
}

// deleteTopic drops a topic's settings and queues, and in 5.x its offsets and POP retry topics.
func (b *Broker) deleteTopic(r *call) *remoting.Command {
	name := r.text("topic")
	if isSystemTopic(name) {
		return b.refuseSystemTopic(name)
	}
	doomed := map[string]bool{name: true}
	for key := range b.offsets {
		if key.topic == name && !b.cluster.isV4() {
			doomed[popRetryTopic(key.group, name)] = true
		}
	}
	maps.DeleteFunc(b.topics, func(topic string, _ *topicConfig) bool { return doomed[topic] })
	for key, q := range b.queues {
		if doomed[key.topic] {
			q.min, q.entries = 0, nil
		}
	}
	if !b.cluster.isV4() {
		b.forgetProgress(func(key groupQueue) bool { return doomed[key.topic] })
	}
	return success()
}
