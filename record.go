package rocketmq

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// Record is a message as a broker stored it. It stays valid for as long as the
// application keeps it. Records that were fetched together share memory, so
// clone a Body or a string that is kept for long.
type Record struct {
	// Topic is the topic that the message was sent to, also on a retry.
	Topic string
	Tag   string
	// ID is the same for every delivery of one message.
	ID string
	// Body is already decompressed.
	Body []byte
	// Queue and Offset say where this copy is stored. A retry has a queue of
	// the group's retry topic.
	Queue  Queue
	Offset int64
	// Retries counts the earlier deliveries that failed.
	Retries int
	Flag    int32
	// Properties holds the application's properties and RocketMQ's own.
	Properties Properties

	// BornAt and BornHost are the producer's clock and address.
	BornAt   time.Time
	BornHost netip.AddrPort
	// StoredAt and StoreHost are the broker's clock and address.
	StoredAt  time.Time
	StoreHost netip.AddrPort
	// LogOffset is the record's position in the broker's commit log.
	LogOffset int64
}

// Property returns the value of one property, or "" if there is none.
func (r *Record) Property(name string) string { return r.Properties.Get(name) }

// Keys returns the message's lookup keys.
func (r *Record) Keys() []string {
	return strings.FieldsFunc(r.Property("KEYS"), func(c rune) bool { return c == ' ' })
}

// ShardingKey returns the key that chose the message's queue, if it was stored.
func (r *Record) ShardingKey() string { return r.Property("__SHARDINGKEY") }

// OffsetID returns the id that names this stored copy by its broker and log
// position, which RocketMQ's tools call the offset message id.
func (r *Record) OffsetID() string {
	id := binary.BigEndian.AppendUint32(r.StoreHost.Addr().AsSlice(), uint32(r.StoreHost.Port()))
	return fmt.Sprintf("%X%016X", id, r.LogOffset)
}
