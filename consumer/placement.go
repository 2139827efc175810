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

var errMayBeNew = errors.New("cannot be told to be new")

// placeNewGroup commits the start position in every queue of a topic for which
// the group has no offsets. From then on a queue without an offset can only
// have been added later, and is read from its first message.
func (m *member) placeNewGroup(ctx context.Context, queues []rocketmq.Queue) error {
	if m.settings.start == Position(FromFirst) || len(queues) == 0 {
		return nil
	}
	if isNew, err := m.isNewGroup(ctx, queues); errors.Is(err, errMayBeNew) {
		// The offsets may all be on the broker that is down, and these queues the added ones.
		m.instance.Report(fmt.Errorf("%w; queues without an offset are read from their start", err))
		return nil
	} else if !isNew {
		return err
	}
	offsets := make([]int64, len(queues))
	if err := m.forPlacement(queues, func(index int, q rocketmq.Queue) (err error) {
		offsets[index], err = m.settings.start.locate(ctx, m.instance, m.group, q)
		return err
	}); err != nil {
		return err
	}
	// Another member's Start may have returned meanwhile, and these offsets would
	// skip what has been sent since.
	if isNew, err := m.isNewGroup(ctx, queues); !isNew {
		return err
	}
	return m.forPlacement(queues, func(index int, q rocketmq.Queue) error { return m.saveOffset(ctx, q, offsets[index]) })
}

func (m *member) forPlacement(queues []rocketmq.Queue, step func(int, rocketmq.Queue) error) error {
	return instance.Each(queues, func(index int, q rocketmq.Queue) error {
		if err := step(index, q); err != nil {
			return fmt.Errorf("rocketmq: placing the new group %s on %s: %w", m.group, q.Broker, err)
		}
		return nil
	})
}

// isNewGroup reports whether the group is sure to have no offset in any of the queues.
func (m *member) isNewGroup(ctx context.Context, queues []rocketmq.Queue) (bool, error) {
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
		return false, fmt.Errorf("rocketmq: loading the offsets of %s: %w", m.group, err)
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
		return false, ctx.Err()
	}
	for _, q := range queues {
		// A replica hears of offsets late, so its "none" proves nothing.
		if err == nil && atBrokers && m.instance.BrokerOf(q).Addrs[protocol.MasterID] == "" {
			err = fmt.Errorf("%w: %s has no master", rocketmq.ErrNoBroker, q.Broker)
		}
	}
	if err != nil {
		return false, fmt.Errorf("rocketmq: group %s %w: %w", m.group, errMayBeNew, err)
	}
	return true, nil
}

// hasCompany reports whether the group may have other members.
func (m *member) hasCompany(ctx context.Context, topic string) bool {
	members, err := m.fetchMembers(ctx, m.instance.CachedRoute(topic), make(map[string][]string))
	return err != nil || len(members) > 1
}
