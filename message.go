package rocketmq

import "time"

// Message is what a producer sends. A send never changes it and does not keep
// it, so the caller may reuse the value and its Body as soon as the call returns.
type Message struct {
	// Topic is required.
	Topic string
	// Tag is the one label that consumers can filter on at the broker.
	Tag string
	// Keys index the message for lookups. A key cannot contain a space.
	Keys []string
	// ShardingKey sends all messages that share it to one queue, in order.
	ShardingKey string
	// Properties are the application's own. Names and values cannot contain
	// the bytes 0x01 and 0x02, and the broker drops those that are empty.
	Properties map[string]string
	// Flag is stored and delivered as it is.
	Flag int32
	// DelayLevel holds the message back by one of the broker's fixed delays:
	// by default 1 is 1 s, 2 is 5 s, and so on up to 18 for 2 h.
	DelayLevel int
	// DeliverAt holds the message back until that time. It needs RocketMQ 5.
	DeliverAt time.Time
	// Body is required.
	Body []byte
}
