package consumer

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func simulateOrders(t *testing.T, test func(t *testing.T, w *world, order Option)) {
	for name, order := range map[string]Order{"unordered": Unordered, "ordered": ByQueue} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, broker.Config{}, 2, func(t *testing.T, w *world) { test(t, w, WithOrder(order)) })
		})
	}
}

// fillAll stores one message in each queue, and returns how many that is.
func (w *world) fillAll() int {
	queues := w.Queues(testTopic)
	for _, q := range queues {
		w.fill(q, 1)
	}
	return len(queues)
}

func TestFirstMemberBackAtARestartedBrokerLeavesTheOthersTheirQueues(t *testing.T) {
	simulateOrders(t, func(t *testing.T, w *world, order Option) {
		assigned := new(journal[rocketmq.Queue])
		hooks := WithQueueHooks(QueueHooks{Assigned: func(_ context.Context, q rocketmq.Queue) { assigned.add(q) }})
		handler, seen := recording()
		w.consume(handler, order, hooks)
		late := w.consume(handler, order, hooks)
		pass(5 * time.Second)
		before := assigned.len()
		w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqHeartbeat && bytes.Contains(r.Body, []byte(late.member.instance.ID)) {
				return &broker.Fault{Delay: 600 * time.Millisecond}
			}
			return nil
		})
		require.NoError(t, w.Broker("broker-a").Restart())
		pass(5 * time.Second)
		assert.Empty(t, assigned.all()[before:])
		stored := w.fillAll()
		pass(time.Second)
		assert.Equal(t, stored, seen.len())
	})
}

func TestMemberThatDiesWithItsBrokerIsSoonReplaced(t *testing.T) {
	simulateOn(t, broker.Config{}, 2, func(t *testing.T, w *world) {
		handler, seen := recording()
		w.consume(handler)
		doomed := w.consume(handler)
		pass(5 * time.Second)
		require.NoError(t, w.Broker("broker-a").Restart())
		crash(doomed)
		stored := w.fillAll()
		pass(2 * time.Second)
		assert.Equal(t, stored, seen.len())
	})
}

func TestUnlockThatFailedIsMadeUpFor(t *testing.T) {
	simulateOrders(t, func(t *testing.T, w *world, order Option) {
		handler, seen := recording()
		w.consume(handler, order)
		pass(5 * time.Second)
		heal := w.Intercept(func(r broker.Request) *broker.Fault {
			if r.Code == protocol.ReqUnlock {
				return &broker.Fault{Code: rocketmq.CodeBusy}
			}
			return nil
		})
		w.consume(handler, order)
		pass(3 * time.Second)
		heal()
		stored := w.fillAll()
		pass(time.Second)
		assert.Equal(t, stored, seen.len())
	})
}

func TestMemberThatIsListedTwiceLeavesNoQueueUnread(t *testing.T) {
	queues := []rocketmq.Queue{{ID: 0}, {ID: 1}, {ID: 2}, {ID: 3}}
	for _, allocation := range []Allocation{Average(), ByCircle()} {
		var owned []rocketmq.Queue
		for _, self := range []string{"a", "b"} {
			share, err := allocation.Allocate(self, []string{"a", "b", "b"}, queues)
			require.NoError(t, err)
			owned = append(owned, share...)
		}
		assert.ElementsMatch(t, queues, owned)
	}
}
