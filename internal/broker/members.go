package broker

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// liveGroup is what heartbeats have told a server about a consumer group.
type liveGroup struct {
	kind, model, from string
	subscriptions     map[string]protocol.Subscription
	members           []*member
}

// member is a connection, not a client: one id can appear twice.
type member struct {
	session   *session
	clientID  string
	heartbeat time.Time
}

type heartbeat struct {
	protocol.Heartbeat
	Consumers []consumerData `json:"consumerDataSet"`
}

type consumerData struct {
	protocol.ConsumerData
	Subscriptions []lenientSubscription `json:"subscriptionDataSet"`
}

// lenientSubscription also takes tag hashes in quotes, as Apache's Go client writes them.
type lenientSubscription struct {
	protocol.Subscription
	TagHashes []json.Number `json:"codeSet"`
}

func (l lenientSubscription) strict() protocol.Subscription {
	for _, number := range l.TagHashes {
		hash, _ := number.Int64()
		l.Subscription.TagHashes = append(l.Subscription.TagHashes, int32(hash))
	}
	return l.Subscription
}

func (b *Broker) heartbeat(r *call, beat heartbeat) *remoting.Command {
	peer := r.session
	if peer.ended {
		return nil
	}
	peer.clientID, peer.version = beat.ClientID, r.Version
	for _, producer := range beat.Producers {
		if !slices.Contains(peer.producerGroups, producer.Group) {
			peer.producerGroups = append(peer.producerGroups, producer.Group)
		}
	}
	for _, consumer := range beat.Consumers {
		config := b.groupConfig(consumer.Group)
		if config != nil {
			b.ensureTopic(protocol.RetryTopic(consumer.Group), config.RetryQueues)
		} else if !b.cluster.isV4() {
			continue
		}
		if peer.server.join(consumer, peer) {
			peer.server.announce(consumer.Group)
		}
	}
	return success()
}

// join records a heartbeat and reports whether it changed members or topics.
func (s *Server) join(data consumerData, peer *session) (changed bool) {
	group := s.groups[data.Group]
	if group == nil {
		group = &liveGroup{}
		s.groups[data.Group] = group
	}
	group.kind, group.model, group.from = data.Type, data.Model, data.From

	i := slices.IndexFunc(group.members, func(m *member) bool { return m.session == peer })
	if changed = i < 0; changed {
		i, group.members = len(group.members), append(group.members, nil)
	}
	group.members[i] = &member{session: peer, clientID: peer.clientID, heartbeat: time.Now()}

	// The heartbeat decides the topics, but only a greater version replaces a filter.
	subscriptions := map[string]protocol.Subscription{}
	for _, lenient := range data.Subscriptions {
		subscription := lenient.strict()
		old, known := group.subscriptions[subscription.Topic]
		if known && old.Version >= subscription.Version {
			subscription = old
		}
		subscriptions[subscription.Topic], changed = subscription, changed || !known
	}
	changed = changed || len(subscriptions) != len(group.subscriptions)
	group.subscriptions = subscriptions
	return changed
}

func (s *Server) leave(name string, peer *session) {
	group := s.groups[name]
	if group == nil {
		return
	}
	before := len(group.members)
	group.members = slices.DeleteFunc(group.members, func(m *member) bool { return m.session == peer })
	if len(group.members) == 0 {
		delete(s.groups, name)
	} else if len(group.members) < before {
		s.announce(name)
	}
}

// announce tells a group's members to rebalance.
func (s *Server) announce(name string) {
	if config := s.broker.groupConfigs[name]; config != nil && !config.NotifyChanges {
		return
	}
	notice := &remoting.Command{Code: protocol.ReqMembersChanged}
	notice.Fields.Add("consumerGroup", name)
	for _, m := range s.groups[name].members {
		m.session.notify(notice)
	}
}

func (b *Broker) unregister(r *call) *remoting.Command {
	peer := r.session
	peer.producerGroups = slices.DeleteFunc(peer.producerGroups, func(group string) bool { return group == r.text("producerGroup") })
	peer.server.leave(r.text("consumerGroup"), peer)
	return success()
}

func (s *Server) producers(group string) []*session {
	return slices.DeleteFunc(slices.Clone(s.sessions), func(peer *session) bool { return !slices.Contains(peer.producerGroups, group) })
}

func (s *Server) members(name string) []*member {
	if group := s.groups[name]; group != nil {
		return group.members
	}
	return nil
}

func (s *Server) memberIDs(group string) (ids []string) {
	for _, m := range s.members(group) {
		ids = append(ids, m.clientID)
	}
	return ids
}

func (b *Broker) listMembers(r *call) *remoting.Command {
	ids := r.session.server.memberIDs(r.text("consumerGroup"))
	if ids == nil {
		return refuse(rocketmq.CodeSystemError, "no consumer for this group, %s", r.text("consumerGroup"))
	}
	return jsonAnswer(protocol.Members{IDs: ids})
}

// Members returns the client ids of a consumer group, one for each connection.
func (s *Server) Members(group string) []string {
	defer s.cluster.inspect()()
	return s.memberIDs(group)
}
