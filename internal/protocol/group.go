package protocol

import (
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// The values of a heartbeat's enums.
const (
	ExpressionTag = "TAG"
	ExpressionSQL = "SQL92"

	ConsumePush = "CONSUME_PASSIVELY"
	ConsumePull = "CONSUME_ACTIVELY"
	ConsumePop  = "CONSUME_POP"

	ModelClustering = "CLUSTERING"
	ModelBroadcast  = "BROADCASTING"

	FromLastOffset  = "CONSUME_FROM_LAST_OFFSET"
	FromFirstOffset = "CONSUME_FROM_FIRST_OFFSET"
	FromTimestamp   = "CONSUME_FROM_TIMESTAMP"
)

// Subscription is a group's filter on one topic.
type Subscription struct {
	Topic      string   `json:"topic"`
	Expression string   `json:"subString"`
	Type       string   `json:"expressionType"`
	Tags       []string `json:"tagsSet,omitempty"`
	TagHashes  []int32  `json:"codeSet,omitempty"`
	// Version is in milliseconds, like Java's: the greatest in a group wins.
	Version int64 `json:"subVersion"`
}

// Unfiltered returns the subscription to every message of a topic.
func Unfiltered(topic string) *Subscription {
	return &Subscription{Topic: topic, Expression: "*", Type: ExpressionTag}
}

// ConsumerData is one group's part of a heartbeat.
type ConsumerData struct {
	Group         string         `json:"groupName"`
	Type          string         `json:"consumeType"`
	Model         string         `json:"messageModel"`
	From          string         `json:"consumeFromWhere"`
	Subscriptions []Subscription `json:"subscriptionDataSet"`
}

// ProducerData is one producer group's part of a heartbeat.
type ProducerData struct {
	Group string `json:"groupName"`
}

// Heartbeat makes the connection that carries it a member of the groups in it.
type Heartbeat struct {
	ClientID  string         `json:"clientID"`
	Producers []ProducerData `json:"producerDataSet,omitempty"`
	Consumers []ConsumerData `json:"consumerDataSet,omitempty"`
}

// Command returns the request.
func (h Heartbeat) Command() *remoting.Command {
	return &remoting.Command{Code: ReqHeartbeat, Body: mustJSON(h)}
}

// UnregisterRequest leaves a producer group or a consumer group; the other is "".
func UnregisterRequest(clientID, producerGroup, consumerGroup string) *remoting.Command {
	c := &remoting.Command{Code: ReqUnregister}
	c.Fields.Add("clientID", clientID)
	c.Fields.Add("producerGroup", producerGroup)
	c.Fields.Add("consumerGroup", consumerGroup)
	return c
}

// MembersRequest asks a broker for a group's client ids.
func MembersRequest(group string) *remoting.Command { return GroupRequest(ReqMembers, group) }

// Members is the body of the answer to [MembersRequest].
type Members struct {
	IDs []string `json:"consumerIdList"`
}

// ParseMembers returns the client ids in Java's order. An id that is listed
// twice stays twice, since Java members count it twice.
func ParseMembers(body []byte) ([]string, error) {
	members, err := Unmarshal[Members](body)
	slices.SortFunc(members.IDs, JavaCompare)
	return members.IDs, err
}

// Locks is the body of a request to lock or unlock queues of one broker.
type Locks struct {
	Group    string         `json:"consumerGroup"`
	ClientID string         `json:"clientId"`
	Queues   []MessageQueue `json:"mqSet"`
}

// LockRequest returns a request with the code [ReqLock] or [ReqUnlock].
func LockRequest(code int32, group, clientID string, queues []rocketmq.Queue) *remoting.Command {
	locks := Locks{Group: group, ClientID: clientID}
	for _, q := range queues {
		locks.Queues = append(locks.Queues, MessageQueue(q))
	}
	return &remoting.Command{Code: code, Body: mustJSON(locks)}
}

// Locked is the body of the answer to a lock request.
type Locked struct {
	Queues []MessageQueue `json:"lockOKMQSet"`
}

// FilterCheck asks a broker whether it can run a subscription's filter.
type FilterCheck struct {
	ClientID     string       `json:"clientId"`
	Group        string       `json:"group"`
	Subscription Subscription `json:"subscriptionData"`
}

// Command returns the request.
func (f FilterCheck) Command() *remoting.Command {
	return &remoting.Command{Code: ReqCheckFilter, Body: mustJSON(f)}
}
