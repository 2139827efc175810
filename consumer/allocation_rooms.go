package consumer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// MachineRoom reads only from brokers that are named "room@name" for one of the
// rooms, and splits their queues evenly. An argument may list several rooms,
// separated by commas.
func MachineRoom(rooms ...string) Allocation {
	rooms = strings.Split(strings.Join(rooms, ","), ",")
	for index, room := range rooms {
		if rooms[index] = strings.TrimSpace(room); strings.Contains(room, "@") {
			return badAllocation(fmt.Sprintf("MachineRoom takes the part of a broker's name before the @, not %q", room))
		}
	}
	if rooms = slices.DeleteFunc(rooms, func(room string) bool { return room == "" }); len(rooms) == 0 {
		return badAllocation("MachineRoom has no room")
	}
	return byPosition(func(index, members int, all []rocketmq.Queue) ([]rocketmq.Queue, error) {
		queues := queuesWhere(all, func(q rocketmq.Queue) bool {
			// Java's split drops empty parts at the end.
			parts := strings.Split(strings.TrimRight(q.Broker, "@"), "@")
			return len(parts) == 2 && slices.Contains(rooms, parts[0])
		})
		if len(queues) == 0 && len(all) > 0 && !protocol.IsRetryTopic(all[0].Topic) {
			return nil, fmt.Errorf("no broker of %s is named room@name for one of the rooms %q", all[0].Topic, rooms)
		}
		each := len(queues) / members
		share := slices.Clone(queues[index*each : (index+1)*each])
		if extra := members*each + index; extra < len(queues) {
			share = append(share, queues[extra])
		}
		return share, nil
	})
}

// Rooms tells [NearbyRoom] where brokers and members are. Every one must have a
// room, and all members must get the same answers.
type Rooms struct {
	// OfBroker is given a broker's name.
	OfBroker func(name string) string
	// OfMember is given a client id, which holds the member's IP address and
	// its client.WithInstanceName.
	OfMember func(clientID string) string
}

// NearbyRoom splits each room's queues among the members in that room, by
// within. The queues of a room without members are split among all.
func NearbyRoom(within Allocation, rooms Rooms) Allocation {
	if fault := allocationFault(within); fault != "" {
		return badAllocation("within NearbyRoom, " + fault)
	}
	if rooms.OfBroker == nil || rooms.OfMember == nil {
		return badAllocation("NearbyRoom needs both OfBroker and OfMember")
	}
	return AllocationFunc(func(self string, members []string, queues []rocketmq.Queue) (share []rocketmq.Queue, _ error) {
		queuesIn, err := groupByRoom(queues, func(q rocketmq.Queue) string { return rooms.OfBroker(q.Broker) })
		if err != nil {
			return nil, err
		}
		membersIn, err := groupByRoom(members, rooms.OfMember)
		if err != nil {
			return nil, err
		}
		for _, room := range slices.Sorted(maps.Keys(queuesIn)) {
			readers := membersIn[room]
			if readers == nil {
				readers = members
			}
			if !slices.Contains(readers, self) {
				continue
			}
			part, err := within.Allocate(self, readers, queuesIn[room])
			if err != nil {
				return nil, err
			}
			share = append(share, part...)
		}
		return share, nil
	})
}

func groupByRoom[T any](items []T, roomOf func(T) string) (map[string][]T, error) {
	groups := make(map[string][]T)
	for _, item := range items {
		room := roomOf(item)
		if room == "" {
			return nil, fmt.Errorf("NearbyRoom has no room for %v", item)
		}
		groups[room] = append(groups[room], item)
	}
	return groups, nil
}
