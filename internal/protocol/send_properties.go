package protocol

// PropertyEffect is what a property means for the message that carries it.
type PropertyEffect uint8

// The effects, which combine.
const (
	// Reserved properties are written by the library or the broker alone.
	Reserved PropertyEffect = 1 << iota
	// Unbatchable properties are overlooked in the entries of a batch.
	Unbatchable
	// Deferring properties put the message into an internal queue first.
	Deferring
	// NeedsTimers marks properties that only RocketMQ 5 acts on.
	NeedsTimers
)

// EffectOf returns what brokers make of a property's name.
func EffectOf(name string) PropertyEffect {
	switch name {
	case PropTimerDelaySec, PropTimerDelayMs, PropTimerDeliverMs:
		return Unbatchable | Deferring | NeedsTimers
	case PropDelayLevel, PropTransaction:
		return Unbatchable | Deferring
	case PropWait, PropCorrelationID, PropReplyTo, PropMessageType,
		"_SYS_MSG_PRIORITY_", "__LITE_TOPIC", "INNER_MULTI_DISPATCH",
		"__STARTDELIVERTIME": // the timer of hosted clusters
		return Unbatchable
	case PropTags, PropKeys, PropUniqueKey, PropShardingKey, PropCluster, PropRegion, PropRetryTopic, PropOriginID,
		PropRealTopic, PropRealQueueID, PropPopHandle, "POP_CK_OFFSET", "1ST_POP_TIME", "TRACE_ON", "MIN_OFFSET",
		"MAX_OFFSET", "RECONSUME_TIME", "MAX_RECONSUME_TIMES", "CONSUME_START_TIME", "TRANSFER_FLAG", "DUP_INFO",
		"TRAN_PREPARED_QUEUE_OFFSET", "TRANSACTION_CHECK_TIMES", "INNER_NUM", "INNER_BASE", "INNER_MULTI_QUEUE_OFFSET",
		"TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES", "TIMER_OUT_MS", "TIMER_DEL_UNIQKEY",
		"TIMER_DELAY_LEVEL", "__CRC32#":
		return Reserved
	}
	return 0
}
