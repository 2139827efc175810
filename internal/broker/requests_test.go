package broker_test

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const invisibleTime = 20 * time.Second

func createTopic(name string, queues, perm int, more ...any) *remoting.Command {
	return command(protocol.ReqCreateTopic, append(more, "topic", name, "defaultTopic", protocol.TemplateTopic,
		"readQueueNums", queues, "writeQueueNums", queues, "perm", perm, "topicFilterType", "SINGLE_TAG", "order", false)...)
}

// pullStored relies on the filter of a heartbeat.
func pullStored(group string, version int) *remoting.Command {
	return command(protocol.ReqPull, "consumerGroup", group, "topic", topic, "queueId", 0, "queueOffset", 0, "maxMsgNums", 32,
		"sysFlag", 0, "commitOffset", 0, "suspendTimeoutMillis", 0, "subVersion", version)
}

// fallback is an ordinary send to the retry topic.
func fallback(retries, limit int) *remoting.Command {
	s := send(rocketmq.Queue{Topic: protocol.RetryTopic(group)}, fmt.Sprint("try ", retries), protocol.PropRetryTopic, topic)
	s.Retries, s.MaxRetries = retries, limit
	return s.Command()
}

func queryByKey(key string) *remoting.Command {
	return command(protocol.ReqQueryByKey, "topic", topic, "key", key, "maxNum", 10, "beginTimestamp", 0, "endTimestamp", int64(math.MaxInt64))
}

func pop(group string, count int, ordered bool, wait time.Duration) *remoting.Command {
	return command(protocol.ReqPop, "consumerGroup", group, "topic", topic, "queueId", -1, "maxMsgNums", count, "order", ordered,
		"invisibleTime", invisibleTime.Milliseconds(), "pollTime", wait.Milliseconds(), "bornTime", 0, "initMode", 0)
}

// leaseFields name a message of queue 0, by the answer that leased it.
func leaseFields(group string, leased *remoting.Command, start, offset int) []any {
	f := leased.Fields
	handle := fmt.Sprintf("%d %s %s %s 0 broker-a 0 %d", start, f.Get("popTime"), f.Get("invisibleTime"), f.Get("reviveQid"), offset)
	return []any{"consumerGroup", group, "topic", topic, "queueId", 0, "offset", offset, "extraInfo", handle}
}

func ack(group string, leased *remoting.Command, start, offset int) *remoting.Command {
	return command(protocol.ReqAck, leaseFields(group, leased, start, offset)...)
}

func changeInvisible(group string, leased *remoting.Command, start, offset int, d time.Duration) *remoting.Command {
	return command(protocol.ReqChangeInvisible, append(leaseFields(group, leased, start, offset), "invisibleTime", d.Milliseconds())...)
}

func pullFrom(q rocketmq.Queue) *remoting.Command {
	p := pull(0, "*")
	p.Queue = q
	return p.Command()
}

func prepare(q rocketmq.Queue, body string) *remoting.Command {
	s := send(q, body, protocol.PropTransaction, "true", protocol.PropProducerGroup, "shop", protocol.PropUniqueKey, "TX-"+body)
	s.SysFlag = protocol.FlagPrepared
	return s.Command()
}

// endTransaction decides the transaction of a send's answer.
func endTransaction(sent *remoting.Command, group string, decision protocol.SysFlag) *remoting.Command {
	logOffset, _ := strconv.ParseInt(sent.Fields.Get("msgId")[16:], 16, 64)
	return decide(group, sent.Fields.Get("queueOffset"), fmt.Sprint(logOffset), decision)
}

func decide(group, offset, logOffset string, decision protocol.SysFlag) *remoting.Command {
	return command(protocol.ReqEndTransaction, "producerGroup", group, "tranStateTableOffset", offset, "commitLogOffset", logOffset,
		"commitOrRollback", decision, "fromTransactionCheck", false, "msgId", "id")
}

func recall(topic, handle string) *remoting.Command {
	return command(protocol.ReqRecall, "topic", topic, "recallHandle", handle)
}

func reply(clientID string) *remoting.Command {
	c := send(rocketmq.Queue{Topic: "DefaultCluster_REPLY_TOPIC"}, "pong", protocol.PropReplyTo, clientID, protocol.PropCorrelationID, "c1").Command()
	c.Code = protocol.ReqReply
	return c
}
