package consumer

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
	"pgregory.net/rapid"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
)

var firstLetterRooms = Rooms{OfBroker: func(name string) string { return name[:1] }, OfMember: func(id string) string { return id[:1] }}

func queuesOn(each int, brokers ...string) (queues []rocketmq.Queue) {
	for _, name := range brokers {
		for id := range each {
			queues = append(queues, rocketmq.Queue{Topic: testTopic, Broker: name, ID: id})
		}
	}
	return queues
}

func TestAllocationsGiveEveryQueueOneOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queues := queuesOn(rapid.IntRange(0, 9).Draw(t, "queues"), "a@1", "a@2", "b@1", "c@1")
		members := rapid.SliceOfNDistinct(rapid.StringMatching(`[abd][0-9]`), 1, 12, rapid.ID).Draw(t, "members")
		slices.Sort(members)
		for index, allocation := range []Allocation{
			Average(), ByCircle(), ConsistentHash(3), MachineRoom("a", " b, c"), NearbyRoom(ByCircle(), firstLetterRooms),
		} {
			var all []rocketmq.Queue
			for _, self := range append(slices.Clone(members), "a stranger") {
				share, err := allocation.Allocate(self, members, queues)
				require.NoError(t, err)
				all = append(all, share...)
			}
			require.ElementsMatch(t, queues, all, "allocation %d", index)
		}
	})
}

func TestAllocationShares(t *testing.T) {
	queues, members := queuesOn(2, "a@1", "a@2", "b@1", "c@1"), []string{"a1", "a2", "b1"}
	for name, test := range map[string]struct {
		allocation Allocation
		want       string
	}{
		"average": {Average(), "[[0 1 2] [3 4 5] [6 7]]"},
		"circle":  {ByCircle(), "[[0 3 6] [1 4 7] [2 5]]"},
		"room":    {MachineRoom("a"), "[[0 3] [1] [2]]"},
		"nearby":  {NearbyRoom(Average(), firstLetterRooms), "[[0 1 6] [2 3 7] [4 5]]"},
	} {
		positions := make([][]int, len(members))
		for index, self := range members {
			share, err := test.allocation.Allocate(self, members, queues)
			require.NoError(t, err)
			for _, q := range share {
				positions[index] = append(positions[index], slices.Index(queues, q))
			}
		}
		assert.Equal(t, test.want, fmt.Sprint(positions), name)
	}
}

func TestBadAllocationsAreRefusedAtConstruction(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		for index, allocation := range []Allocation{
			nil, AllocationFunc(nil), ConsistentHash(0), ConsistentHash(maxVirtualNodes + 1),
			MachineRoom(), MachineRoom(" , "), MachineRoom("a@broker"), Fixed(), Fixed(rocketmq.Queue{Topic: testTopic}),
			NearbyRoom(nil, firstLetterRooms), NearbyRoom(ConsistentHash(-1), firstLetterRooms), NearbyRoom(Average(), Rooms{}),
		} {
			_, err := NewPush(w.client(), testGroup, WithAllocation(allocation))
			var invalid *rocketmq.InvalidError
			require.ErrorAs(t, err, &invalid, "allocation %d", index)
			assert.Equal(t, "WithAllocation", invalid.What)
		}
	})
}

func TestUnknownRoomsAreErrors(t *testing.T) {
	_, err := MachineRoom("b").Allocate("a1", []string{"a1"}, queuesOn(1, "a@1", "b", "b@1@2"))
	assert.ErrorContains(t, err, "no broker of orders")
	nowhere := Rooms{OfBroker: firstLetterRooms.OfBroker, OfMember: func(string) string { return "" }}
	_, err = NearbyRoom(Average(), nowhere).Allocate("a1", []string{"a1"}, queuesOn(1, "a@1"))
	assert.ErrorContains(t, err, "no room for a1")
}

func TestFixedReadsItsQueuesAndTheirRetries(t *testing.T) {
	simulate(t, 0, func(t *testing.T, w *world) {
		w.CreateTopic("eu%"+testTopic, 2)
		for _, q := range w.Queues("eu%" + testTopic) {
			w.fill(q, 1)
		}
		c, err := NewPush(w.client(client.WithNamespace("eu")), testGroup, WithStart(FromFirst), WithAllocation(Fixed(queue0)))
		require.NoError(t, err)
		var seen journal[string]
		require.NoError(t, c.Subscribe(testTopic, All(), func(_ context.Context, d *Delivery) error {
			if seen.add(d.Queue.String()); d.Retries == 0 {
				return errHandler
			}
			return nil
		}))
		require.NoError(t, c.Start(t.Context()))
		pass(time.Minute)
		assert.Equal(t, []string{"orders@broker-a#0", "%RETRY%billing@broker-a#0"}, seen.all())
	})
}

func TestOwnAllocationThatFailsKeepsTheShare(t *testing.T) {
	simulate(t, 3, func(t *testing.T, w *world) {
		var broken atomic.Bool
		c := w.startPuller(WithAllocation(AllocationFunc(func(_ string, _ []string, queues []rocketmq.Queue) ([]rocketmq.Queue, error) {
			if broken.Load() {
				return nil, errHandler
			}
			return queues[:1], nil
		})))
		broken.Store(true)
		pass(time.Minute)
		assert.True(t, w.reported(errHandler))
		assert.Equal(t, []rocketmq.Queue{queue0}, c.Assignment())
	})
}
