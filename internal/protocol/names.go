package protocol

import (
	"slices"
	"strings"
	"unicode/utf16"
)

// Names that RocketMQ gives a meaning to.
const (
	RetryPrefix      = "%RETRY%"
	DeadLetterPrefix = "%DLQ%"
	// TemplateTopic exists on the brokers that create topics on first use.
	TemplateTopic = "TBW102"
	TraceTopic    = "RMQ_SYS_TRACE_TOPIC"

	maxTopicLength = 127
	// maxGroupLength keeps a group's retry topic within the limit for topics.
	// 5.5 creates no longer group, and 4.9 could store none of its retries.
	maxGroupLength = maxTopicLength - len(RetryPrefix)
	// maxSystemTopicLength is for the retry and dead-letter topics of 5.x.
	maxSystemTopicLength = 255
)

// RetryTopic returns the topic that holds a group's retries.
func RetryTopic(group string) string { return RetryPrefix + group }

// DeadLetterTopic returns the topic that holds what a group gave up on.
func DeadLetterTopic(group string) string { return DeadLetterPrefix + group }

// IsRetryTopic reports whether topic holds a group's retries.
func IsRetryTopic(topic string) bool { return strings.HasPrefix(topic, RetryPrefix) }

// CheckTopic refuses a name that brokers would refuse.
func CheckTopic(name string) error { return checkName("topic", name, maxTopicLength) }

// CheckGroupTopic refuses a name that 5.x would refuse for a retry or dead-letter topic.
func CheckGroupTopic(name string) error { return checkName("topic", name, maxSystemTopicLength) }

// CheckGroup refuses a name that brokers would refuse.
func CheckGroup(name string) error { return checkName("group", name, maxGroupLength) }

func checkName(what, name string, limit int) error {
	if name == "" {
		return Invalid(what, "the name is empty")
	}
	if len(name) > limit {
		return Invalid(what, "the name has %d bytes and the limit is %d", len(name), limit)
	}
	for _, c := range name {
		if letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'; !letter && !strings.ContainsRune("0123456789_-%|", c) {
			return Invalid(what, "%q contains %q; only ASCII letters, digits and _ - %% | are allowed", name, c)
		}
	}
	return nil
}

// JavaHash is Java's String.hashCode, which runs over UTF-16 units. Tag
// filters and sharding keys depend on it.
func JavaHash(s string) (h int32) {
	for _, c := range s {
		if c > 0xFFFF {
			high, low := utf16.EncodeRune(c)
			h, c = 31*h+high, low
		}
		h = 31*h + c
	}
	return h
}

// JavaCompare orders strings as Java does, by UTF-16 unit.
func JavaCompare(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}
