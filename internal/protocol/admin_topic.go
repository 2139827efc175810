package protocol

import (
	"maps"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq/remoting"
)

// TopicConfig is a topic's settings on one broker, and the body of the answer
// to [ReqTopicConfig].
type TopicConfig struct {
	Name        string            `json:"topicName"`
	ReadQueues  int               `json:"readQueueNums"`
	WriteQueues int               `json:"writeQueueNums"`
	Perm        int               `json:"perm"`
	FilterType  string            `json:"topicFilterType"`
	SysFlag     int               `json:"topicSysFlag"`
	Order       bool              `json:"order"`
	Attributes  map[string]string `json:"attributes,omitempty"`
}

// NewTopicConfig returns the settings of an ordinary topic.
func NewTopicConfig(name string, queues int) TopicConfig {
	return TopicConfig{Name: name, ReadQueues: queues, WriteQueues: queues, Perm: PermRead | PermWrite, FilterType: "SINGLE_TAG"}
}

// Command returns the request that creates the topic or replaces its settings.
// Attributes that it does not list keep their values.
func (t TopicConfig) Command() *remoting.Command {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(t.Attributes)) {
		changes = append(changes, "+"+name+"="+t.Attributes[name])
	}
	c := TopicRequest(ReqCreateTopic, t.Name)
	c.Fields.Add("defaultTopic", TemplateTopic)
	c.Fields.AddInt("readQueueNums", int64(t.ReadQueues))
	c.Fields.AddInt("writeQueueNums", int64(t.WriteQueues))
	c.Fields.AddInt("perm", int64(t.Perm))
	c.Fields.Add("topicFilterType", t.FilterType)
	c.Fields.AddInt("topicSysFlag", int64(t.SysFlag))
	c.Fields.AddBool("order", t.Order)
	c.Fields.Add("attributes", strings.Join(changes, ","))
	return c
}

// TopicConfigs is the body of the answer to [ReqAllTopicConfigs].
type TopicConfigs struct {
	Topics map[string]TopicConfig `json:"topicConfigTable"`
}

// TopicGroups is the body of the answer to [ReqTopicGroups]: the groups that
// subscribe to a topic or have offsets in it.
type TopicGroups struct {
	Groups []string `json:"groupList"`
}

// IsSystemTopic reports whether the broker b keeps the topic for its own use.
func IsSystemTopic(topic string, b BrokerData) bool {
	kind, _ := cutKind(topic)
	return kind != "" || isSystemName(topic) || strings.HasPrefix(topic, "RMQ_SYS_") ||
		slices.Contains([]string{b.Name, b.Cluster, ReplyTopic(b.Cluster), "CHECKPOINT_TOPIC", "DefaultHeartBeatSyncerTopic"}, topic)
}
