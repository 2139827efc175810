package broker

import (
	"encoding/json"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// groupConfig is a consumer group's lasting settings.
type groupConfig struct {
	Name          string            `json:"groupName"`
	Consume       bool              `json:"consumeEnable"`
	FromMin       bool              `json:"consumeFromMinEnable"`
	Broadcast     bool              `json:"consumeBroadcastEnable"`
	Orderly       bool              `json:"consumeMessageOrderly,omitempty"`
	RetryQueues   int               `json:"retryQueueNums"`
	MaxRetries    int               `json:"retryMaxTimes"`
	BrokerID      int64             `json:"brokerId"`
	SlowBrokerID  int64             `json:"whichBrokerWhenConsumeSlowly"`
	NotifyChanges bool              `json:"notifyConsumerIdsChangedEnable"`
	Attributes    map[string]string `json:"attributes,omitempty"`
}

func newGroupConfig(name string) *groupConfig {
	return &groupConfig{
		Name: name, Consume: true, FromMin: true, Broadcast: true, NotifyChanges: true,
		RetryQueues: 1, MaxRetries: 16, SlowBrokerID: replicaID,
	}
}

// groupConfig returns a group's settings, creating the group if the broker may, or nil.
func (b *Broker) groupConfig(name string) *groupConfig {
	if b.groupConfigs[name] == nil && !b.cluster.config.NoAutoCreate && protocol.CheckGroup(name) == nil {
		b.groupConfigs[name] = newGroupConfig(name)
	}
	return b.groupConfigs[name]
}

func groupNotFound(name string) *remoting.Command {
	return refuse(rocketmq.CodeGroupNotFound, "subscription group [%s] does not exist", name)
}

// checkConsumes refuses a group that is unknown or switched off.
func (b *Broker) checkConsumes(name string) (refusal *remoting.Command) {
	switch group := b.groupConfig(name); {
	case group == nil:
		return groupNotFound(name)
	case !group.Consume:
		return refuse(rocketmq.CodeNoPermission, "subscription group no permission, %s", name)
	}
	return nil
}

func (b *Broker) createGroup(r *call) *remoting.Command {
	config := newGroupConfig("")
	err := json.Unmarshal(r.Body, config)
	if err != nil {
		return refuse(rocketmq.CodeSystemError, "%v", err)
	}
	if b.cluster.isV4() {
		config.Orderly, config.Attributes = false, nil
	} else {
		var current map[string]string
		if old := b.groupConfigs[config.Name]; old != nil {
			current = old.Attributes
		}
		if config.Attributes, err = alter(groupAttributes, current, config.Attributes, b.groupConfigs[config.Name] == nil); err != nil {
			return refuse(rocketmq.CodeSystemError, "%v", err)
		}
	}
	b.groupConfigs[config.Name] = config
	return success()
}

func (b *Broker) listGroups(*call) *remoting.Command {
	return jsonAnswer(struct {
		Groups  map[string]*groupConfig `json:"subscriptionGroupTable"`
		Version dataVersion             `json:"dataVersion"`
	}{Groups: b.groupConfigs})
}

// describeGroup creates the group that it is asked about, as a real broker does.
func (b *Broker) describeGroup(r *call) *remoting.Command {
	config := b.groupConfig(r.text("group"))
	if config == nil {
		return groupNotFound(r.text("group"))
	}
	return jsonAnswer(config)
}

func (b *Broker) deleteGroup(r *call) *remoting.Command {
	name, clean := r.text("groupName"), "cleanOffset"
	if b.cluster.isV4() {
		clean = "removeOffset"
	}
	delete(b.groupConfigs, name)
	if r.Fields.Bool(clean) {
		b.forgetProgress(func(key groupQueue) bool { return key.group == name })
	}
	return success()
}
