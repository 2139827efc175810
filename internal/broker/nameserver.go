package broker

import (
	"maps"
	"regexp"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// firstVersionWithStandardJSON is 4.9.4.
const firstVersionWithStandardJSON = 401

// serveNames answers for a name server. Routes are read straight from the
// brokers, so they are never behind.
func (c *Cluster) serveNames(r *call) *remoting.Command {
	switch r.Code {
	case protocol.ReqRoute:
		return c.route(r)
	case protocol.ReqClusterInfo:
		return c.clusterInfo()
	case protocol.ReqAllTopics:
		return c.allTopics()
	case protocol.ReqDeleteRoute:
		return c.deleteRoute(r)
	}
	return unsupported(r)
}

func (c *Cluster) route(r *call) *remoting.Command {
	var route struct {
		protocol.RouteData
		FilterServers struct{} `json:"filterServerTable"`
	}
	// Real name servers list brokers in hash order; name order must not be relied on.
	for _, b := range slices.Backward(c.brokers) {
		data := b.listing()
		if t := b.topics[r.text("topic")]; t != nil && !t.unlisted && len(data.Addrs) > 0 {
			route.Brokers = append(route.Brokers, data)
			route.Queues = append(route.Queues, protocol.QueueData{Broker: b.name, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, Perm: t.Perm})
		}
	}
	if route.Brokers == nil {
		return refuse(rocketmq.CodeTopicNotFound, "No topic route info in name server for the topic: %s", r.text("topic"))
	}
	answer := jsonAnswer(route)
	if r.Version < firstVersionWithStandardJSON && !r.Fields.Bool("acceptStandardJsonOnly") {
		answer.Body = bareNumberKeys(answer.Body)
	}
	return answer
}

func (c *Cluster) clusterInfo() *remoting.Command {
	info := protocol.ClusterInfo{Brokers: map[string]protocol.BrokerData{}, Clusters: map[string][]string{}}
	for _, b := range c.brokers {
		if data := b.listing(); len(data.Addrs) > 0 {
			info.Brokers[b.name] = data
			info.Clusters[ClusterName] = append(info.Clusters[ClusterName], b.name)
		}
	}
	return &remoting.Command{Body: bareNumberKeys(toJSON(info))}
}

func (c *Cluster) allTopics() *remoting.Command {
	names := map[string]bool{}
	for _, b := range c.brokers {
		listed := len(b.listing().Addrs) > 0
		for name, t := range b.topics {
			if listed && !t.unlisted {
				names[name] = true
			}
		}
	}
	return jsonAnswer(map[string][]string{"topicList": slices.Sorted(maps.Keys(names))})
}

func (c *Cluster) deleteRoute(r *call) *remoting.Command {
	if cluster := r.text("clusterName"); cluster == "" || cluster == ClusterName {
		for _, b := range c.brokers {
			if t := b.topics[r.text("topic")]; t != nil {
				t.unlisted = true
			}
		}
	}
	return success()
}

// listing returns what the name servers know of the broker.
func (b *Broker) listing() protocol.BrokerData {
	data := protocol.BrokerData{Cluster: ClusterName, Name: b.name, Addrs: map[int64]string{}}
	for _, s := range b.servers() {
		if s.listed {
			data.Addrs[s.id] = s.addr
		}
	}
	return data
}

var quotedNumberKey = regexp.MustCompile(`([{,])"(\d+)":`)

// bareNumberKeys writes numeric map keys as fastjson does, which is not valid JSON.
func bareNumberKeys(body []byte) []byte { return quotedNumberKey.ReplaceAll(body, []byte("$1$2:")) }
