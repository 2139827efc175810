package trace

import (
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	// maxBody is the size to which Java fills a trace message.
	maxBody = 128_000
	// maxKeys stays well below the 32 KiB that a message's properties can have.
	maxKeys = 16 << 10
	// entryOverhead is the two string headers of an entry.
	entryOverhead = 32
)

// entry is an encoded record. It shares no memory with the traced message.
type entry struct {
	text string
	keys string // separated by spaces, the message's id first
}

func newEntry(r *protocol.TraceRecord) entry {
	var room [512]byte
	e := entry{text: string(r.Append(room[:0])), keys: r.IndexKeys()}
	if len(e.keys) > maxKeys {
		e.keys = strings.Clone(e.keys[:max(strings.LastIndexByte(e.keys[:maxKeys], ' '), 0)])
	}
	return e
}

func (e entry) size() int { return len(e.text) + len(e.keys) + entryOverhead }

// pack fills trace messages, and says how many records each holds.
func pack(topic string, entries []entry) (messages []*rocketmq.Message, records []int64) {
	var m *rocketmq.Message
	indexed, keyBytes := make(map[string]bool), 0
	for _, e := range entries {
		if m == nil || len(m.Body)+len(e.text) > maxBody || keyBytes+len(e.keys) > maxKeys {
			m, keyBytes = &rocketmq.Message{Topic: topic}, 0
			messages, records = append(messages, m), append(records, 0)
			clear(indexed)
		}
		m.Body = append(m.Body, e.text...)
		records[len(records)-1]++
		for key := range strings.SplitSeq(e.keys, " ") {
			// A lookup returns a message once for each time that it has the key.
			if key != "" && !indexed[key] {
				indexed[key], m.Keys = true, append(m.Keys, key)
				keyBytes += len(key) + 1
			}
		}
	}
	return messages, records
}
