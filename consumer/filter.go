package consumer

import (
	"slices"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Filter chooses the messages of a topic that a group receives. All members of
// a group must use the same filter. The zero value is [All].
type Filter struct {
	tags []string
	sql  string
	err  error
}

// All takes every message.
func All() Filter { return Filter{} }

// Tags takes the messages that have one of the tags. An argument may also be an
// expression in Java's form, "paid || shipped" or "*".
func Tags(tags ...string) Filter {
	var f Filter
	for tag := range strings.SplitSeq(strings.Join(tags, "||"), "||") {
		if tag = strings.TrimSpace(tag); tag != "" && !slices.Contains(f.tags, tag) {
			f.tags = append(f.tags, tag)
		}
	}
	if len(f.tags) == 0 {
		f.err = protocol.Invalid("filter", "Tags has no tag; consumer.All takes every message")
	}
	if slices.Contains(f.tags, "*") {
		return All()
	}
	return f
}

// SQL takes the messages whose properties satisfy an SQL92 expression, such as
// "amount > 100 AND region = 'eu'". The brokers need enablePropertyFilter=true.
func SQL(expression string) Filter {
	f := Filter{sql: strings.TrimSpace(expression)}
	if f.sql == "" {
		f.err = protocol.Invalid("filter", "the SQL expression is empty")
	}
	return f
}

// admits repeats the broker's check of a tag, which compares only hashes.
func (f *Filter) admits(tag string) bool {
	return f.tags == nil || slices.Contains(f.tags, tag)
}

func (f *Filter) subscription(topic string) protocol.Subscription {
	s := protocol.Subscription{Topic: topic, Expression: "*", Type: protocol.ExpressionTag, Version: time.Now().UnixMilli()}
	if f.sql != "" {
		s.Expression, s.Type = f.sql, protocol.ExpressionSQL
	}
	if f.tags != nil {
		s.Expression, s.Tags = strings.Join(f.tags, "||"), f.tags
	}
	for _, tag := range f.tags {
		s.TagHashes = append(s.TagHashes, protocol.JavaHash(tag))
	}
	return s
}
