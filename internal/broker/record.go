package broker

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	// fixedRecordSize is a V1 record with IPv4 hosts and no body, topic or properties.
	fixedRecordSize = 91
	maxV1Topic      = 127
	extraHostV6     = 12
)

// message is what a sender decides about a record.
type message struct {
	queueKey
	flag       int32
	sysFlag    protocol.SysFlag
	bornAt     int64
	bornHost   netip.AddrPort
	retries    int
	halfOffset int64 // the log offset of a committed transaction's half message
	properties rocketmq.Properties
	body       []byte
}

// entry is a stored message. It never changes.
type entry struct {
	message
	offset, logOffset int64
	storedAt          int64
	broker            *Broker
	serial            int64 // orders entries across brokers
	crc               uint32
	tagHash           int32
}

func (m *message) property(name string) string { return m.properties.Get(name) }

// set gives a property a new value, or removes it if that is empty.
func (m *message) set(name, value string) {
	m.remove(name)
	m.properties += rocketmq.Properties(protocol.AppendProperty(nil, name, value))
}

// remove drops properties, and ends the rest with a separator.
func (m *message) remove(names ...string) {
	kept := make([]byte, 0, len(m.properties)+1)
	for name, value := range m.properties.All() {
		if !slices.Contains(names, name) {
			kept = protocol.AppendProperty(kept, name, value)
		}
	}
	m.properties = rocketmq.Properties(kept)
}

// size returns the length of the message's record.
func (m *message) size() int {
	size := fixedRecordSize + len(m.body) + len(m.topic) + len(m.properties)
	if len(m.topic) > maxV1Topic {
		size++
	}
	for _, v6 := range [...]protocol.SysFlag{protocol.FlagBornHostV6, protocol.FlagStoreHostV6} {
		if m.sysFlag&v6 != 0 {
			size += extraHostV6
		}
	}
	return size
}

// appendTo appends the entry in the commit log's format.
func (e *entry) appendTo(b []byte) []byte {
	be := binary.BigEndian
	magic := uint32(protocol.MagicV1)
	if len(e.topic) > maxV1Topic {
		magic = protocol.MagicV2
	}
	for _, n := range [...]uint32{uint32(e.size()), magic, e.crc, uint32(e.id), uint32(e.flag)} {
		b = be.AppendUint32(b, n)
	}
	b = be.AppendUint64(be.AppendUint64(b, uint64(e.offset)), uint64(e.logOffset))
	b = be.AppendUint32(b, uint32(e.sysFlag))
	b = appendHost(be.AppendUint64(b, uint64(e.bornAt)), e.bornHost, e.sysFlag&protocol.FlagBornHostV6 != 0)
	b = appendHost(be.AppendUint64(b, uint64(e.storedAt)), e.broker.host, e.sysFlag&protocol.FlagStoreHostV6 != 0)
	b = be.AppendUint64(be.AppendUint32(b, uint32(e.retries)), uint64(e.halfOffset))
	b = append(be.AppendUint32(b, uint32(len(e.body))), e.body...)
	if magic == protocol.MagicV2 {
		b = append(b, byte(len(e.topic)>>8))
	}
	b = append(append(b, byte(len(e.topic))), e.topic...)
	return append(be.AppendUint16(b, uint16(len(e.properties))), e.properties...)
}

func appendHost(b []byte, host netip.AddrPort, v6 bool) []byte {
	mapped := host.Addr().As16()
	addr := mapped[:]
	if !v6 {
		addr = addr[extraHostV6:]
	}
	return binary.BigEndian.AppendUint32(append(b, addr...), uint32(host.Port()))
}

// encode returns the entries as the body of an answer.
func encode(entries ...*entry) []byte {
	size := 0
	for _, e := range entries {
		size += e.size()
	}
	body := make([]byte, 0, size)
	for _, e := range entries {
		body = e.appendTo(body)
	}
	return body
}

func (e *entry) offsetID() string {
	return (&rocketmq.Record{StoreHost: e.broker.host, LogOffset: e.logOffset}).OffsetID()
}

// splitBatch returns a message for each entry of a batch, or false if it is malformed.
func splitBatch(batch message) (messages []message, ok bool) {
	const bodyAt = 20 // after size, magic, checksum, flag and the body's size
	batch.remove()
	for rest := batch.body; len(rest) > 0; {
		if len(rest) < bodyAt+2 || uint64(binary.BigEndian.Uint32(rest[bodyAt-4:])) > uint64(len(rest)-bodyAt-2) {
			return nil, false
		}
		bodyEnd := bodyAt + int(binary.BigEndian.Uint32(rest[bodyAt-4:]))
		end := bodyEnd + 2 + int(binary.BigEndian.Uint16(rest[bodyEnd:]))
		if end > len(rest) {
			return nil, false
		}
		m, own, separator := batch, rest[bodyEnd+2:end], ""
		if len(own) > 0 && own[len(own)-1] != 2 {
			separator = "\x02"
		}
		m.flag, m.body = int32(binary.BigEndian.Uint32(rest[12:])), rest[bodyAt:bodyEnd]
		// The header's properties come last, and so override the entry's own.
		m.properties = rocketmq.Properties(string(own) + separator + string(batch.properties))
		messages, rest = append(messages, m), rest[end:]
	}
	return messages, len(messages) > 0
}
