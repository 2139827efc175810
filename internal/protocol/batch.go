package protocol

import "encoding/binary"

const (
	// MaxBatchEntries is the most that a batch may hold: 5.x counts them in 16 bits.
	MaxBatchEntries = 1<<15 - 1
	// entryFraming is an entry's size, magic, checksum, flag and two lengths.
	entryFraming = 22
)

// Entry is one message in the body of a batch.
type Entry struct {
	Flag int32
	Body []byte
	// Properties are in stored form.
	Properties []byte
}

// Size returns the bytes that the entry takes up in a batch.
func (e *Entry) Size() int { return entryFraming + len(e.Body) + len(e.Properties) }

// AppendTo appends the entry to the body of a batch.
func (e *Entry) AppendTo(batch []byte) []byte {
	batch = binary.BigEndian.AppendUint32(batch, uint32(e.Size()))
	batch = binary.BigEndian.AppendUint64(batch, 0) // the broker fills in magic and checksum
	batch = binary.BigEndian.AppendUint32(batch, uint32(e.Flag))
	batch = append(binary.BigEndian.AppendUint32(batch, uint32(len(e.Body))), e.Body...)
	return append(binary.BigEndian.AppendUint16(batch, uint16(len(e.Properties))), e.Properties...)
}

// CutEntry splits the first entry off a batch that [Entry.AppendTo] built. The
// entry aliases the batch.
func CutEntry(batch []byte) (first Entry, rest []byte) {
	c := cursor{rest: batch}
	c.take(12)
	first.Flag = int32(c.number(4))
	first.Body, first.Properties = c.sized(4), c.sized(2)
	return first, c.rest
}
