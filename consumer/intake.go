package consumer

import (
	"fmt"
	"unsafe"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// deliveryOverhead is what a message costs in memory beyond its own bytes.
const deliveryOverhead = int(unsafe.Sizeof(Delivery{}))

// intake decodes fetched messages into a process queue. It is the queue's
// [instance.PullSink], and is used by one goroutine.
type intake struct {
	queue   *processQueue
	filter  *Filter
	decoder protocol.RecordDecoder
	// roomBytes is from the last call of Room.
	roomBytes int
	keys      []string
}

// undecodable is why a record is dead-lettered without being delivered.
type undecodable struct {
	// codec is that of the body, which is still as it was stored.
	codec protocol.Codec
	error
}

func (u *undecodable) Unwrap() error { return u.error }

func (in *intake) Room() (messages, bytes int) {
	e := in.queue.engine
	e.mu.Lock()
	defer e.unlock()
	messages, in.roomBytes = in.queue.room()
	return messages, in.roomBytes
}

func (in *intake) Accept(messages []protocol.Stored, next, end int64) (taken int) {
	c, broken, taken := in.decode(messages)
	if taken < len(messages) {
		next = messages[taken].Offset
	}
	q := in.queue
	q.engine.mu.Lock()
	defer q.engine.unlock()
	if q.draining || q.revoked != nil {
		return taken
	}
	q.next, q.end = next, end
	q.activity.noteFetch(taken)
	if c == nil || len(c.unfinished) == 0 {
		q.noteIfDry()
		return taken
	}
	q.track(c)
	in.distribute(c, broken)
	return taken
}

// decode does the costly part, outside the lock. It stops when the room is used
// up, since a small answer can hold a great deal once it is decompressed.
func (in *intake) decode(messages []protocol.Stored) (c *chunk, broken map[*Delivery]error, taken int) {
	if len(messages) == 0 {
		return nil, nil, 0
	}
	slab := make([]Delivery, len(messages))
	c = &chunk{queue: in.queue, unfinished: make([]*Delivery, 0, len(messages))}
	byKey := in.queue.engine.settings.order == ByKey
	in.keys = in.keys[:0]
	in.decoder.Reserve(messages)
	for ; taken < len(messages) && (taken == 0 || c.bytes < in.roomBytes); taken++ {
		stored, d := &messages[taken], &slab[taken]
		err := in.decoder.Decode(stored, &d.Record)
		if stored.Err == nil && !in.filter.admits(d.Tag) {
			d.Record = rocketmq.Record{}
			continue
		}
		d.Queue = in.queue.queue
		d.chunk, d.offset, d.slot = c, stored.Offset, int32(len(c.unfinished))
		c.unfinished = append(c.unfinished, d)
		if c.bytes += stored.Size() + deliveryOverhead; stored.Codec() != protocol.Uncompressed {
			c.bytes += len(d.Body)
		}
		if byKey {
			in.keys = append(in.keys, d.ShardingKey())
		}
		if err != nil {
			if broken == nil {
				broken = make(map[*Delivery]error)
			}
			broken[d] = &undecodable{stored.Codec(), fmt.Errorf("%w at offset %d of %s: %w", ErrUndecodable, d.offset, d.Queue, err)}
		}
	}
	return c, broken, taken
}

// distribute puts each message into its lane. Those of a retry queue belong to
// the handlers of their original topics.
func (in *intake) distribute(c *chunk, broken map[*Delivery]error) {
	q, e := in.queue, in.queue.engine
	var l *lane
	var key laneKey
	var topic string
	// An ordered consumer retries in place, so what comes from its retry topic was redriven.
	redriven := e.settings.order != Unordered && protocol.IsRetryTopic(q.queue.Topic)
	for slot, d := range c.unfinished {
		if d.Topic != topic {
			topic, key.feed = d.Topic, e.feeds[d.Topic]
		}
		if broken != nil && broken[d] != nil {
			e.turnAway(d, verdict{cause: broken[d], deadLetter: true})
			continue
		}
		if key.feed == nil {
			e.turnAway(d, verdict{cause: notSubscribed(d.Topic)})
			continue
		}
		if redriven {
			d.Retries = 0
		}
		if len(in.keys) > 0 {
			key.shardingKey = in.keys[slot]
		}
		if l == nil || l.laneKey != key {
			if l != nil {
				e.reviewLane(l)
			}
			l = q.laneFor(key)
		}
		l.insert(d)
	}
	if l != nil {
		e.reviewLane(l)
	}
}

func notSubscribed(topic string) error {
	return fmt.Errorf("rocketmq: the group has a retry for topic %s, to which this consumer is not subscribed", topic)
}
