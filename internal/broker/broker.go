package broker

import (
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Broker is one named broker: its master, whose methods it has, and what it stores.
type Broker struct {
	*Server
	// Replica is nil unless [Config.Replicas] names the broker. It is never behind.
	Replica *Server

	topics       map[string]*topicConfig
	groupConfigs map[string]*groupConfig
	queues       map[queueKey]*queue
	log          []*entry // in log order
	logEnd       int64
	offsets      map[groupQueue]int64
	resets       map[groupQueue]int64 // offsets that the next pull is told to move to
	backlogIsOld bool

	waiting    map[*entry]*timer // delayed, timer and half messages
	recallable map[string]*entry // timer messages by recall handle

	modes         map[groupTopic]requestMode
	leases        map[groupQueue]map[lease]*timer
	orderedLeases map[groupQueue]*orderedLease
	pops          int
}

func newBroker(c *Cluster, name string) *Broker {
	b := &Broker{
		topics:        map[string]*topicConfig{},
		groupConfigs:  map[string]*groupConfig{},
		queues:        map[queueKey]*queue{},
		offsets:       map[groupQueue]int64{},
		resets:        map[groupQueue]int64{},
		waiting:       map[*entry]*timer{},
		recallable:    map[string]*entry{},
		modes:         map[groupTopic]requestMode{},
		leases:        map[groupQueue]map[lease]*timer{},
		orderedLeases: map[groupQueue]*orderedLease{},
	}
	b.Server = &Server{cluster: c, name: name, broker: b}
	b.addSystemTopics()
	return b
}

func (b *Broker) servers() []*Server {
	if b.Replica == nil {
		return []*Server{b.Server}
	}
	return []*Server{b.Server, b.Replica}
}

// handler serves one request code, under the cluster's mutex. It returns nil if
// it will answer later.
type handler struct {
	serve func(*Broker, *call) *remoting.Command
	// needs lists the header fields that must be present.
	needs string
}

// Requests that only operators' tools make.
const (
	reqGroupStatus = 223
	reqGroupConfig = 352
)

const (
	needsSendV1 = "producerGroup topic defaultTopic defaultTopicQueueNums queueId sysFlag bornTimestamp flag"
	needsSendV2 = "a b c d e f g h"
	needsPull   = "consumerGroup topic queueId queueOffset maxMsgNums sysFlag commitOffset suspendTimeoutMillis subVersion"
)

var handlers = map[int32]handler{
	protocol.ReqSendV1:        {(*Broker).send, needsSendV1},
	protocol.ReqSend:          {(*Broker).send, needsSendV2},
	protocol.ReqSendBatch:     {(*Broker).send, needsSendV2},
	protocol.ReqSendBack:      {(*Broker).sendBack, "offset group delayLevel"},
	protocol.ReqPull:          {(*Broker).pull, needsPull},
	protocol.ReqQueryOffset:   {(*Broker).queryOffset, "consumerGroup topic queueId"},
	protocol.ReqUpdateOffset:  {(*Broker).updateOffset, "consumerGroup topic queueId commitOffset"},
	protocol.ReqSearchOffset:  {(*Broker).searchOffset, "topic queueId timestamp"},
	protocol.ReqMaxOffset:     {(*Broker).maxOffset, "topic queueId"},
	protocol.ReqMinOffset:     {(*Broker).minOffset, "topic queueId"},
	protocol.ReqHeartbeat:     {withBody((*Broker).heartbeat), ""},
	protocol.ReqUnregister:    {(*Broker).unregister, "clientID"},
	protocol.ReqMembers:       {(*Broker).listMembers, "consumerGroup"},
	protocol.ReqLock:          {withBody((*Broker).lockQueues), ""},
	protocol.ReqUnlock:        {withBody((*Broker).unlockQueues), ""},
	protocol.ReqCreateTopic:   {(*Broker).createTopic, "topic defaultTopic readQueueNums writeQueueNums perm topicFilterType order"},
	protocol.ReqBrokerRuntime: {(*Broker).runtimeInfo, ""},
	protocol.ReqCheckFilter:   {withBody((*Broker).checkFilter), ""},

	protocol.ReqEndTransaction:   {(*Broker).endTransaction, "producerGroup tranStateTableOffset commitLogOffset commitOrRollback msgId"},
	protocol.ReqReplyV1:          {(*Broker).sendReply, needsSendV1},
	protocol.ReqReply:            {(*Broker).sendReply, needsSendV2},
	protocol.ReqRunningInfo:      {(*Broker).runningInfo, "consumerGroup clientId"},
	protocol.ReqConsumeDirectly:  {(*Broker).consumeDirectly, "consumerGroup clientId msgId"},
	reqGroupStatus:               {(*Broker).consumerStatus, "topic group"},
	protocol.ReqResetOffsets:     {(*Broker).resetOffsets, "topic group timestamp isForce"},
	protocol.ReqTopicGroups:      {(*Broker).topicGroups, "topic"},
	protocol.ReqTopicStats:       {(*Broker).topicStats, "topic"},
	protocol.ReqConsumeStats:     {(*Broker).consumeStats, "consumerGroup"},
	protocol.ReqGroupConnections: {(*Broker).groupConnections, "consumerGroup"},
	protocol.ReqQueryByKey:       {(*Broker).queryByKey, "topic key maxNum beginTimestamp endTimestamp"},
	protocol.ReqViewMessage:      {(*Broker).viewMessage, "offset"},
	protocol.ReqAllTopicConfigs:  {(*Broker).listTopics, ""},
	protocol.ReqDeleteTopic:      {(*Broker).deleteTopic, "topic"},
	protocol.ReqCreateGroup:      {(*Broker).createGroup, ""},
	protocol.ReqAllGroupConfigs:  {(*Broker).listGroups, ""},
	protocol.ReqDeleteGroup:      {(*Broker).deleteGroup, "groupName"},
}

// handlersV5 serve the requests that 4.9 lacks.
var handlersV5 = map[int32]handler{
	protocol.ReqLitePull:        {(*Broker).pull, needsPull},
	protocol.ReqRecall:          {(*Broker).recall, "topic recallHandle"},
	protocol.ReqTopicConfig:     {(*Broker).describeTopic, "topic"},
	reqGroupConfig:              {(*Broker).describeGroup, "group"},
	protocol.ReqAssignment:      {withBody((*Broker).assign), ""},
	protocol.ReqSetRequestMode:  {withBody((*Broker).setRequestMode), ""},
	protocol.ReqPop:             {(*Broker).pop, "consumerGroup topic queueId maxMsgNums invisibleTime pollTime bornTime initMode"},
	protocol.ReqAck:             {(*Broker).ack, "consumerGroup topic queueId offset extraInfo"},
	protocol.ReqBatchAck:        {withBody((*Broker).ackBatch), ""},
	protocol.ReqChangeInvisible: {(*Broker).changeInvisible, "consumerGroup topic queueId offset extraInfo invisibleTime"},
}

func (b *Broker) serve(r *call) *remoting.Command {
	if refusal := b.authenticate(r); refusal != nil {
		return refusal
	}
	h, known := handlers[r.Code]
	if !known && !b.cluster.isV4() {
		h, known = handlersV5[r.Code]
	}
	if !known {
		return unsupported(r)
	}
	for key := range strings.FieldsSeq(h.needs) {
		if !r.has(key) {
			return refuse(rocketmq.CodeSystemError, "the custom field <%s> is null", key)
		}
	}
	return h.serve(b, r)
}

// authenticate refuses a request that is not signed by a known account.
func (b *Broker) authenticate(r *call) *remoting.Command {
	accounts := b.cluster.config.Accounts
	if len(accounts) == 0 {
		return nil
	}
	key := r.text("AccessKey")
	secret, known := accounts[key]
	switch {
	case known && r.text("Signature") == remoting.Signature(r.Command, secret):
		return nil
	case b.cluster.isV4():
		return refuse(rocketmq.CodeSystemError, "org.apache.rocketmq.acl.common.AclException: Check signature failed for accessKey=%s", key)
	case known:
		return refuse(rocketmq.CodeNoPermission, "check signature failed.")
	}
	return refuse(rocketmq.CodeNoPermission, "User:%s is not found.", key)
}

// invalid refuses a bad parameter, for which 4.9 has no code of its own.
func (b *Broker) invalid(format string, args ...any) *remoting.Command {
	if b.cluster.isV4() {
		return refuse(rocketmq.CodeSystemError, format, args...)
	}
	return refuse(rocketmq.CodeInvalidParameter, format, args...)
}
