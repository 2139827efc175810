package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// resetAttempts bounds how often a reset is repeated because a live member
// committed in the middle of it.
const resetAttempts = 10

// Position is where [Admin.ResetOffsets] moves a group.
type Position struct {
	offsetIn func(ctx context.Context, m master, q rocketmq.Queue, held QueueRange) (int64, error)
	// only holds the queues to move, as the application names them. Nil means all.
	only []rocketmq.Queue
}

// ToFirst is the oldest message of each queue, so that the group reads everything again.
func ToFirst() Position {
	return Position{offsetIn: func(_ context.Context, _ master, _ rocketmq.Queue, held QueueRange) (int64, error) {
		return held.First, nil
	}}
}

// ToEnd is the end of each queue, so that the group skips its backlog.
func ToEnd() Position {
	return Position{offsetIn: func(_ context.Context, _ master, _ rocketmq.Queue, held QueueRange) (int64, error) {
		return held.End, nil
	}}
}

// ToTime is each queue's first message that was stored at or after t by the
// broker's clock, or its end if there is none.
func ToTime(t time.Time) Position {
	return Position{offsetIn: func(ctx context.Context, m master, q rocketmq.Queue, held QueueRange) (int64, error) {
		if t.Unix() <= 0 { // brokers take -1 for the end
			return held.First, nil
		}
		offset, err := m.SearchOffset(ctx, protocol.ToolsGroup, q, t)
		return max(offset, held.First), err
	}}
}

// ToOffsets is the given offset in each of the given queues. Other queues stay.
// An offset outside its queue's [QueueRange] is refused, and nothing moves.
func ToOffsets(offsets map[rocketmq.Queue]int64) Position {
	offsets = maps.Clone(offsets)
	return Position{
		only: slices.AppendSeq([]rocketmq.Queue{}, maps.Keys(offsets)),
		offsetIn: func(_ context.Context, _ master, _ rocketmq.Queue, held QueueRange) (int64, error) {
			offset := offsets[held.Queue]
			if offset < held.First || offset > held.End {
				return 0, protocol.Invalid("offset", "%d is outside %d to %d, which %v holds", offset, held.First, held.End, held.Queue)
			}
			return offset, nil
		},
	}
}

// ResetOffsets moves a group in a topic, whether it is live or stopped, and
// returns the new offsets. Nothing moves unless all of them could be worked out.
//
// Live members drop what they have buffered and go on from there. On 5.x they
// learn of it from their next pull, which on an idle queue is up to 20 s away.
// A broadcast group keeps its offsets outside the cluster and cannot be reset.
func (a *Admin) ResetOffsets(ctx context.Context, group, topic string, to Position) (map[rocketmq.Queue]int64, error) {
	c, groupName, err := a.openGroup(group)
	if err != nil {
		return nil, err
	}
	_, topicName, err := a.openTopic(topic)
	if err != nil {
		return nil, err
	}
	if to.offsetIn == nil || to.only != nil && len(to.only) == 0 {
		return nil, protocol.Invalid("position", "it is empty")
	}
	if err := a.checkResettable(ctx, group); err != nil {
		return nil, err
	}
	route, err := c.RefreshRoute(ctx, topicName) // searching by time uses the client's table
	if err != nil {
		return nil, err
	}
	if route.IsStatic() {
		return nil, fmt.Errorf("%w: a broker's reset ignores the logical queues of a static topic", rocketmq.ErrUnsupported)
	}
	op := fmt.Sprintf("reset %s in %s", group, topic)
	plans, err := c.planReset(ctx, op, topicName, route, to)
	if err != nil {
		return nil, err
	}
	brokers := slices.DeleteFunc(slices.Clone(route.Brokers), func(b protocol.BrokerData) bool { return len(plans[b.Name]) == 0 })
	done, err := gather(c, op, brokers, func(m master) (map[rocketmq.Queue]int64, error) {
		return plans[m.Name], m.reset(ctx, groupName, plans[m.Name])
	})
	moved := make(map[rocketmq.Queue]int64)
	for _, offsets := range done {
		for q, offset := range offsets {
			moved[c.shown(q)] = offset
		}
	}
	return moved, err
}

