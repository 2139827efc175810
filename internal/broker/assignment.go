package broker

import (
	"cmp"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

type groupTopic struct {
	Group string `json:"consumerGroup"`
	Topic string `json:"topic"`
}

// requestMode says whether a group pulls or pops a topic.
type requestMode struct {
	groupTopic
	Mode string `json:"mode"`
	// Shared is how many other members' queues a popping member reads besides its own.
	Shared int `json:"popShareQueueNum"`
}

func (b *Broker) setRequestMode(_ *call, mode requestMode) *remoting.Command {
	switch {
	case protocol.IsRetryTopic(mode.Topic):
		return refuse(rocketmq.CodeNoPermission, "retry topic is not allowed to set mode")
	case b.topics[mode.Topic] == nil:
		return topicNotFound(mode.Topic)
	case b.groupConfig(mode.Group) == nil:
		return groupNotFound(mode.Group)
	}
	b.modes[mode.groupTopic] = mode
	return success()
}

type assignmentQuery struct {
	groupTopic
	ClientID string `json:"clientId"`
	Strategy string `json:"strategyName"`
	Model    string `json:"messageModel"`
}

type assignment struct {
	Queue protocol.MessageQueue `json:"messageQueue"`
	Mode  string                `json:"mode"`
}

func (b *Broker) assign(r *call, query assignmentQuery) *remoting.Command {
	mode, queues := b.modes[query.groupTopic], b.cluster.readQueues(query.Topic)
	if query.Model != protocol.ModelBroadcast {
		ids := r.session.server.memberIDs(query.Group)
		if ids == nil || queues == nil || query.Strategy != "AVG" && query.Strategy != "AVG_BY_CIRCLE" {
			return jsonAnswer(struct{}{})
		}
		slices.SortFunc(ids, protocol.JavaCompare)
		queues = query.share(mode, queues, ids)
	}
	slices.SortFunc(queues, rocketmq.Queue.Compare)
	assignments := []assignment{}
	for _, q := range slices.Compact(queues) {
		assignments = append(assignments, assignment{protocol.MessageQueue(q), cmp.Or(mode.Mode, "PULL")})
	}
	return jsonAnswer(map[string][]assignment{"messageQueueAssignments": assignments})
}

func (query assignmentQuery) share(mode requestMode, queues []rocketmq.Queue, ids []string) (own []rocketmq.Queue) {
	me, pops := slices.Index(ids, query.ClientID), mode.Mode == "POP"
	switch {
	case pops && (mode.Shared <= 0 || mode.Shared >= len(ids)-1):
		for _, q := range queues {
			own = append(own, rocketmq.Queue{Topic: q.Topic, Broker: q.Broker, ID: -1})
		}
		return own
	case me < 0:
		return nil
	case !pops:
		mode.Shared = 0
	case len(ids) > len(queues):
		return []rocketmq.Queue{queues[me%len(queues)]}
	}
	each, extra := len(queues)/len(ids), len(queues)%len(ids)
	for step := range mode.Shared + 1 {
		i := (me + step) % len(ids)
		if query.Strategy == "AVG" {
			own = append(own, queues[i*each+min(i, extra):(i+1)*each+min(i+1, extra)]...)
			continue
		}
		for ; i < len(queues); i += len(ids) {
			own = append(own, queues[i])
		}
	}
	return own
}
