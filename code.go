package rocketmq

// Code is the status of a server's answer.
type Code int32

// The codes that RocketMQ 4.9 and 5.x answer with.
const (
	CodeSuccess             Code = 0
	CodeSystemError         Code = 1
	CodeBusy                Code = 2
	CodeUnsupported         Code = 3
	CodeFlushTimeout        Code = 10
	CodeReplicaUnavailable  Code = 11
	CodeReplicaTimeout      Code = 12
	CodeMessageIllegal      Code = 13
	CodeNotWritable         Code = 14
	CodeNoPermission        Code = 16
	CodeTopicNotFound       Code = 17
	CodePullNothingNew      Code = 19
	CodePullRetry           Code = 20
	CodePullOffsetMoved     Code = 21
	CodeQueryNotFound       Code = 22
	CodeBadFilter           Code = 23
	CodeSubscriptionUnknown Code = 24
	CodeSubscriptionStale   Code = 25
	CodeGroupNotFound       Code = 26
	CodeFilterMissing       Code = 27
	CodeFilterStale         Code = 28
	CodeInvalidParameter    Code = 29
	CodeConsumerOffline     Code = 206
	CodeMessageNotFound     Code = 208
	CodePollingFull         Code = 209
	CodePollingTimeout      Code = 210
	CodeFlowControl         Code = 215
	CodeWrongBroker         Code = 501
	CodeIllegalOperation    Code = 604
	CodeGoAway              Code = 1500
)
