package protocol

import (
	"slices"
	"strings"
)

// Namespace prefixes the names of topics and groups. The empty one changes nothing.
type Namespace string

// Check refuses a namespace that cannot be part of a name.
func (ns Namespace) Check() error {
	if strings.Contains(string(ns), "%") {
		return Invalid("namespace", "%q contains %%, which separates it from the name", string(ns))
	}
	return checkName("namespace", string(ns), maxTopicLength-2)
}

// Wrap returns the name that the cluster knows a topic or group by.
func (ns Namespace) Wrap(name string) string {
	if ns == "" || name == "" || isSystemName(name) {
		return name
	}
	kind, rest := cutKind(name)
	if strings.HasPrefix(rest, string(ns)+"%") {
		return name
	}
	return kind + string(ns) + "%" + rest
}

// Strip returns the name that the application knows a topic or group by.
func (ns Namespace) Strip(name string) string {
	if ns == "" {
		return name
	}
	kind, rest := cutKind(name)
	return kind + strings.TrimPrefix(rest, string(ns)+"%")
}

// cutKind splits off the prefix of a retry or dead-letter topic, which stays in front.
func cutKind(name string) (kind, rest string) {
	for _, kind := range [...]string{RetryPrefix, DeadLetterPrefix} {
		if rest, ok := strings.CutPrefix(name, kind); ok {
			return kind, rest
		}
	}
	return "", name
}

func isSystemName(name string) bool {
	return strings.HasPrefix(name, "rmq_sys_") || strings.HasPrefix(name, "CID_RMQ_SYS_") ||
		slices.Contains([]string{
			TemplateTopic, TraceTopic, "SCHEDULE_TOPIC_XXXX", "BenchmarkTest", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT",
			"RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC",
		}, name)
}

// Owns reports whether a name at the cluster belongs to the namespace. The
// empty namespace owns every name.
func (ns Namespace) Owns(name string) bool { return ns == "" || ns.Strip(name) != name }
