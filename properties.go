package rocketmq

import (
	"iter"
	"maps"
	"strings"
)

// Properties is a record's properties in their stored form, parsed on demand:
// name, byte 0x01, value, byte 0x02, repeated.
type Properties string

// All yields the properties in stored order. A name can occur twice; then the
// last value counts.
func (p Properties) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := string(p); rest != ""; {
			entry := rest
			if end := strings.IndexByte(rest, 2); end >= 0 {
				entry, rest = rest[:end], rest[end+1:]
			} else {
				rest = ""
			}
			if at := strings.IndexByte(entry, 1); at > 0 && at < len(entry)-1 && !yield(entry[:at], entry[at+1:]) {
				return
			}
		}
	}
}

// Get returns the value of one property, or "" if there is none.
func (p Properties) Get(name string) (found string) {
	for key, value := range p.All() {
		if key == name {
			found = value
		}
	}
	return found
}

// Map returns the properties in a new map.
func (p Properties) Map() map[string]string { return maps.Collect(p.All()) }
