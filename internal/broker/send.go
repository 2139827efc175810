package broker

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	maxBodySize = 4 << 20
	region      = "DefaultRegion"
	propRegion  = "MSG_REGION"
	propTraceOn = "TRACE_ON"
)

// sendFieldsV1 are the long names of the fields that V2 calls a to m.
var sendFieldsV1 = [...]string{
	"producerGroup", "topic", "defaultTopic", "defaultTopicQueueNums", "queueId", "sysFlag",
	"bornTimestamp", "flag", "properties", "reconsumeTimes", "unitMode", "maxReconsumeTimes", "batch",
}

// sendField returns the name that this request uses for a field with a long name.
func (r *call) sendField(long string) string {
	if r.Code == protocol.ReqSendV1 || r.Code == protocol.ReqReplyV1 {
		return long
	}
	i := slices.Index(sendFieldsV1[:], long)
	return "abcdefghijklm"[i : i+1]
}

// accept checks a send or a reply and returns its message, or the refusal.
func (b *Broker) accept(r *call) (message, *remoting.Command) {
	m := message{
		queueKey:   queueKey{r.text(r.sendField("topic")), int(r.number(r.sendField("queueId")))},
		flag:       int32(r.number(r.sendField("flag"))),
		sysFlag:    protocol.SysFlag(r.number(r.sendField("sysFlag"))),
		bornAt:     r.number(r.sendField("bornTimestamp")),
		bornHost:   r.session.host,
		retries:    int(r.number(r.sendField("reconsumeTimes"))),
		properties: rocketmq.Properties(r.text(r.sendField("properties"))),
		body:       r.Body,
	}
	if r.session.server != b.Server {
		return m, b.refuseOnReplica()
	}
	if refusal := b.checkTopicName(m.topic); refusal != nil {
		return m, refusal
	}
	if slices.Contains(closedTopics, m.topic) {
		return m, refuse(rocketmq.CodeNoPermission, "Sending message to topic[%s] is forbidden.", m.topic)
	}
	t := b.topics[m.topic]
	if t == nil {
		if t = b.autoCreate(m.topic, r); t == nil {
			return m, topicNotFound(m.topic)
		}
	}
	// A topic's write permission only shapes routes: real brokers do not check it here.
	if m.id >= max(t.ReadQueues, t.WriteQueues) {
		return m, b.invalid("request queueId[%d] is illegal, topic %s", m.id, m.topic)
	}
	if m.id < 0 {
		m.id = rand.IntN(max(t.WriteQueues, 1))
	}
	return m, nil
}

func (b *Broker) refuseOnReplica() *remoting.Command {
	if b.cluster.isV4() {
		return refuse(rocketmq.CodeNotWritable, "service not available now, the broker is a slave")
	}
	return refuse(rocketmq.CodeBusy, "[REJECTREQUEST]system busy, start flow control for a while")
}

func (b *Broker) autoCreate(name string, r *call) *topicConfig {
	if template := b.topics[r.text(r.sendField("defaultTopic"))]; template != nil && template.Perm&protocol.PermInherit != 0 {
		return b.ensureTopic(name, max(0, min(int(r.number(r.sendField("defaultTopicQueueNums"))), template.WriteQueues)))
	}
	if protocol.IsRetryTopic(name) {
		return b.ensureTopic(name, 1)
	}
	return nil
}

func (b *Broker) send(r *call) *remoting.Command {
	m, refusal := b.accept(r)
	if refusal != nil {
		return refusal
	}
	if b.cluster.isV4() {
		m.set(protocol.PropCluster, ClusterName)
	} else {
		if len(m.body) == 0 {
			return refuse(rocketmq.CodeSystemError, "java.lang.NullPointerException: the body is empty")
		}
		m.remove(protocol.PropPopHandle, protocol.PropCluster, propRegion, propTraceOn)
		m.properties += propRegion + "\x01" + region + "\x02" + propTraceOn + "\x01true\x02" + protocol.PropCluster + "\x01" + ClusterName + "\x02"
	}
	if r.Fields.Bool(r.sendField("batch")) {
		return b.sendBatch(m)
	}
	return b.sendOne(r, m)
}

func (b *Broker) sendOne(r *call, m message) *remoting.Command {
	askedQueue := m.id
	if protocol.IsRetryTopic(m.topic) {
		if refusal := b.divertExhausted(r, &m); refusal != nil {
			return refusal
		}
	}
	if !b.cluster.isV4() && m.property(protocol.PropUniqueKey) == "" {
		m.set(protocol.PropUniqueKey, newUniqueKey())
	}
	if b.compacts(m.topic) && m.property(protocol.PropKeys) == "" {
		return refuse(rocketmq.CodeMessageIllegal, "Required message key is missing")
	}
	store := b.put
	if m.isHalf() {
		store = b.prepare
	}
	stored, refusal := store(m)
	if refusal != nil {
		return refusal
	}
	answer := sendAnswer(askedQueue, stored)
	if !b.cluster.isV4() {
		answer.Fields.Add("transactionId", m.property(protocol.PropUniqueKey))
	}
	if stored.topic == timerTopic && !protocol.IsRetryTopic(m.topic) {
		answer.Fields.Add("recallHandle", b.recallHandle(stored))
	}
	return answer
}

func (b *Broker) compacts(topic string) bool {
	return b.topics[topic].Attributes["cleanup.policy"] == "COMPACTION"
}

// sendBatch stores a batch's entries as they are: their own delay, timer and
// transaction marks are not examined.
func (b *Broker) sendBatch(batch message) *remoting.Command {
	switch {
	case !b.cluster.isV4() && protocol.IsRetryTopic(batch.topic):
		return refuse(rocketmq.CodeMessageIllegal, "batch request does not support retry group %s", batch.topic)
	case !b.cluster.isV4() && len(batch.body) > maxBodySize:
		return refuse(rocketmq.CodeSystemError, "java.lang.RuntimeException: message body size exceeded")
	case batch.sysFlag&transactionMask != 0, batch.delayLevel() > 0, batch.exceedsLimits():
		return illegalMessage()
	}
	messages, ok := splitBatch(batch)
	if !ok {
		return refuse(rocketmq.CodeSystemError, "java.nio.BufferUnderflowException: the batch is malformed")
	}
	return sendAnswer(batch.id, b.append(messages...)...)
}

func (m *message) exceedsLimits() bool {
	return len(m.body) > maxBodySize || len(m.properties) > protocol.MaxPropertiesSize
}

func illegalMessage() *remoting.Command {
	return refuse(rocketmq.CodeMessageIllegal,
		"the message is illegal, maybe msg body or properties length not matched. msg body length limit %dB, msg properties length limit 32KB.", maxBodySize)
}

func sendAnswer(queueID int, stored ...*entry) *remoting.Command {
	ids := make([]string, len(stored))
	for i, e := range stored {
		ids[i] = e.offsetID()
	}
	answer := success()
	answer.Fields.Add("msgId", strings.Join(ids, ","))
	answer.Fields.AddInt("queueId", int64(queueID))
	answer.Fields.AddInt("queueOffset", stored[0].offset)
	answer.Fields.Add(propRegion, region)
	answer.Fields.AddBool(propTraceOn, true)
	return answer
}
