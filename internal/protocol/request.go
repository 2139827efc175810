// Package protocol builds RocketMQ's requests and reads its answers, records
// and JSON dialect. It does no I/O.
package protocol

import (
	"encoding/json"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// Requests to a broker.
const (
	ReqSendV1           = 10
	ReqPull             = 11
	ReqQueryByKey       = 12
	ReqQueryOffset      = 14
	ReqUpdateOffset     = 15
	ReqCreateTopic      = 17
	ReqAllTopicConfigs  = 21
	ReqBrokerRuntime    = 28
	ReqSearchOffset     = 29
	ReqMaxOffset        = 30
	ReqMinOffset        = 31
	ReqViewMessage      = 33
	ReqHeartbeat        = 34
	ReqUnregister       = 35
	ReqSendBack         = 36
	ReqEndTransaction   = 37
	ReqMembers          = 38
	ReqLock             = 41
	ReqUnlock           = 42
	ReqCheckFilter      = 46
	ReqCreateGroup      = 200
	ReqAllGroupConfigs  = 201
	ReqTopicStats       = 202
	ReqGroupConnections = 203
	ReqDeleteGroup      = 207
	ReqConsumeStats     = 208
	ReqDeleteTopic      = 215
	ReqResetOffsets     = 222
	ReqTopicGroups      = 300
	ReqSend             = 310
	ReqSendBatch        = 320
	ReqReplyV1          = 324
	ReqReply            = 325
	ReqTopicConfig      = 351 // unknown to 4.9
	ReqLitePull         = 361
	ReqRecall           = 370
	ReqAssignment       = 400
	ReqSetRequestMode   = 401
	ReqPop              = 200050
	ReqAck              = 200051
	ReqChangeInvisible  = 200053
	ReqBatchAck         = 200151
)

// Requests to a name server.
const (
	ReqRoute       = 105
	ReqClusterInfo = 106
	ReqAllTopics   = 206
	ReqDeleteRoute = 216
)

// Requests from a broker to a client.
const (
	ReqCheckTransaction = 39
	ReqMembersChanged   = 40
	ReqPushResetOffsets = 220
	ReqConsumerStatus   = 221
	ReqRunningInfo      = 307
	ReqConsumeDirectly  = 309
	ReqPushReply        = 326
)

// MessageQueue is a [rocketmq.Queue] as JSON bodies spell it. The two convert.
type MessageQueue struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	ID     int    `json:"queueId"`
}

// Invalid returns a [rocketmq.InvalidError].
func Invalid(what, format string, args ...any) error {
	return &rocketmq.InvalidError{What: what, Reason: fmt.Sprintf(format, args...)}
}

// queueRequest starts a request about one queue. The proxy needs bname to
// pass it on.
func queueRequest(code int32, q rocketmq.Queue) *remoting.Command {
	c := &remoting.Command{Code: code}
	c.Fields.Add("topic", q.Topic)
	c.Fields.AddInt("queueId", int64(q.ID))
	c.Fields.Add("bname", q.Broker)
	return c
}

// mustJSON encodes one of this package's own bodies, all of which can be encoded.
func mustJSON[T any](body T) []byte {
	encoded, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	return encoded
}

// TopicRequest returns a request whose only field is a topic.
func TopicRequest(code int32, topic string) *remoting.Command {
	c := &remoting.Command{Code: code}
	c.Fields.Add("topic", topic)
	return c
}

// GroupRequest returns a request whose only field is a group.
func GroupRequest(code int32, group string) *remoting.Command {
	c := &remoting.Command{Code: code}
	c.Fields.Add("consumerGroup", group)
	return c
}
