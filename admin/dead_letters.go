package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// How far a group's dead letters have been redriven is kept at the broker, as
// the offset of protocol.ToolsGroup in the dead-letter topic. Under the group's
// own name it would show up as that group's lag.

const pageSize = 32

// DeadLetters yields the messages that a group gave up on and that have not
// been redriven, broker by broker and oldest first. Each has its own id and
// topic, and a Queue in the dead-letter topic.
//
// Going on after an error is safe. A record whose body cannot be unpacked comes
// with its error, and brokers that failed are reported last, in a [PartialError].
//
// A dead-letter topic that is write-only, as older brokers create it, is made readable.
func (a *Admin) DeadLetters(ctx context.Context, group string) iter.Seq2[rocketmq.Record, error] {
	return func(yield func(rocketmq.Record, error) bool) {
		c, name, brokers, err := a.openDeadLetters(ctx, group)
		if err != nil {
			yield(rocketmq.Record{}, err)
			return
		}
		stopped := errors.New("the caller has seen enough")
		outcome := PartialError{op: "list dead letters of " + group}
		for _, broker := range brokers {
			m := master{c, broker}
			err := m.eachDeadLetterQueue(ctx, name, func(q rocketmq.Queue) error {
				return m.eachDeadLetter(ctx, q, func(s *protocol.Stored) error {
					record, err := m.decode(s)
					if topic := record.Property(protocol.PropRetryTopic); topic != "" {
						record.Topic = c.Namespace.Strip(topic)
					}
					if !yield(record, err) {
						return stopped
					}
					return nil
				})
			})
			if errors.Is(err, stopped) {
				return
			}
			outcome.record(broker.Name, err)
		}
		if err := outcome.orNil(); err != nil {
			yield(rocketmq.Record{}, err)
		}
	}
}

// Redrive hands the messages that [Admin.DeadLetters] lists back to that group
// alone, through its retry topic, and returns how many it moved, also with an
// error. Each keeps its id, topic, tag, keys and properties, and starts again
// with no retries counted.
//
// A dead letter is redriven once, however many calls run and wherever. Only if
// a broker's answer or the process is lost midway can the next call repeat the
// one message per broker that was under way.
//
// The group may be running. On RocketMQ 5 the error is [ErrGroupActive] if it
// holds queue locks but no member says that it is ordered, as after a crash.
func (a *Admin) Redrive(ctx context.Context, group string) (int, error) {
	c, name, brokers, err := a.openDeadLetters(ctx, group)
	if err != nil {
		return 0, err
	}
	var moved atomic.Int64
	err = c.each("redrive "+group, brokers, func(m master) error {
		return m.eachDeadLetterQueue(ctx, name, func(q rocketmq.Queue) error {
			lock := queueLock{master: m, queue: q, holder: m.ID + "#" + rand.Text()}
			defer lock.release(ctx)
			if err := lock.await(ctx); err != nil {
				return err
			}
			locked := sync.OnceValue(func() bool { return m.needsSendBack(ctx, name) })
			return m.eachDeadLetter(ctx, q, func(s *protocol.Stored) error {
				if err := errors.Join(ctx.Err(), lock.renew(ctx)); err != nil {
					return err
				}
				// Giving up between the send and its commit would repeat the message.
				sent, err := m.redrive(context.WithoutCancel(ctx), name, q, s, locked())
				if sent {
					moved.Inc()
				}
				return err
			})
		})
	})
	return int(moved.Load()), err
}

func (a *Admin) openDeadLetters(ctx context.Context, group string) (c cluster, name string, brokers []protocol.BrokerData, err error) {
	if c, name, err = a.openGroup(group); err != nil {
		return c, "", nil, err
	}
	// A mistyped name must not pass for a group without dead letters.
	if described, err := a.DescribeGroup(ctx, group); len(described.Brokers) == 0 {
		return c, "", nil, err
	}
	// The route is no guide: it shows a new dead-letter topic late.
	brokers, err = c.allBrokers(ctx)
	return c, name, brokers, err
}

