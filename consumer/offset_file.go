package consumer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rocketmq/rocketmq"
)

const offsetFileVersion = 1

// offsetFile is what a broadcast consumer's file holds. docs/broadcast.md has the format.
type offsetFile struct {
	group string
	// servers identifies the cluster of a file in the default place.
	servers []string
	offsets map[rocketmq.Queue]int64
}

type offsetFileJSON struct {
	Version int               `json:"version"`
	Group   string            `json:"group"`
	Servers []string          `json:"servers,omitempty"`
	Offsets []offsetEntryJSON `json:"offsets"`
}

// offsetEntryJSON has pointers so that a missing number is not taken for 0.
type offsetEntryJSON struct {
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	Queue  *int   `json:"queue"`
	Offset *int64 `json:"offset"`
}

func (f offsetFile) encode() ([]byte, error) {
	out := offsetFileJSON{Version: offsetFileVersion, Group: f.group, Servers: f.servers, Offsets: []offsetEntryJSON{}}
	for _, q := range slices.SortedFunc(maps.Keys(f.offsets), rocketmq.Queue.Compare) {
		out.Offsets = append(out.Offsets, offsetEntryJSON{q.Topic, q.Broker, new(q.ID), new(f.offsets[q])})
	}
	data, err := json.MarshalIndent(out, "", "  ")
	return append(data, '\n'), err
}

func readOffsetFile(path string) (offsetFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return offsetFile{}, fmt.Errorf("rocketmq: reading offsets: %w", err)
	}
	file, err := decodeOffsetFile(data)
	if err != nil {
		return offsetFile{}, fmt.Errorf("%w: %s: %w", ErrBadOffsetFile, path, err)
	}
	return file, nil
}

func decodeOffsetFile(data []byte) (offsetFile, error) {
	// Editors on Windows add a byte order mark, and some save UTF-16.
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return offsetFile{}, err
	}
	if err := checkOffsetFileVersion(data); err != nil {
		return offsetFile{}, err
	}
	var in offsetFileJSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil {
		return offsetFile{}, err
	}
	if in.Group == "" || in.Offsets == nil {
		return offsetFile{}, errors.New(`it lacks "group" or "offsets"`)
	}
	file := offsetFile{group: in.Group, servers: in.Servers, offsets: make(map[rocketmq.Queue]int64, len(in.Offsets))}
	for index, entry := range in.Offsets {
		if entry.Topic == "" || entry.Broker == "" || entry.Queue == nil || entry.Offset == nil || *entry.Queue < 0 || *entry.Offset < 0 {
			return offsetFile{}, fmt.Errorf("entry %d needs a topic, a broker, and a queue and an offset of 0 or more", index+1)
		}
		q := rocketmq.Queue{Topic: entry.Topic, Broker: entry.Broker, ID: *entry.Queue}
		if _, twice := file.offsets[q]; twice {
			return offsetFile{}, fmt.Errorf("it lists %s twice", q)
		}
		file.offsets[q] = *entry.Offset
	}
	return file, nil
}

// checkOffsetFileVersion looks at nothing else, since a later version may change all the rest.
func checkOffsetFileVersion(data []byte) error {
	var head struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(data, &head)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	switch {
	case err != nil:
		return err
	case head.Version > offsetFileVersion:
		return fmt.Errorf("it has version %d, from a newer release; this one reads version %d", head.Version, offsetFileVersion)
	case head.Version < 1:
		return errors.New(`it lacks a "version"`)
	}
	return nil
}
