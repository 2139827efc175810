package remoting

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"
)

// Fields is a command's named values, RocketMQ's extFields. They are held in
// the binary header's own layout, so that they cost neither a map nor an
// allocation each. The zero value is empty.
type Fields struct{ entries []byte }

// fieldsCapacity fits the header of a pull or a send without growing.
const fieldsCapacity = 320

// Add appends a field, unless the value is empty: servers read that as absent.
func (f *Fields) Add(key, value string) { addField(f, key, value) }

// AddBytes is like Add.
func (f *Fields) AddBytes(key string, value []byte) { addField(f, key, value) }

// AddInt appends a number.
func (f *Fields) AddInt(key string, value int64) {
	var digits [20]byte
	addField(f, key, strconv.AppendInt(digits[:0], value, 10))
}

// AddBool appends true or false.
func (f *Fields) AddBool(key string, value bool) { addField(f, key, strconv.FormatBool(value)) }

func addField[K, V string | []byte](f *Fields, key K, value V) {
	if len(value) == 0 {
		return
	}
	if f.entries == nil {
		f.entries = make([]byte, 0, fieldsCapacity)
	}
	b := append(binary.BigEndian.AppendUint16(f.entries, uint16(len(key))), key...)
	f.entries = append(binary.BigEndian.AppendUint32(b, uint32(len(value))), value...)
}

// All yields each key and value. The slices must not be changed.
func (f Fields) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for rest := f.entries; len(rest) > 0; {
			var key, value []byte
			key, value, rest, _ = cutField(rest)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Bytes returns a field's value without copying it, or nil.
func (f Fields) Bytes(key string) []byte {
	for k, value := range f.All() {
		if string(k) == key {
			return value
		}
	}
	return nil
}

// Get returns a field's value, or "".
func (f Fields) Get(key string) string { return string(f.Bytes(key)) }

// Int returns a field as a number. A missing field is an error.
func (f Fields) Int(key string) (int64, error) {
	n, err := strconv.ParseInt(string(f.Bytes(key)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("remoting: field %s: %w", key, err)
	}
	return n, nil
}

// Bool reports whether a field is "true".
func (f Fields) Bool(key string) bool { return string(f.Bytes(key)) == "true" }

// fork returns the same fields, such that adding to them leaves f's memory alone.
func (f Fields) fork() Fields { return Fields{slices.Clip(f.entries)} }

func parseFields(entries []byte) (Fields, bool) {
	for rest := entries; len(rest) > 0; {
		var ok bool
		if _, _, rest, ok = cutField(rest); !ok {
			return Fields{}, false
		}
	}
	return Fields{entries}.fork(), true
}

func cutField(b []byte) (key, value, rest []byte, ok bool) {
	if len(b) < 2 {
		return nil, nil, nil, false
	}
	end := 2 + int(binary.BigEndian.Uint16(b))
	if end > len(b) {
		return nil, nil, nil, false
	}
	value, rest, ok = cutSized(b[end:])
	return b[2:end], value, rest, ok
}

// cutSized splits off a value that has its 32-bit size before it.
func cutSized(b []byte) (value, rest []byte, ok bool) {
	if len(b) < 4 || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(b))
	return b[4:end:end], b[end:], true
}
