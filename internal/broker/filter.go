package broker

import (
	"errors"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker/sql92"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// filter reports whether a subscription takes an entry.
type filter func(*entry) bool

func everything(*entry) bool { return true }

// hashFilter compares hashes only, as real brokers do: tags that collide pass.
func hashFilter(hashes []int32) filter {
	return func(e *entry) bool { return slices.Contains(hashes, e.tagHash) }
}

func isTagType(kind string) bool { return kind == "" || kind == protocol.ExpressionTag }

// compileFilter returns the filter for an expression that came with a request, or the refusal.
func (b *Broker) compileFilter(kind, expression string) (filter, *remoting.Command) {
	if isTagType(kind) {
		if expression == "" || expression == "*" {
			return everything, nil
		}
		if strings.ReplaceAll(expression, "||", "") == "" {
			return nil, refuse(rocketmq.CodeBadFilter, "parse the consumer's subscription failed")
		}
		var hashes []int32
		for tag := range strings.SplitSeq(expression, "||") {
			if tag = strings.TrimFunc(tag, func(c rune) bool { return c <= ' ' }); tag != "" {
				hashes = append(hashes, protocol.JavaHash(tag))
			}
		}
		return hashFilter(hashes), nil
	}
	if b.cluster.config.NoSQL {
		return nil, refuse(rocketmq.CodeSystemError, "The broker does not support consumer to filter message by %s", kind)
	}
	dialect := sql92.V5
	if b.cluster.isV4() {
		dialect = sql92.V4
	}
	matches, err := dialect.Compile(expression)
	if kind != protocol.ExpressionSQL {
		err = errors.New("unknown expression type " + kind)
	}
	if err != nil {
		return nil, refuse(rocketmq.CodeBadFilter, "parse the consumer's subscription failed: %v", err)
	}
	return func(e *entry) bool { return matches(e.properties) }, nil
}

// storedFilter returns the filter of a subscription from a heartbeat, which
// brings its own tag hashes.
func (b *Broker) storedFilter(s protocol.Subscription) (filter, *remoting.Command) {
	if isTagType(s.Type) && s.Expression != "*" {
		return hashFilter(s.TagHashes), nil
	}
	f, refusal := b.compileFilter(s.Type, s.Expression)
	if refusal != nil && refusal.Status() == rocketmq.CodeBadFilter {
		refusal = refuse(rocketmq.CodeFilterMissing, "The broker's consumer filter data is not exist!Your expression may be wrong!")
	}
	return f, refusal
}

func (b *Broker) checkFilter(_ *call, check protocol.FilterCheck) *remoting.Command {
	if _, refusal := b.compileFilter(check.Subscription.Type, check.Subscription.Expression); refusal != nil {
		return refusal
	}
	return success()
}