// eachDeadLetterQueue visits the queues of the group's dead-letter topic, which
// a broker creates with the first dead letter.
func (m master) eachDeadLetterQueue(ctx context.Context, group string, visit func(rocketmq.Queue) error) error {
	config, _, err := m.topicConfig(ctx, protocol.DeadLetterTopic(group))
	if errors.Is(err, rocketmq.ErrTopicNotFound) {
		return nil
	}
	if err == nil && config.Perm&protocol.PermRead == 0 {
		config.Perm, config.Attributes = config.Perm|protocol.PermRead, nil
		_, err = m.call(ctx, config.Command())
	}
	for id := 0; err == nil && id < config.ReadQueues; id++ {
		err = visit(rocketmq.Queue{Topic: config.Name, Broker: m.Name, ID: id})
	}
	return err
}

// eachDeadLetter visits what is not yet redriven. It stops at the end that the
// queue had at first, or a message that fails again would go round for ever.
func (m master) eachDeadLetter(ctx context.Context, q rocketmq.Queue, visit func(*protocol.Stored) error) error {
	progress, err := m.lagOf(ctx, protocol.ToolsGroup, q)
	if err != nil {
		return err
	}
	offset := max(progress.Committed, progress.First)
	if offset > progress.End { // left over from a topic that was deleted
		offset = progress.First
	}
	for offset < progress.End {
		page, next, err := m.pull(ctx, q, offset, int(min(pageSize, progress.End-offset)))
		for i := range page {
			if err := visit(&page[i]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		if next <= offset {
			return fmt.Errorf("%w: %v is unreadable at %d", ErrMessageNotFound, m.shown(q), offset)
		}
		offset = next
	}
	return nil
}

// needsSendBack reports whether the group has a live ordered member on RocketMQ 5,
// which dead-letters an ordinary send to the retry topic of a group that holds
// locks. A wrong "no" does no harm, since [master.bounced] notices it.
func (m master) needsSendBack(ctx context.Context, group string) bool {
	groups, version, err := m.groupConfigs(ctx)
	if err != nil || version < instance.FirstVersion5 || !groups[group].HasRetryQueue() {
		return false
	}
	live, _ := ask[protocol.GroupConnections](ctx, m, protocol.GroupRequest(protocol.ReqGroupConnections, group))
	for _, member := range live.Connections {
		if info, err := ask[protocol.RunningOrder](ctx, m, protocol.RunningInfoRequest(group, member.ClientID)); err == nil {
			return info.Properties.Ordered
		}
	}
	return false
}

// redrive moves one dead letter, and reports whether it is now in the retry topic.
func (m master) redrive(ctx context.Context, group string, q rocketmq.Queue, s *protocol.Stored, bySendBack bool) (sent bool, err error) {
	record, _ := m.decode(s) // the body travels as it is stored
	request := protocol.RedriveRequest(group, s, &record)
	if bySendBack {
		// This cannot reset the count of retries, but an ordered consumer keeps its own.
		request = protocol.SendBack{
			Group: group, Broker: m.Name, Topic: q.Topic, ID: record.ID, LogOffset: record.LogOffset,
			DelayLevel: 1, MaxRetries: math.MaxInt32,
		}.Command()
	}
	answer, err := m.call(ctx, request)
	if err != nil {
		// After an unconfirmed send the dead letter stays: a repeat is better than a loss.
		return false, err
	}
	if _, err := m.call(ctx, protocol.UpdateOffsetRequest(protocol.ToolsGroup, q, s.Offset+1)); err != nil {
		return true, err
	}
	if bySendBack || answer.Version < instance.FirstVersion5 {
		return true, nil
	}
	bounced, err := m.bounced(ctx, group, answer)
	if bounced {
		return false, fmt.Errorf("%w: it holds queue locks, so the broker dead-letters its retries at once; try again in a minute, or with the group stopped", ErrGroupActive)
	}
	return true, err
}

// bounced reports whether a send to the retry topic was stored as a dead letter
// instead, which its answer does not tell.
func (m master) bounced(ctx context.Context, group string, sendAnswer *remoting.Command) (bool, error) {
	_, logOffset, ok := protocol.ParseOffsetID(sendAnswer.Fields.Get("msgId"))
	if !ok {
		return false, fmt.Errorf("admin: %s answered a send without an offset id", m.addr())
	}
	record, isDeadLetter, err := m.view(ctx, protocol.DeadLetterTopic(group), logOffset)
	if record.ID != "" { // only the body was unreadable
		err = nil
	}
	return isDeadLetter, err
}
