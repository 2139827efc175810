package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rocketmq/rocketmq"
)

// MaxJSONDepth is how deep a body may nest. RocketMQ's own reach about 6.
const MaxJSONDepth = 64

var errNoValue = errors.New("a key has no value")

// Unmarshal decodes a body in the servers' JSON dialect, in which a map's keys
// may be bare numbers or whole objects.
func Unmarshal[T any](body []byte) (value T, err error) {
	standard, err := quoteKeys(body)
	if err == nil {
		err = json.Unmarshal(standard, &value)
	}
	if err != nil {
		return value, fmt.Errorf("rocketmq: malformed JSON body: %w", err)
	}
	return value, nil
}

// quoteKeys turns each key that is not a string into a string of its own text.
// All other faults are left for the JSON decoder to find.
func quoteKeys(in []byte) ([]byte, error) {
	out := make([]byte, 0, len(in)+len(in)/8)
	var open []byte // the brackets that enclose the position
	keyStart, keyDepth := -1, 0
	wantKey := false
	for i := 0; i < len(in); i++ {
		c := in[i]
		if c <= ' ' {
			out = append(out, c)
			continue
		}
		if wantKey && keyStart < 0 && c != '"' && c != '}' && c != ':' {
			keyStart, keyDepth = len(out), len(open)
		}
		wantKey = false
		switch c {
		case '"':
			end := stringEnd(in, i)
			out, i = append(out, in[i:end]...), end-1
			continue
		case '{', '[':
			if open = append(open, c); len(open) > MaxJSONDepth {
				return nil, fmt.Errorf("nested deeper than %d levels", MaxJSONDepth)
			}
			wantKey = c == '{'
		case '}', ']':
			if len(open) == 0 {
				return nil, errors.New("unbalanced brackets")
			}
			if keyStart >= 0 && len(open) == keyDepth {
				return nil, errNoValue
			}
			open = open[:len(open)-1]
		case ',':
			if keyStart >= 0 && len(open) == keyDepth {
				return nil, errNoValue
			}
			wantKey = len(open) > 0 && open[len(open)-1] == '{'
		case ':':
			if keyStart >= 0 && len(open) == keyDepth {
				key := mustJSON(string(bytes.TrimSpace(out[keyStart:])))
				out, keyStart = append(out[:keyStart], key...), -1
			}
		}
		out = append(out, c)
	}
	return out, nil
}

// stringEnd returns the index after the string whose opening quote is at start.
func stringEnd(in []byte, start int) int {
	for i := start + 1; i < len(in); i++ {
		switch in[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(in)
}

// QueueMap is a JSON map whose keys are queue objects.
type QueueMap[V any] map[rocketmq.Queue]V

// UnmarshalJSON reads the map as [Unmarshal] presents it.
func (m *QueueMap[V]) UnmarshalJSON(data []byte) error {
	var byText map[string]V
	if err := json.Unmarshal(data, &byText); err != nil {
		return err
	}
	*m = make(QueueMap[V], len(byText))
	for text, value := range byText {
		var q MessageQueue
		if err := json.Unmarshal([]byte(text), &q); err != nil {
			return fmt.Errorf("queue key %q: %w", text, err)
		}
		(*m)[rocketmq.Queue(q)] = value
	}
	return nil
}

// AppendTo writes the map with bare objects for keys, which is the only form
// that Java reads.
func (m QueueMap[V]) AppendTo(dst []byte) []byte {
	dst = append(dst, '{')
	for i, q := range slices.SortedFunc(maps.Keys(m), rocketmq.Queue.Compare) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(dst, mustJSON(MessageQueue(q))...), ':')
		dst = append(dst, mustJSON(m[q])...)
	}
	return append(dst, '}')
}
