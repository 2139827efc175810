package realcluster

import "context"

// Queue names one queue of a topic.
type Queue struct {
	Topic  string
	Broker string
	ID     int
}

// Strategy is one of the Java client's ways to share queues among a group's members.
type Strategy string

// The strategies, by their Java names.
const (
	Average        Strategy = "AVG"
	ByCircle       Strategy = "AVG_BY_CIRCLE"
	ConsistentHash Strategy = "CONSISTENT_HASH"
	MachineRoom    Strategy = "MACHINE_ROOM"
)

// Allocation is a strategy with its parameters. The zero value is Java's default, Average.
type Allocation struct {
	Strategy Strategy
	// VirtualNodes is ConsistentHash's number of ring positions per member. Java's default is 10.
	VirtualNodes int
	// Rooms are those whose brokers, named "room@name", MachineRoom reads from.
	Rooms []string
	// Nearby, if set, wraps the strategy in AllocateMachineRoomNearby. A broker or member is in the room of the
	// longest key that occurs in its name or client id.
	Nearby map[string]string
}

// Allocate returns the queues, sorted, that Java's strategy gives each client id. It involves no broker.
func (p *Peer) Allocate(ctx context.Context, allocation Allocation, queues []Queue, clientIDs []string) (map[string][]Queue, error) {
	return call[map[string][]Queue](ctx, p.jvm, command{Op: "allocate", Allocation: allocation, Queues: queues, ClientIDs: clientIDs})
}
