package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// attribute is a setting that 5.x allows on a topic or group.
type attribute struct {
	changeable bool
	values     []string // nil allows any
}

var (
	topicAttributes = map[string]attribute{
		"queue.type":     {false, []string{"SimpleCQ", "BatchCQ"}},
		"cleanup.policy": {false, []string{"DELETE", "COMPACTION"}},
		"message.type":   {true, []string{"UNSPECIFIED", "NORMAL", "FIFO", "DELAY", "TRANSACTION", "PRIORITY", "LITE", "MIXED"}},
		"reserve.time":   {true, nil},
	}
	groupAttributes = map[string]attribute{"priority.factor": {true, nil}}
)

// parseChanges reads "+name=value,-name".
func parseChanges(list string) map[string]string {
	changes := map[string]string{}
	for change := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		key, value, _ := strings.Cut(change, "=")
		changes[key] = value
	}
	return changes
}

// alter returns the attributes after changes whose keys start with + to set or - to remove.
func alter(known map[string]attribute, current, changes map[string]string, creating bool) (map[string]string, error) {
	altered := map[string]string{}
	maps.Copy(altered, current)
	for key, value := range changes {
		name, set := strings.CutPrefix(key, "+")
		if !set {
			name = strings.TrimPrefix(key, "-")
		}
		a, supported := known[name]
		switch {
		case name == key:
			return nil, fmt.Errorf("wrong format key: %s", key)
		case !supported:
			return nil, fmt.Errorf("unsupported key: %s", name)
		case !creating && !a.changeable:
			return nil, fmt.Errorf("attempt to update an unchangeable attribute. key: %s", name)
		case set && a.values != nil && !slices.Contains(a.values, value):
			return nil, fmt.Errorf("value is not in set: %v", a.values)
		case set:
			altered[name] = value
		case current[name] == "":
			return nil, fmt.Errorf("attempt to delete a nonexistent key: %s", name)
		default:
			delete(altered, name)
		}
	}
	return altered, nil
}
