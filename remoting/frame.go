package remoting

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// MaxFrameSize is the largest frame that is sent or read, and the servers' own limit.
const MaxFrameSize = 16 << 20

// ErrBadFrame means that a frame is malformed or larger than [MaxFrameSize].
var ErrBadFrame = errors.New("remoting: bad frame")

const (
	markerJSON   = 0
	markerBinary = 1
	languageGo   = 9
	// The binary header's code, language, version, opaque and flag.
	fixedHeaderSize = 13
)

// AppendFrame appends the frame for c to dst. On error dst comes back unchanged.
func AppendFrame(dst []byte, c *Command) ([]byte, error) {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, 0, 0, 0, 0)
	marker := uint32(markerBinary)
	if c.Encoding == JSON || c.Code != int32(int16(c.Code)) {
		marker, dst = markerJSON, appendJSONHeader(dst, c)
	} else {
		dst = appendBinaryHeader(dst, c)
	}
	size := len(dst) - start + len(c.Body)
	if size > MaxFrameSize {
		return dst[:start], fmt.Errorf("%w: %d bytes exceed the limit of %d", ErrBadFrame, size, MaxFrameSize)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(size-4))
	binary.BigEndian.PutUint32(dst[start+4:], marker<<24|uint32(len(dst)-start-8))
	return append(dst, c.Body...), nil
}

func appendBinaryHeader(b []byte, c *Command) []byte {
	b = append(binary.BigEndian.AppendUint16(b, uint16(c.Code)), languageGo)
	b = binary.BigEndian.AppendUint16(b, uint16(cmp.Or(c.Version, Version)))
	b = binary.BigEndian.AppendUint32(b, uint32(c.Opaque))
	b = binary.BigEndian.AppendUint32(b, uint32(c.Flag))
	b = append(binary.BigEndian.AppendUint32(b, uint32(len(c.Remark))), c.Remark...)
	return append(binary.BigEndian.AppendUint32(b, uint32(len(c.Fields.entries))), c.Fields.entries...)
}

// ReadFrame reads one frame. The command owns its memory.
func ReadFrame(r *bufio.Reader) (*Command, error) {
	prefix, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size < 4 || size > MaxFrameSize {
		return nil, fmt.Errorf("%w: size %d is outside 4 to %d", ErrBadFrame, size, MaxFrameSize)
	}
	frame, err := take(r, 4+int(size))
	if err != nil {
		return nil, err
	}
	return parseFrame(frame[4:])
}

// take returns the next n bytes in new memory.
func take(r *bufio.Reader, n int) ([]byte, error) {
	if n > r.Size() {
		b := make([]byte, n)
		_, err := io.ReadFull(r, b)
		return b, err
	}
	buffered, err := r.Peek(n)
	if err != nil {
		return nil, err
	}
	b := bytes.Clone(buffered) // unlike make, this does not zero the memory first
	_, err = r.Discard(n)
	return b, err
}

func parseFrame(frame []byte) (*Command, error) {
	marker, headerEnd := frame[0], 4+int(binary.BigEndian.Uint32(frame)&0xFFFFFF)
	if headerEnd > len(frame) {
		return nil, fmt.Errorf("%w: the header is longer than the frame", ErrBadFrame)
	}
	c := &Command{Body: frame[headerEnd:len(frame):len(frame)]}
	var err error
	switch header := frame[4:headerEnd]; marker {
	case markerBinary:
		err = parseBinaryHeader(header, c)
	case markerJSON:
		err = parseJSONHeader(header, c)
	default:
		err = fmt.Errorf("unknown header encoding %d", marker)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadFrame, err)
	}
	return c, nil
}

var errShortHeader = errors.New("the binary header is cut short")

func parseBinaryHeader(h []byte, c *Command) error {
	if len(h) < fixedHeaderSize {
		return errShortHeader
	}
	c.Code = int32(int16(binary.BigEndian.Uint16(h)))
	c.Version = int32(int16(binary.BigEndian.Uint16(h[3:])))
	c.Opaque = int32(binary.BigEndian.Uint32(h[5:]))
	c.Flag = int32(binary.BigEndian.Uint32(h[9:]))
	remark, rest, _ := cutSized(h[fixedHeaderSize:])
	entries, _, ok := cutSized(rest)
	if ok {
		c.Remark = string(remark)
		c.Fields, ok = parseFields(entries)
	}
	if !ok {
		return errShortHeader
	}
	return nil
}
