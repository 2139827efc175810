package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// MasterID is the broker id of the master in a group of replicas.
const MasterID = 0

// The bits of a topic's permission.
const (
	PermInherit = 1
	PermWrite   = 2
	PermRead    = 4
)

// MaxRouteQueues is the most queues that one route may list.
const MaxRouteQueues = 1 << 20

// BrokerData is a master and its replicas.
type BrokerData struct {
	Cluster string           `json:"cluster"`
	Name    string           `json:"brokerName"`
	Addrs   map[int64]string `json:"brokerAddrs"`
}

// Addr returns the address of the broker with that id, else of the master,
// else of the first replica, else "".
func (b BrokerData) Addr(id int64) string {
	if addr := b.Addrs[id]; addr != "" || len(b.Addrs) == 0 {
		return addr
	}
	return b.Addrs[slices.Min(slices.Collect(maps.Keys(b.Addrs)))]
}

// QueueData is a topic's queues on one broker.
type QueueData struct {
	Broker      string `json:"brokerName"`
	ReadQueues  int    `json:"readQueueNums"`
	WriteQueues int    `json:"writeQueueNums"`
	Perm        int    `json:"perm"`
}

// RouteData is the body of the answer to [RouteRequest].
type RouteData struct {
	OrderConf string       `json:"orderTopicConf,omitempty"`
	Queues    []QueueData  `json:"queueDatas"`
	Brokers   []BrokerData `json:"brokerDatas"`
	// Mappings is set, by broker, for a static topic.
	Mappings map[string]QueueMapping `json:"topicQueueMappingByBroker,omitempty"`
}

// Route says where a topic lives. It never changes once parsed.
type Route struct {
	// Brokers are in name order.
	Brokers []BrokerData
	// Readable and Writable are in the order that every client agrees on.
	Readable, Writable []rocketmq.Queue
	// Data is the answer as it came, with its lists sorted.
	Data RouteData

	hosts map[rocketmq.Queue]string // of a static topic's queues
}

// RouteRequest asks a name server for a topic's route.
func RouteRequest(topic string) *remoting.Command { return TopicRequest(ReqRoute, topic) }

// ParseRoute reads the answer to [RouteRequest].
func ParseRoute(topic string, body []byte) (*Route, error) {
	data, err := Unmarshal[RouteData](body)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(data.Brokers, func(a, b BrokerData) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(data.Queues, func(a, b QueueData) int { return cmp.Compare(a.Broker, b.Broker) })
	data.OrderConf = strings.TrimSpace(data.OrderConf)
	r := &Route{Brokers: data.Brokers, Data: data}

	add := func(queues *[]rocketmq.Queue, broker string, count int) {
		if count > MaxRouteQueues-len(*queues) {
			err = fmt.Errorf("rocketmq: the route of %s has more than %d queues", topic, MaxRouteQueues)
			return
		}
		for id := range count {
			*queues = append(*queues, rocketmq.Queue{Topic: topic, Broker: broker, ID: id})
		}
	}
	for _, q := range data.Queues {
		if q.Perm&PermRead != 0 {
			add(&r.Readable, q.Broker, q.ReadQueues)
		}
		if data.OrderConf == "" && q.Perm&PermWrite != 0 && r.Master(q.Broker) != "" {
			add(&r.Writable, q.Broker, q.WriteQueues)
		}
	}
	for entry := range strings.FieldsFuncSeq(data.OrderConf, func(c rune) bool { return c == ';' }) {
		broker, number, _ := strings.Cut(entry, ":")
		count, parseErr := strconv.Atoi(strings.TrimSpace(number))
		if parseErr != nil {
			return nil, fmt.Errorf("rocketmq: the order configuration of %s: %w", topic, parseErr)
		}
		add(&r.Writable, strings.TrimSpace(broker), count)
	}
	if err == nil && r.IsStatic() {
		err = r.mapStaticQueues(topic)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Broker returns the named broker, which has no addresses if the route lacks it.
func (r *Route) Broker(name string) BrokerData {
	if i, ok := slices.BinarySearchFunc(r.Brokers, name, func(b BrokerData, name string) int { return cmp.Compare(b.Name, name) }); ok {
		return r.Brokers[i]
	}
	return BrokerData{Name: name}
}

// Has reports whether the route lists the named broker, with a master or a replica.
func (r *Route) Has(broker string) bool { return len(r.Broker(broker).Addrs) > 0 }

// Master returns the address of the named broker's master, or "".
func (r *Route) Master(broker string) string { return r.Broker(broker).Addrs[MasterID] }

// ClusterInfo is the body of the answer to [ClusterInfoRequest].
type ClusterInfo struct {
	Brokers  map[string]BrokerData `json:"brokerAddrTable"`
	Clusters map[string][]string   `json:"clusterAddrTable"`
}

// ClusterInfoRequest asks a name server for every broker.
func ClusterInfoRequest() *remoting.Command { return &remoting.Command{Code: ReqClusterInfo} }
