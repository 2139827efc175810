package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

// twinAllocation is one strategy in both clients.
type twinAllocation struct {
	name string
	ours consumer.Allocation
	java realcluster.Allocation
}

func twinAllocations() []twinAllocation {
	rooms := map[string]string{"broker-a": "east", "broker-b": "west", "broker-c": "north", "in-east": "east", "in-west": "west"}
	roomOf := func(name string) string {
		for part, room := range rooms {
			if strings.Contains(name, part) {
				return room
			}
		}
		return ""
	}
	nearby := consumer.Rooms{OfBroker: roomOf, OfMember: roomOf}
	return []twinAllocation{
		{"average", consumer.Average(), realcluster.Allocation{}},
		{"circle", consumer.ByCircle(), realcluster.Allocation{Strategy: realcluster.ByCircle}},
		{"hash", consumer.ConsistentHash(10), realcluster.Allocation{Strategy: realcluster.ConsistentHash}},
		{"nearby", consumer.NearbyRoom(consumer.Average(), nearby), realcluster.Allocation{Nearby: rooms}},
		{"nearby hash", consumer.NearbyRoom(consumer.ConsistentHash(3), nearby), realcluster.Allocation{Strategy: realcluster.ConsistentHash, VirtualNodes: 3, Nearby: rooms}},
	}
}

func twinMachineRoom() twinAllocation {
	return twinAllocation{"room", consumer.MachineRoom("r1", "r2"), realcluster.Allocation{Strategy: realcluster.MachineRoom, Rooms: []string{"r1", "r2"}}}
}

func TestAllocationSplitsAsJavaDoes(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		random, peer := rand.New(rand.NewPCG(1, 2)), c.peer()
		for round := range 25 {
			var queues []rocketmq.Queue
			var javaQueues []realcluster.Queue
			for _, name := range []string{"broker-a", "r1@broker-a", "r1@broker-b@", "r1@broker-b@x", "r2@broker-c", "r3@broker-b"} {
				for id := range 1 + random.IntN(12) {
					queues = append(queues, rocketmq.Queue{Topic: fmt.Sprintf("ns%%topic%d", round), Broker: name, ID: id})
					javaQueues = append(javaQueues, realcluster.Queue(queues[len(queues)-1]))
				}
			}
			var members []string
			for range 1 + random.IntN(30) { // ids repeat now and then, as they can at a broker
				members = append(members, fmt.Sprintf("10.0.0.%d@in-%s", random.IntN(40), []string{"east", "west-订单", "west-😀", "west-Ｘ"}[random.IntN(4)]))
			}
			slices.SortFunc(members, protocol.JavaCompare)
			for _, twin := range append(twinAllocations(), twinMachineRoom()) {
				want, err := peer.Allocate(c.ctx, twin.java, javaQueues, members)
				require.NoError(t, err)
				for _, self := range members {
					share, err := twin.ours.Allocate(self, members, queues)
					require.NoError(t, err)
					if slices.Contains(members[slices.Index(members, self)+1:], self) {
						// Java leaves the share of a repeated id's further places unread.
						require.Subset(t, asJavaQueues(share), want[self], "%s, round %d, %s", twin.name, round, self)
						continue
					}
					require.ElementsMatch(t, want[self], asJavaQueues(share), "%s, round %d, %s", twin.name, round, self)
				}
			}
		}
	}, onlyReal)
}

func asJavaQueues(queues []rocketmq.Queue) (converted []realcluster.Queue) {
	for _, q := range queues {
		converted = append(converted, realcluster.Queue(q))
	}
	return converted
}

// shareGroup runs two Go members and, on a real cluster, a Java one. Every queue
// must come to have one owner, and every message must then arrive once.
func (c *cluster) shareGroup(topic string, twin twinAllocation, order consumer.Order, messages int) {
	group, log := c.name("group"), new(deliveryLog)
	var members []*consumer.DefaultPushConsumer
	for _, room := range []string{"in-east", "in-west"} {
		pc := c.newPushOn(c.newClient(client.WithInstanceName(room)), group, consumer.WithAllocation(twin.ours), consumer.WithOrder(order), consumer.WithStart(consumer.FromLast))
		require.NoError(c.t, pc.Subscribe(topic, consumer.All(), log.handle))
		require.NoError(c.t, pc.Start(c.ctx))
		members = append(members, pc)
	}
	var java *realcluster.Consumer
	if c.real != nil {
		var err error
		java, err = c.peer().Consume(c.ctx, realcluster.ConsumerConfig{
			Group: group, Topic: topic, Orderly: order != consumer.Unordered, Allocation: twin.java, InstanceName: c.name("in-east"),
		})
		require.NoError(c.t, err)
		defer func() { assert.NoError(c.t, java.Stop(context.WithoutCancel(c.ctx))) }()
	}

	queues := c.queues(topic)
	c.eventually(func(t *assert.CollectT) {
		var owned []realcluster.Queue
		for _, pc := range members {
			owned = append(owned, asJavaQueues(slices.DeleteFunc(pc.Assignment(), func(q rocketmq.Queue) bool { return q.Topic != topic }))...)
		}
		if java != nil {
			// The Go members alone cover every queue too, until they have heard of the Java one.
			listed, err := c.admin.Members(c.ctx, group)
			require.NoError(t, err)
			require.Len(t, listed.Members, 3)
			var ids []string
			for _, member := range listed.Members {
				ids = append(ids, member.ID)
			}
			slices.SortFunc(ids, protocol.JavaCompare)
			expected, err := twin.ours.Allocate(java.ClientID(), ids, queues)
			require.NoError(t, err)
			share, err := java.Queues(c.ctx)
			require.NoError(t, err)
			assert.ElementsMatch(t, asJavaQueues(expected), share)
			owned = append(owned, share...)
		}
		assert.ElementsMatch(t, asJavaQueues(queues), owned, twin.name)
	})

	c.sendNumbers(topic, 0, messages, keyedByNumber)
	c.eventually(func(t *assert.CollectT) {
		bodies := log.bodies()
		if java != nil {
			for _, received := range java.Received() {
				bodies = append(bodies, string(received.Body))
			}
		}
		assert.ElementsMatch(t, numberTexts(0, messages), bodies, twin.name)
	})
	for _, pc := range members {
		require.NoError(c.t, pc.Shutdown(c.ctx))
	}
}

func TestAllocationGivesEveryQueueOneOwnerInALiveGroup(t *testing.T) {
	t.Parallel()
	for _, twin := range twinAllocations()[:4] {
		t.Run(twin.name, func(t *testing.T) {
			forEachCluster(t, func(_ *testing.T, c *cluster) {
				c.shareGroup(c.newTopic(5), twin, consumer.Unordered, 40)
				c.shareGroup(c.newTopic(5), twin, consumer.ByQueue, 40)
			})
		})
	}
}

func TestAllocationByMachineRoomInALiveGroup(t *testing.T) {
	forEachCluster(t, func(_ *testing.T, c *cluster) {
		c.shareGroup(c.newTopic(8), twinMachineRoom(), consumer.Unordered, 40)
		c.shareGroup(c.newTopic(8), twinMachineRoom(), consumer.ByQueue, 40)
	}, onlyReal, privateWith(func(config *realcluster.Config) { config.BrokerNames = []string{"r1@broker-a"} }))
}
