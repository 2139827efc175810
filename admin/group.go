package admin

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Group is a consumer group as its brokers describe it. They need not agree.
type Group struct {
	Name string
	// Brokers holds the settings by broker name.
	Brokers map[string]GroupConfig
}

// GroupConfig is a group's settings on one broker. See [WithConsumption],
// [WithMaxRetries] and [WithOrderedDelivery].
type GroupConfig struct {
	Consumption     bool
	MaxRetries      int
	OrderedDelivery bool
}

func newGroupConfig(config protocol.GroupConfig) GroupConfig {
	return GroupConfig{Consumption: config.Enabled, MaxRetries: config.MaxRetries, OrderedDelivery: config.Ordered}
}

// CreateGroup creates a consumer group on every broker, or on those that a
// [Placement] chooses. By default brokers also create a group on its first use.
//
// It never changes a group that a broker already has. If that group contradicts
// an option, the error is [ErrExists].
func (a *Admin) CreateGroup(ctx context.Context, group string, options ...GroupOption) error {
	_, err := a.changeGroup(ctx, "create", group, options, func(s *groupSettings, old protocol.GroupConfig, exists bool) (bool, error) {
		if _, changed := s.update(old); exists && changed {
			return false, fmt.Errorf("%w: %+v", ErrExists, newGroupConfig(old))
		}
		return !exists, nil
	})
	return err
}

// UpdateGroup changes what the options name and keeps the rest, on every broker
// that has the group or on those that a [Placement] chooses.
func (a *Admin) UpdateGroup(ctx context.Context, group string, options ...GroupOption) error {
	existed, err := a.changeGroup(ctx, "update", group, options, func(s *groupSettings, _ protocol.GroupConfig, exists bool) (bool, error) {
		if !exists && len(s.brokers) > 0 {
			return false, ErrGroupNotFound
		}
		return exists, nil
	})
	if err == nil && !existed {
		return groupNotFound(group)
	}
	return err
}

// changeGroup applies the options on each chosen broker for which shouldWrite
// says so, and reports whether any broker had the group.
func (a *Admin) changeGroup(ctx context.Context, verb, group string, options []GroupOption,
	shouldWrite func(s *groupSettings, old protocol.GroupConfig, exists bool) (bool, error),
) (existed bool, err error) {
	c, name, err := a.openGroup(group)
	if err != nil {
		return false, err
	}
	s, err := newGroupSettings(options)
	if err != nil {
		return false, err
	}
	brokers, err := c.brokers(ctx, s.Placement)
	if err != nil {
		return false, err
	}
	had, err := gather(c, verb+" group "+group, brokers, func(m master) (bool, error) {
		groups, version, err := m.groupConfigs(ctx)
		if err != nil {
			return false, err
		}
		old, exists := groups[name]
		if !exists {
			old = protocol.NewGroupConfig(name)
		}
		config, _ := s.update(old)
		if config.Ordered && version < instance.FirstVersion5 {
			return exists, fmt.Errorf("%w: WithOrderedDelivery needs RocketMQ 5", rocketmq.ErrUnsupported)
		}
		write, err := shouldWrite(s, old, exists)
		if write {
			_, err = m.call(ctx, config.Command())
		}
		return exists, err
	})
	for _, exists := range had {
		existed = existed || exists
	}
	return existed, err
}

// DescribeGroup returns a group's settings, or [ErrGroupNotFound].
func (a *Admin) DescribeGroup(ctx context.Context, group string) (Group, error) {
	c, name, err := a.openGroup(group)
	if err != nil {
		return Group{}, err
	}
	brokers, err := c.allBrokers(ctx)
	if err != nil {
		return Group{}, err
	}
	found, err := gather(c, "describe group "+group, brokers, func(m master) (protocol.GroupConfig, error) {
		groups, _, err := m.groupConfigs(ctx)
		return groups[name], err
	})
	described := Group{Name: c.Namespace.Strip(name), Brokers: make(map[string]GroupConfig)}
	for broker, config := range found {
		if config.Name != "" {
			described.Brokers[broker] = newGroupConfig(config)
		}
	}
	if err == nil && len(described.Brokers) == 0 {
		return Group{}, groupNotFound(group)
	}
	return described, err
}

// ListGroups returns the groups of the client's namespace in name order,
// without RocketMQ's own.
func (a *Admin) ListGroups(ctx context.Context) ([]Group, error) {
	c, err := a.open()
	if err != nil {
		return nil, err
	}
	return list(ctx, c, "list groups", func(m master) (map[string]GroupConfig, error) {
		groups, _, err := m.groupConfigs(ctx)
		configs := make(map[string]GroupConfig)
		for name, config := range groups {
			configs[name] = newGroupConfig(config)
		}
		maps.DeleteFunc(configs, func(name string, _ GroupConfig) bool { return protocol.IsSystemGroup(name) })
		return configs, err
	}, func(name string, brokers map[string]GroupConfig) Group { return Group{name, brokers} })
}

// DeleteGroup deletes a group from every broker, with its offsets, its waiting
// retries and its dead letters. While the group has members, which would bring
// it back at once, the error is [ErrGroupActive].
func (a *Admin) DeleteGroup(ctx context.Context, group string) error {
	c, name, err := a.openGroup(group)
	if err != nil {
		return err
	}
	if _, err := a.DescribeGroup(ctx, group); err != nil {
		return err
	}
	live, err := a.Members(ctx, group)
	if err != nil {
		return err
	}
	if len(live.Members) > 0 {
		return fmt.Errorf("%w: %s has %d members", ErrGroupActive, group, len(live.Members))
	}
	brokers, err := c.allBrokers(ctx)
	if err != nil {
		return err
	}
	read, err := gather(c, "delete group "+group, brokers, func(m master) ([]rocketmq.Queue, error) { return m.queuesReadBy(ctx, name) })
	if err != nil {
		return err
	}
	own := map[string]bool{protocol.RetryTopic(name): true, protocol.DeadLetterTopic(name): true}
	for _, q := range flatten(read) {
		// POP has a retry topic for each topic. The name alone could be another group's.
		if rest, ok := strings.CutPrefix(q.Topic, protocol.RetryTopic(name)); ok && strings.IndexAny(rest, "_+") == 0 {
			own[q.Topic] = true
		}
	}
	// All brokers are asked, since routes show these topics late. The group goes
	// last, so that another attempt after a failure still finds it.
	for topic := range own {
		if err := c.deleteTopic(ctx, topic, brokers); err != nil {
			return err
		}
	}
	return c.tell(ctx, "delete group "+group, brokers, protocol.DeleteGroupRequest(name))
}

// groupConfigs returns all the master's groups, and its version. The request
// for a single group would create that group.
func (m master) groupConfigs(ctx context.Context) (groups map[string]protocol.GroupConfig, version int32, err error) {
	answer, err := m.call(ctx, &remoting.Command{Code: protocol.ReqAllGroupConfigs})
	if err != nil {
		return nil, 0, err
	}
	all, err := protocol.Unmarshal[protocol.GroupConfigs](answer.Body)
	return all.Groups, answer.Version, err
}

func groupNotFound(group string) error { return fmt.Errorf("%w: %s", ErrGroupNotFound, group) }
