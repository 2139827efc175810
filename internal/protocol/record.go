package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
)

// The magic numbers of a stored record. V2 has a two-byte topic length.
const (
	MagicV1 = 0xDAA320A7
	MagicV2 = 0xDAA320AB
)

// minRecordSize is a V1 record with IPv4 hosts and no body, topic or properties.
const minRecordSize = 91

var errRecordCutShort = errors.New("rocketmq: a record's parts do not fit its size")

// Stored is one message of an answer, located but not yet decoded. Its slices
// alias the answer.
type Stored struct {
	// Offset is the position in the queue.
	Offset int64
	// Err says why only the position and the header could be read.
	Err error

	header, topic, body, properties []byte
	flag                            int32
	codec                           Codec
}

// AppendStored appends the messages in an answer's body to dst, with inner
// batches split up. An error means that the rest of the body cannot be walked;
// the messages before that point are returned with it.
func AppendStored(dst []Stored, body []byte) ([]Stored, error) {
	for len(body) > 0 {
		if len(body) < minRecordSize {
			return dst, fmt.Errorf("rocketmq: %d stray bytes where a record should start", len(body))
		}
		size, magic := binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:])
		if magic != MagicV1 && magic != MagicV2 {
			return dst, fmt.Errorf("rocketmq: a record has the unknown magic number %#x", magic)
		}
		sysFlag := SysFlag(binary.BigEndian.Uint32(body[36:]))
		headerSize := 76 + hostSize(sysFlag&FlagBornHostV6) + hostSize(sysFlag&FlagStoreHostV6)
		if uint64(size) > uint64(len(body)) || int(size) < headerSize {
			return dst, fmt.Errorf("rocketmq: a record claims %d bytes and %d are left", size, len(body))
		}
		dst = append(dst, Stored{})
		s := &dst[len(dst)-1]
		s.Offset, s.flag = int64(binary.BigEndian.Uint64(body[20:])), int32(binary.BigEndian.Uint32(body[16:]))
		s.header, s.codec = body[:headerSize], sysFlag.Codec()
		parts := cursor{rest: body[headerSize:size]}
		s.body = parts.sized(4)
		if magic == MagicV2 {
			s.topic = parts.sized(2)
		} else {
			s.topic = parts.sized(1)
		}
		s.properties = parts.sized(2)
		body = body[size:]

		if parts.failed {
			s.Err = errRecordCutShort
		} else if sysFlag&FlagUnwrap != 0 {
			dst = appendInnerBatch(dst[:len(dst)-1], *s)
		}
	}
	return dst, nil
}

func hostSize(v6 SysFlag) int {
	if v6 != 0 {
		return 16
	}
	return 4
}

// appendInnerBatch appends the entries of a batch that was stored as one record.
func appendInnerBatch(dst []Stored, batch Stored) []Stored {
	start := len(dst)
	for entries := (cursor{rest: batch.body}); len(entries.rest) > 0; {
		s := batch
		s.Offset += int64(len(dst) - start)
		entries.take(12) // size, magic and checksum
		s.flag = int32(entries.number(4))
		s.body, s.properties = entries.sized(4), entries.sized(2)
		if entries.failed {
			batch.Err = errRecordCutShort
			return append(dst[:start], batch)
		}
		dst = append(dst, s)
	}
	return dst
}

// cursor reads big-endian values. After the first overrun it returns nothing.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) take(n uint32) (b []byte) {
	if uint64(n) > uint64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return nil
	}
	b, c.rest = c.rest[:n:n], c.rest[n:]
	return b
}

