package consumer

import (
	"context"
	"sync"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// OffsetStore keeps one group's offsets. Implement it to keep them in the
// application's own database. It is called for many queues at once, but has
// only one Save in progress per queue. A call that fails is made again.
type OffsetStore interface {
	// Load returns the next offset to read. found is false only if it is
	// certain that none was saved.
	Load(ctx context.Context, q rocketmq.Queue) (offset int64, found bool, err error)
	// Save records the next offset to read, which after a reset can be lower than the last.
	Save(ctx context.Context, q rocketmq.Queue, offset int64) error
}

// remoteBrokerOffsetStore is RocketMQ's RemoteBrokerOffsetStore: it keeps each
// offset at the queue's broker, where all members and the tools see it.
type remoteBrokerOffsetStore struct {
	member *member
	tables sync.Map // a Queue without its ID, to *offsetTable
}

// offsetTable is a group's offsets in one topic at one broker. The first commit
// creates it there without a lock, so of two that race one is confirmed and lost.
type offsetTable struct {
	creating instance.Turn
	exists   atomic.Bool
}

func (s *remoteBrokerOffsetStore) Load(ctx context.Context, q rocketmq.Queue) (int64, bool, error) {
	m := s.member
	q = m.clusterQueue(q)
	answer, err := m.instance.CallReadable(ctx, q, protocol.QueryOffsetRequest(m.group, q))
	if instance.HasCode(err, rocketmq.CodeQueryNotFound) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	offset, err := protocol.ParseOffset(answer)
	return offset, err == nil && offset >= 0, err
}

func (s *remoteBrokerOffsetStore) Save(ctx context.Context, q rocketmq.Queue, offset int64) error {
	entry, _ := s.tables.LoadOrStore(rocketmq.Queue{Topic: q.Topic, Broker: q.Broker}, &offsetTable{creating: instance.NewTurn()})
	table := entry.(*offsetTable)
	if !table.exists.Load() {
		waiting, cancel := context.WithTimeout(ctx, s.member.instance.RequestTimeout)
		defer cancel()
		if err := table.creating.LockWithin(waiting); err != nil {
			return err
		}
		if !table.exists.Load() {
			defer table.creating.Unlock()
			err := s.commit(ctx, q, offset)
			table.exists.Store(err == nil)
			return err
		}
		table.creating.Unlock()
	}
	return s.commit(ctx, q, offset)
}

func (s *remoteBrokerOffsetStore) commit(ctx context.Context, q rocketmq.Queue, offset int64) error {
	m := s.member
	q = m.clusterQueue(q)
	request := protocol.UpdateOffsetRequest(m.group, q, offset)
	_, err := m.instance.CallReadable(ctx, q, request)
	if instance.HasCode(err, rocketmq.CodeGroupNotFound) {
		// A proxy keeps heartbeats to itself. Then it is a pull that makes the broker create the group.
		all := newSubscription(q.Topic, All())
		_, _ = m.instance.CallReadable(ctx, q, protocol.Pull{Group: m.group, Queue: q, Offset: offset, Count: 1, Subscription: &all.Subscription}.Command())
		_, err = m.instance.CallReadable(ctx, q, request)
	}
	return err
}

// zeroIsReal reports whether q's broker holds any offset of the group for q's
// topic. 4.9 answers 0 for a young queue that has no offset, but its list of
// the group's topics has only those with offsets.
func (s *remoteBrokerOffsetStore) zeroIsReal(ctx context.Context, q rocketmq.Queue) bool {
	m := s.member
	q = m.clusterQueue(q)
	answer, err := m.instance.CallMaster(ctx, q, protocol.GroupProgressRequest(m.group, q.Broker))
	if err != nil || answer.Version >= instance.FirstVersion5 {
		return true
	}
	progress, err := protocol.Unmarshal[protocol.GroupProgress](answer.Body)
	_, listed := progress.Queues[q]
	return listed || err != nil
}

// loadOffset and saveOffset take the cluster's name for the queue, and guard
// against the application's store.
func (m *member) loadOffset(ctx context.Context, q rocketmq.Queue) (offset int64, found bool, err error) {
	err = instance.Guard(func() error {
		offset, found, err = m.store.Load(ctx, m.appQueue(q))
		return err
	})
	if err == nil && found && offset < 0 {
		err = protocol.Invalid("offset", "the offset store holds %d for %s", offset, q)
	}
	return offset, found, err
}

func (m *member) saveOffset(ctx context.Context, q rocketmq.Queue, offset int64) error {
	return instance.Guard(func() error { return m.store.Save(ctx, m.appQueue(q), offset) })
}
