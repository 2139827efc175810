package consumer

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Allocation is a way to split a topic's queues among a group's members. Those
// of this package split exactly as their namesakes in the Java client do. If one
// is given bad arguments, NewPush and NewPull return a rocketmq.InvalidError.
type Allocation interface {
	// Allocate returns the queues of one topic that the member self reads. Every
	// member runs it alone, on the same sorted lists, so it must give each queue
	// to exactly one of them. members holds client ids, self among them. Topics
	// have their namespace, as Java sees them, and the group's retry topic comes
	// too. An error is reported, and the member keeps the queues that it has.
	Allocate(self string, members []string, queues []rocketmq.Queue) ([]rocketmq.Queue, error)
}

// AllocationFunc makes a function an [Allocation].
type AllocationFunc func(self string, members []string, queues []rocketmq.Queue) ([]rocketmq.Queue, error)

// Allocate calls f.
func (f AllocationFunc) Allocate(self string, members []string, queues []rocketmq.Queue) ([]rocketmq.Queue, error) {
	return f(self, members, queues)
}

// badAllocation is what a constructor returns for bad arguments.
type badAllocation string

func (reason badAllocation) Allocate(string, []string, []rocketmq.Queue) ([]rocketmq.Queue, error) {
	return nil, protocol.Invalid("allocation", "%s", string(reason))
}

// allocationFault returns what is wrong with an allocation, or "".
func allocationFault(a Allocation) string {
	if f, isFunc := a.(AllocationFunc); a == nil || isFunc && f == nil {
		return "the allocation is nil"
	}
	reason, _ := a.(badAllocation)
	return string(reason)
}

// byPosition is an allocation that depends only on the member's place in the list.
type byPosition func(index, members int, queues []rocketmq.Queue) ([]rocketmq.Queue, error)

// Allocate takes the share of every place that self has. A broker that handles a
// heartbeat after its connection has closed lists the member twice for two
// minutes, and all other members count both places.
func (share byPosition) Allocate(self string, members []string, queues []rocketmq.Queue) (all []rocketmq.Queue, err error) {
	for index, id := range members {
		if id != self {
			continue
		}
		part, err := share(index, len(members), queues)
		if err != nil {
			return nil, err
		}
		all = append(all, part...)
	}
	return all, nil
}

func queuesWhere(queues []rocketmq.Queue, keep func(rocketmq.Queue) bool) []rocketmq.Queue {
	return slices.DeleteFunc(slices.Clone(queues), func(q rocketmq.Queue) bool { return !keep(q) })
}

// Average gives each member a run of neighbouring queues, as Java's default does.
func Average() Allocation {
	return byPosition(func(index, members int, queues []rocketmq.Queue) ([]rocketmq.Queue, error) {
		each, extra := len(queues)/members, len(queues)%members
		start := func(index int) int { return index*each + min(index, extra) }
		return slices.Clone(queues[start(index):start(index+1)]), nil
	})
}

// ByCircle deals the queues out in turn, so that each member reads from many brokers.
func ByCircle() Allocation {
	return byPosition(func(index, members int, queues []rocketmq.Queue) (share []rocketmq.Queue, _ error) {
		for ; index < len(queues); index += members {
			share = append(share, queues[index])
		}
		return share, nil
	})
}

const maxVirtualNodes = 10_000

// ConsistentHash moves few queues when a member joins or leaves, at the price of
// uneven shares. Each member has virtualNodes points on the ring; Java's default is 10.
func ConsistentHash(virtualNodes int) Allocation {
	if virtualNodes < 1 || virtualNodes > maxVirtualNodes {
		return badAllocation(fmt.Sprintf("ConsistentHash takes 1 to %d virtual nodes, not %d", maxVirtualNodes, virtualNodes))
	}
	return AllocationFunc(func(self string, members []string, queues []rocketmq.Queue) ([]rocketmq.Queue, error) {
		owners := make(map[uint32]string, len(members)*virtualNodes)
		placed := make(map[string]int) // an id that is listed twice gets twice the points
		for _, id := range members {
			for range virtualNodes {
				owners[ringPoint("%s-%d", id, placed[id])] = id
				placed[id]++
			}
		}
		ring := slices.Sorted(maps.Keys(owners))
		return queuesWhere(queues, func(q rocketmq.Queue) bool {
			// The key is the toString of Java's MessageQueue.
			at, _ := slices.BinarySearch(ring, ringPoint("MessageQueue [topic=%s, brokerName=%s, queueId=%d]", q.Topic, q.Broker, q.ID))
			return len(ring) > 0 && owners[ring[at%len(ring)]] == self
		}), nil
	})
}

func ringPoint(format string, args ...any) uint32 {
	sum := md5.Sum(fmt.Appendf(nil, format, args...))
	return binary.BigEndian.Uint32(sum[:])
}

// Fixed reads the given queues, whatever other members do. The members' lists
// must between them name every queue of their topics once. The retry topic is
// split by [Average]; Java's AllocateMessageQueueByConfig leaves it unread.
func Fixed(queues ...rocketmq.Queue) Allocation {
	if len(queues) == 0 {
		return badAllocation("Fixed has no queue")
	}
	listed := make(map[rocketmq.Queue]bool, len(queues))
	for _, q := range queues {
		if protocol.CheckTopic(q.Topic) != nil || protocol.IsRetryTopic(q.Topic) || q.Broker == "" || q.ID < 0 {
			return badAllocation(fmt.Sprintf("Fixed takes queues of ordinary topics, and %s is none", q))
		}
		listed[q] = true
	}
	return AllocationFunc(func(self string, members []string, queues []rocketmq.Queue) ([]rocketmq.Queue, error) {
		if len(queues) > 0 && protocol.IsRetryTopic(queues[0].Topic) {
			return Average().Allocate(self, members, queues)
		}
		return queuesWhere(queues, func(q rocketmq.Queue) bool {
			withoutNamespace := q
			_, withoutNamespace.Topic, _ = strings.Cut(q.Topic, "%")
			return listed[q] || listed[withoutNamespace]
		}), nil
	})
}
