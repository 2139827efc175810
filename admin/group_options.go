package admin

import (
	"math"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/setting"
)

// GroupOption is a setting for [Admin.CreateGroup] and [Admin.UpdateGroup].
type GroupOption interface{ applyToGroup(*groupSettings) error }

type groupOption func(*groupSettings) error

func (o groupOption) applyToGroup(s *groupSettings) error { return o(s) }

func (p Placement) applyToGroup(s *groupSettings) error {
	s.add(p)
	return nil
}

// groupSettings holds what was asked for. The rest is nil.
type groupSettings struct {
	Placement
	enabled, ordered *bool
	maxRetries       *int
}

// WithConsumption lets the group consume or, with false, has brokers refuse
// its pulls. The default is true.
func WithConsumption(enabled bool) GroupOption {
	return groupOption(func(s *groupSettings) error {
		s.enabled = &enabled
		return nil
	})
}

// WithMaxRetries sets the limit for consumers that take theirs from the broker,
// as RocketMQ's gRPC clients do. This library's consumers and Java's classic
// ones bring their own. The default is 16.
func WithMaxRetries(n int) GroupOption {
	return groupOption(func(s *groupSettings) error {
		s.maxRetries = new(int)
		return setting.Set(s.maxRetries, "WithMaxRetries", n, 0, math.MaxInt32)
	})
}

// WithOrderedDelivery makes the proxy deliver in order to the group's gRPC
// clients. True needs RocketMQ 5.
func WithOrderedDelivery(ordered bool) GroupOption {
	return groupOption(func(s *groupSettings) error {
		s.ordered = &ordered
		return nil
	})
}

func newGroupSettings(options []GroupOption) (*groupSettings, error) {
	s := &groupSettings{}
	return s, applyAll(options, s, GroupOption.applyToGroup)
}

// update returns the settings to send to a broker that has old.
func (s *groupSettings) update(old protocol.GroupConfig) (config protocol.GroupConfig, changed bool) {
	config = old
	override(&config.Enabled, s.enabled)
	override(&config.Ordered, s.ordered)
	override(&config.MaxRetries, s.maxRetries)
	return config, newGroupConfig(config) != newGroupConfig(old)
}

func override[T any](field, asked *T) {
	if asked != nil {
		*field = *asked
	}
}
