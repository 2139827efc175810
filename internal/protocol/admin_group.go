package protocol

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// ToolsGroup exists on every broker, for reading messages in no group's name.
const ToolsGroup = "TOOLS_CONSUMER"

// DefaultMaxRetries is a new group's limit.
const DefaultMaxRetries = 16

// GroupConfig is a group's settings on one broker.
type GroupConfig struct {
	Name       string `json:"groupName"`
	Enabled    bool   `json:"consumeEnable"`
	MaxRetries int    `json:"retryMaxTimes"`
	// Ordered is unknown to 4.9.
	Ordered bool `json:"consumeMessageOrderly"`

	// all holds every setting, since an update resets those that it leaves out.
	all map[string]json.RawMessage
}

// NewGroupConfig returns the settings that a broker gives a group by itself.
func NewGroupConfig(name string) GroupConfig {
	return GroupConfig{Name: name, Enabled: true, MaxRetries: DefaultMaxRetries}
}

// UnmarshalJSON also keeps the settings that have no field here.
func (g *GroupConfig) UnmarshalJSON(data []byte) error {
	type fields GroupConfig
	if err := json.Unmarshal(data, &g.all); err != nil {
		return err
	}
	return json.Unmarshal(data, (*fields)(g))
}

// HasRetryQueue reports whether a send-back stores anything. It succeeds either way.
func (g GroupConfig) HasRetryQueue() bool {
	queues, _ := strconv.Atoi(string(g.all["retryQueueNums"]))
	return queues > 0
}

// Command returns the request that creates the group or replaces its settings.
func (g GroupConfig) Command() *remoting.Command {
	body := make(map[string]json.RawMessage)
	maps.Copy(body, g.all)
	// A broker takes attributes for a list of changes, and keeps them without one.
	delete(body, "attributes")
	_ = json.Unmarshal(mustJSON(g), &body) // lays the fields over the rest
	return &remoting.Command{Code: ReqCreateGroup, Body: mustJSON(body)}
}

// GroupConfigs is the body of the answer to [ReqAllGroupConfigs].
type GroupConfigs struct {
	Groups map[string]GroupConfig `json:"subscriptionGroupTable"`
}

// IsSystemGroup reports whether brokers keep the group for their own use.
func IsSystemGroup(group string) bool {
	return strings.HasPrefix(group, "CID_RMQ_SYS_") || slices.Contains([]string{
		ToolsGroup, "FILTERSRV_CONSUMER", "SELF_TEST_C_GROUP", "CID_DefaultHeartBeatSyncerTopic",
		"CID_ONS-HTTP-PROXY", "CID_ONSAPI_PULL", "CID_ONSAPI_PERMISSION", "CID_ONSAPI_OWNER",
	}, group)
}

// DeleteGroupRequest deletes a group and its offsets.
func DeleteGroupRequest(group string) *remoting.Command {
	c := &remoting.Command{Code: ReqDeleteGroup}
	c.Fields.Add("groupName", group)
	c.Fields.AddBool("cleanOffset", true)
	c.Fields.AddBool("removeOffset", true) // the name in 4.9
	return c
}

// GroupConnections is the body of the answer to [ReqGroupConnections].
type GroupConnections struct {
	Connections []struct {
		ClientID string `json:"clientId"`
		Addr     string `json:"clientAddr"`
		Language string `json:"language"`
	} `json:"connectionSet"`
	Subscriptions map[string]Subscription `json:"subscriptionTable"`
	Model         string                  `json:"messageModel"`
}

// ResetRequest makes live members go to an offset that was just committed for q.
//
// A broker that resets on the server, as 5.x does by default, takes the queue
// and the offset. Any other ignores both, and pushes to the members, for each
// queue of the topic, the lower of the committed offset and the offset of the
// timestamp. As -1 stands for the end, that is the committed offset.
func ResetRequest(group string, q rocketmq.Queue, offset int64) *remoting.Command {
	c := queueRequest(ReqResetOffsets, q)
	c.Fields.Add("group", group)
	c.Fields.AddInt("offset", offset)
	c.Fields.AddInt("timestamp", -1)
	c.Fields.AddBool("isForce", false)
	return c
}

// ResetAnswer is the body of the answer to [ResetRequest]: where members go.
type ResetAnswer struct {
	Offsets QueueMap[int64] `json:"offsetTable"`
}
