package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// placementGrace lets another member finish placing the same new group.
const placementGrace = 300 * time.Millisecond

// placeNewGroup commits the start position in every queue of a topic for which
// the group has no offsets. From then on a queue without an offset can only
// have been added later, and is read from its first message.
func (m *member) placeNewGroup(ctx context.Context, queues []rocketmq.Queue) error {
	if m.settings.start == Position(FromFirst) || len(queues) == 0 {
		return nil
	}
	type state struct {
		offset int64
		found  bool
		err    error
	}
	states := make([]state, len(queues))
	err := instance.Each(queues, func(index int, q rocketmq.Queue) error {
		s := &states[index]
		s.offset, s.found, s.err = m.loadOffset(ctx, q)
		return s.err
	})
	remote, atBrokers := m.store.(*remoteBrokerOffsetStore)
	if err != nil && (!atBrokers || errors.Is(err, rocketmq.ErrAccessDenied) || ctx.Err() != nil) {
		return fmt.Errorf("rocketmq: loading the offsets of %s: %w", m.group, err)
	}

	// A broker that is down must not stop the start. Its queues have offsets
	// or are read from their first message, and neither skips anything.
	known := slices.ContainsFunc(states, func(s state) bool { return s.found && (s.offset > 0 || !atBrokers) })
	asked := make(map[string]bool)
	for index, q := range queues {
		if !known && states[index].found && !asked[q.Broker] {
			asked[q.Broker], known = true, remote.zeroIsReal(ctx, q)
		}
	}
	if known {
		if atBrokers && slices.ContainsFunc(states, func(s state) bool { return s.err == nil && s.offset == 0 }) && m.hasCompany(ctx, queues[0].Topic) {
			instance.Sleep(ctx, placementGrace)
		}
		return ctx.Err()
	}
	for _, q := range queues {
		// A replica hears of offsets late, so its "none" proves nothing.
		if err == nil && atBrokers && m.instance.Broker(q.Broker).Addrs[protocol.MasterID] == "" {
			err = fmt.Errorf("%w: %s has no master", rocketmq.ErrNoBroker, q.Broker)
		}
	}
	if err != nil {
		// The offsets may all be on the broker that is down, and these queues the added ones.
		m.instance.Report(fmt.Errorf("rocketmq: group %s cannot be told to be new, so queues without an offset are read from their start: %w", m.group, err))
		return nil
	}
	return instance.Each(queues, func(_ int, q rocketmq.Queue) error {
		offset, err := m.settings.start.locate(ctx, m.instance, m.group, q)
		if err == nil {
			err = m.saveOffset(ctx, q, offset)
		}
		if err != nil {
			return fmt.Errorf("rocketmq: placing the new group %s on %s: %w", m.group, q.Broker, err)
		}
		return nil
	})
}

// hasCompany reports whether the group may have other members.
func (m *member) hasCompany(ctx context.Context, topic string) bool {
	members, err := m.fetchMembers(ctx, m.instance.CachedRoute(topic), make(map[string][]string))
	return err != nil || len(members) > 1
}