func (c *cursor) number(width uint32) (n uint32) {
	for _, b := range c.take(width) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (c *cursor) sized(width uint32) []byte { return c.take(c.number(width)) }

// Size returns the bytes that the message takes up in the answer.
func (s *Stored) Size() int { return len(s.header) + len(s.body) + len(s.properties) }

// QueueID returns the id of the queue that holds the message.
func (s *Stored) QueueID() int { return int(int32(binary.BigEndian.Uint32(s.header[12:]))) }

// Codec returns the compression of the stored body.
func (s *Stored) Codec() Codec { return s.codec }

// StoredAt returns the time at which the broker stored the message.
func (s *Stored) StoredAt() time.Time {
	var r rocketmq.Record
	decodeHeader(s.header, &r)
	return r.StoredAt
}

// RecordDecoder turns stored messages into records as the application sees
// them. It is not safe for concurrent use.
type RecordDecoder struct {
	// Broker is the name of the broker that the messages came from.
	Broker    string
	Namespace Namespace
	// Inflater may be shared between decoders. If nil, the decoder makes its own.
	Inflater *Inflater

	// The properties of a whole answer share one string, apart from the frame,
	// so that an application that keeps an id does not keep every body.
	properties          strings.Builder
	wireTopic, appTopic string
	retryTopic          bool
}

// Reserve makes room for the properties of the messages that are decoded next.
func (d *RecordDecoder) Reserve(messages []Stored) {
	size := 0
	for i := range messages {
		size += len(messages[i].properties)
	}
	d.properties.Reset()
	d.properties.Grow(size)
}

// Decode fills in r, which must be empty. After an error r is still complete
// enough to report and dead-letter, with the body as it was stored.
func (d *RecordDecoder) Decode(s *Stored, r *rocketmq.Record) error {
	if string(s.topic) != d.wireTopic {
		d.wireTopic = string(s.topic)
		d.appTopic, d.retryTopic = d.Namespace.Strip(d.wireTopic), IsRetryTopic(d.wireTopic)
	}
	r.Topic = d.appTopic
	r.Queue = rocketmq.Queue{Topic: d.appTopic, Broker: d.Broker, ID: s.QueueID()}
	r.Offset, r.Flag, r.Body = s.Offset, s.flag, s.body
	decodeHeader(s.header, r)

	start := d.properties.Len()
	d.properties.Write(s.properties)
	r.Properties = rocketmq.Properties(d.properties.String()[start:])
	for name, value := range r.Properties.All() {
		switch name {
		case PropTags:
			r.Tag = value
		case PropUniqueKey:
			r.ID = value
		case PropRetryTopic:
			if d.retryTopic {
				r.Topic = d.Namespace.Strip(value)
			}
		}
	}
	if r.ID == "" {
		if r.ID = r.Property(PropOriginID); r.ID == "" {
			r.ID = r.OffsetID()
		}
	}

	if s.Err != nil || s.codec == Uncompressed {
		return s.Err
	}
	if d.Inflater == nil {
		d.Inflater = new(Inflater)
	}
	body, err := d.Inflater.Decompress(s.codec, s.body)
	if err == nil {
		r.Body = body
	}
	return err
}

func decodeHeader(h []byte, r *rocketmq.Record) {
	r.LogOffset = int64(binary.BigEndian.Uint64(h[28:]))
	sysFlag := SysFlag(binary.BigEndian.Uint32(h[36:]))
	r.BornAt, r.BornHost, h = cutOrigin(h[40:], sysFlag&FlagBornHostV6)
	r.StoredAt, r.StoreHost, h = cutOrigin(h, sysFlag&FlagStoreHostV6)
	r.Retries = int(int32(binary.BigEndian.Uint32(h)))
}

// cutOrigin splits off a time and the host whose clock gave it.
func cutOrigin(h []byte, v6 SysFlag) (time.Time, netip.AddrPort, []byte) {
	end := 8 + hostSize(v6)
	addr, _ := netip.AddrFromSlice(h[8:end])
	return time.UnixMilli(int64(binary.BigEndian.Uint64(h))), netip.AddrPortFrom(addr, uint16(binary.BigEndian.Uint32(h[end:]))), h[end+4:]
}

// DecodeRecords decodes a whole answer, and fails if any message in it does.
func DecodeRecords(body []byte, broker string, ns Namespace) ([]rocketmq.Record, error) {
	messages, err := AppendStored(nil, body)
	if err != nil {
		return nil, err
	}
	decoder := RecordDecoder{Broker: broker, Namespace: ns}
	decoder.Reserve(messages)
	records := make([]rocketmq.Record, len(messages))
	for i := range messages {
		if err := decoder.Decode(&messages[i], &records[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}
