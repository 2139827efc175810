package protocol

// Properties that RocketMQ gives a meaning to.
const (
	PropTags           = "TAGS"
	PropKeys           = "KEYS"
	PropUniqueKey      = "UNIQ_KEY"
	PropShardingKey    = "__SHARDINGKEY"
	PropWait           = "WAIT"
	PropCluster        = "CLUSTER"
	PropRegion         = "MSG_REGION" // also a field of the answer to a send
	PropDelayLevel     = "DELAY"
	PropTimerDelaySec  = "TIMER_DELAY_SEC"
	PropTimerDelayMs   = "TIMER_DELAY_MS"
	PropTimerDeliverMs = "TIMER_DELIVER_MS"
	PropRetryTopic     = "RETRY_TOPIC"
	PropOriginID       = "ORIGIN_MESSAGE_ID"
	PropRealTopic      = "REAL_TOPIC"
	PropRealQueueID    = "REAL_QID"
	PropTransaction    = "TRAN_MSG"
	PropProducerGroup  = "PGROUP"
	PropCorrelationID  = "CORRELATION_ID"
	PropReplyTo        = "REPLY_TO_CLIENT"
	PropTTL            = "TTL"
	PropMessageType    = "MSG_TYPE"
	PropPopHandle      = "POP_CK"
)

// MaxPropertiesSize is what a record can hold, the broker's additions included.
const MaxPropertiesSize = 1<<15 - 1

// AppendProperty appends one property in stored form, unless its value is
// empty. The caller has made sure that neither part holds 0x01 or 0x02.
func AppendProperty(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	dst = append(append(dst, name...), 1)
	return append(append(dst, value...), 2)
}
