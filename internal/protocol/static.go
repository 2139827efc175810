package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
)

const (
	logicalBrokerPrefix = "__syslo__"
	globalScope         = "__global__"
)

// QueueMapping is the logical queues of a static topic that one broker leads.
type QueueMapping struct {
	Scope string `json:"scope"`
	// Total counts the queues on all brokers.
	Total int `json:"totalQueues"`
	// Epoch grows with each remapping.
	Epoch int64 `json:"epoch"`
	// Physical gives the broker's own queue id for each logical one.
	Physical map[int]int `json:"currIdMap"`
}

// IsLogical reports whether q belongs to a static topic. Such a queue keeps its
// name when it moves, so its broker is not a real one: see [Route.Host].
func IsLogical(q rocketmq.Queue) bool { return strings.HasPrefix(q.Broker, logicalBrokerPrefix) }

// IsStatic reports whether the route's queues are logical ones.
func (r *Route) IsStatic() bool { return len(r.Data.Mappings) > 0 }

// logicalBroker is Java's name for the broker of a scope's queues.
func logicalBroker(scope string) string {
	if scope == globalScope {
		scope = strings.TrimPrefix(scope, "__")
	}
	return logicalBrokerPrefix + scope
}

// mapStaticQueues replaces the brokers' own queues by the logical ones. A queue
// whose broker is down stays listed, so that keys and shares do not move.
func (r *Route) mapStaticQueues(topic string) error {
	mappings := r.Data.Mappings
	totals := make(map[string]int)
	r.hosts = make(map[rocketmq.Queue]string)
	// While a queue moves, two brokers claim it, and the later epoch wins.
	for _, host := range slices.SortedFunc(maps.Keys(mappings), func(a, b string) int {
		return cmp.Or(cmp.Compare(mappings[a].Epoch, mappings[b].Epoch), cmp.Compare(a, b))
	}) {
		mapping := mappings[host]
		broker := logicalBroker(mapping.Scope)
		totals[broker] = max(totals[broker], mapping.Total)
		for id := range mapping.Physical {
			r.hosts[rocketmq.Queue{Topic: topic, Broker: broker, ID: id}] = host
		}
	}
	r.Readable = nil
	for _, broker := range slices.Sorted(maps.Keys(totals)) {
		if totals[broker] > MaxRouteQueues-len(r.Readable) {
			return fmt.Errorf("rocketmq: the static topic %s has more than %d queues", topic, MaxRouteQueues)
		}
		for id := range totals[broker] {
			r.Readable = append(r.Readable, rocketmq.Queue{Topic: topic, Broker: broker, ID: id})
		}
	}
	r.Writable = slices.Clone(r.Readable)
	return nil
}

// Host returns the name of the broker that serves q now, or "" for a static
// topic's queue that no broker claims.
func (r *Route) Host(q rocketmq.Queue) string {
	if IsLogical(q) {
		return r.hosts[q]
	}
	return q.Broker
}
