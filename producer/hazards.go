package producer

import (
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// keyRule is what a proxy has demanded of a topic's sharding keys. It takes a
// message's type from the request's header alone, where a key means FIFO.
type keyRule uint8

const (
	anyKeys        keyRule = iota
	oneKeyPerBatch         // a FIFO topic: the header has to name the key
	omitKeys               // a NORMAL topic: the header must not
)

// sendable returns how many of a batch's first entries can go to a broker
// together and end as they would have alone.
func sendable(b *batch, k *link) int {
	entries := b.entries
	if b.class.keyed && !k.tookKey {
		return 1 // only a lone message shows whether a proxy takes keys
	}
	end := func(index int) {
		if index >= 0 {
			entries = entries[:max(index, 1)]
		}
	}
	// A compaction topic refuses a lone message without Keys, but accepts and
	// later drops one in a batch.
	if !k.tookUnindexed {
		end(slices.IndexFunc(entries, func(e entry) bool { return !e.indexed }))
	}
	if b.lane.topic.keyRule == oneKeyPerBatch {
		end(slices.IndexFunc(entries, func(e entry) bool { return e.key != b.entries[0].key }))
	}
	return len(entries)
}

// noteStored remembers what the broker has been seen to take.
func (k *link) noteStored(b *batch) {
	if len(b.entries) == 1 {
		k.tookUnindexed = k.tookUnindexed || !b.entries[0].indexed
		k.tookKey = k.tookKey || b.class.keyed && b.class.effects&protocol.Deferring == 0
	}
}

// isTypeRefusal recognises a proxy's answer to a message of the wrong type.
func isTypeRefusal(remark string) bool { return strings.Contains(remark, "TopicMessageType") }

// learnKeyRule reports whether a refusal of a batch's type can be met.
func (t *topic) learnKeyRule(b *batch, remark string) bool {
	switch {
	case !b.class.keyed:
	case strings.Contains(remark, "expected type is NORMAL, but actual type is FIFO"):
		t.keyRule = omitKeys
		return !b.keysOmitted
	case strings.Contains(remark, "expected type is FIFO, but actual type is NORMAL"):
		t.keyRule = oneKeyPerBatch
		return !b.keysOmitted && b.flight.key == ""
	}
	return false
}

// omitKeys cuts the sharding key off each entry, in place, and returns the bytes saved.
func (b *batch) omitKeys() (saved int) {
	size, rest := len(b.body), b.body
	b.body, b.keysOmitted = b.body[:0], true
	for i := range b.entries {
		var encoded protocol.Entry
		encoded, rest = protocol.CutEntry(rest)
		keySize := len(protocol.PropShardingKey) + len(b.entries[i].key) + 2
		encoded.Properties = encoded.Properties[:len(encoded.Properties)-keySize]
		b.body = encoded.AppendTo(b.body)
	}
	return size - len(b.body)
}