func (a *Admin) checkResettable(ctx context.Context, group string) error {
	// A broker that fails here may have nothing to do with the topic.
	if described, err := a.DescribeGroup(ctx, group); len(described.Brokers) == 0 {
		return err
	}
	if live, _ := a.Members(ctx, group); live.Broadcast {
		return fmt.Errorf("%w: %s broadcasts, so its members keep their own offsets", rocketmq.ErrUnsupported, group)
	}
	return nil
}

// planReset returns the new offsets by broker.
func (c cluster) planReset(ctx context.Context, op, topic string, route *protocol.Route, to Position) (map[string]map[rocketmq.Queue]int64, error) {
	chosen := make(map[string][]rocketmq.Queue)
	unmatched := make(map[rocketmq.Queue]bool)
	for _, q := range to.only {
		unmatched[q] = true
	}
	var brokers []protocol.BrokerData
	for _, broker := range route.Brokers {
		for _, q := range (master{c, broker}).queuesOf(topic, route) {
			if to.only == nil || unmatched[c.shown(q)] {
				chosen[broker.Name] = append(chosen[broker.Name], q)
				delete(unmatched, c.shown(q))
			}
		}
		if len(chosen[broker.Name]) > 0 {
			brokers = append(brokers, broker)
		}
	}
	if len(unmatched) > 0 {
		return nil, protocol.Invalid("queue", "the route of %s lacks %v", c.Namespace.Strip(topic), slices.SortedFunc(maps.Keys(unmatched), rocketmq.Queue.Compare))
	}
	plans, err := gather(c, op, brokers, func(m master) (map[rocketmq.Queue]int64, error) {
		offsets, err := mapAll(ctx, chosen[m.Name], func(ctx context.Context, q rocketmq.Queue) (int64, error) {
			held, err := m.rangeOf(ctx, q)
			if err != nil {
				return 0, err
			}
			return to.offsetIn(ctx, m, q, held)
		})
		plan := make(map[rocketmq.Queue]int64)
		for i, offset := range offsets {
			plan[chosen[m.Name][i]] = offset
		}
		return plan, err
	})
	if partial, ok := errors.AsType[*PartialError](err); ok {
		partial.Succeeded = nil // nothing has moved anywhere
	}
	return plans, err
}

// reset commits the offsets and then has the broker send live members there.
// That is exact on 4.9 too, whose own reset only takes a time and rounds it.
func (m master) reset(ctx context.Context, group string, offsets map[rocketmq.Queue]int64) error {
	var commits []*remoting.Command
	for q, offset := range offsets {
		commits = append(commits, protocol.UpdateOffsetRequest(group, q, offset))
	}
	for range resetAttempts {
		// One goes ahead, since a broker can lose one of a group's first two commits.
		for _, part := range [][]*remoting.Command{commits[:1], commits[1:]} {
			if err := m.callAll(ctx, part); err != nil {
				return err
			}
		}
		if exact, err := m.moveMembers(ctx, group, offsets); exact || err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: its members keep committing over the new offsets", ErrGroupActive)
}

// moveMembers reports whether members, if there are any, were sent to exactly these offsets.
func (m master) moveMembers(ctx context.Context, group string, offsets map[rocketmq.Queue]int64) (exact bool, err error) {
	sent := make(map[rocketmq.Queue]int64)
	for q, offset := range offsets {
		if _, covered := sent[q]; !covered {
			answer, err := ask[protocol.ResetAnswer](ctx, m, protocol.ResetRequest(group, q, offset))
			// 4.9 refuses a group that lacks an offset in some queue before it looks for members.
			if instance.HasCode(err, rocketmq.CodeConsumerOffline) || instance.HasCode(err, rocketmq.CodeSystemError) && m.isOffline(ctx, group) {
				return true, nil
			}
			if err != nil {
				return false, err
			}
			maps.Copy(sent, answer.Offsets)
		}
		if actual, covered := sent[q]; !covered {
			return false, fmt.Errorf("%w: this broker cannot move live members in %v, which takes no messages", rocketmq.ErrUnsupported, m.shown(q))
		} else if actual != offset {
			return false, nil
		}
	}
	return true, nil
}

func (m master) isOffline(ctx context.Context, group string) bool {
	_, err := m.call(ctx, protocol.GroupRequest(protocol.ReqGroupConnections, group))
	return instance.HasCode(err, rocketmq.CodeConsumerOffline)
}
